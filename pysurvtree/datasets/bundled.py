"""Data sets from R's survival package. `tables/LICENSE` has their licence."""

from pathlib import Path

import pandas as pd

from pysurvtree.errors import InputError, suggestion

_FOLDER = Path(__file__).parent / "tables"
_SOURCES = {
    "bladder": "Recurrences of bladder cancer. Wei, Lin and Weissfeld (1989), JASA 84.",
    "cgd": "Infections in chronic granulomatous disease. Fleming and Harrington (1991), appendix D.2.",
    "kidney": "Infections at the catheter of kidney patients. McGilchrist and Aisbett (1991), Biometrics 47.",
    "mgus2": "Monoclonal gammopathy, Mayo Clinic. Kyle and others (2002), New England Journal of Medicine 346.",
    "pbc": "Primary biliary cholangitis, Mayo Clinic. Therneau and Grambsch (2000).",
    "pbcseq": "The laboratory values at each visit of the pbc trial's patients. Therneau and Grambsch (2000).",
    "rats": "Tumours in litters of rats. Mantel, Bohidar and Ciminera (1977), Cancer Research 37.",
    "retinopathy": "Laser treatment of diabetic retinopathy. Huster, Brookmeyer and Self (1989), Biometrics 45.",
    "transplant": "A waiting list for liver transplants. Kim and others (2006), Hepatology 43.",
}
NAMES = tuple(_SOURCES)


def source(name: str) -> str:
    """What a data set is, and whom to credit."""
    if name not in _SOURCES:
        raise InputError(f"There is no bundled data set {name!r}. {suggestion(str(name), NAMES)}")
    return f"{_SOURCES[name]} From the R package survival by Terry Therneau, licensed LGPL (>= 2)."


def load(name: str) -> pd.DataFrame:
    """A data set with R's columns and factor levels. Its credit is in `attrs["source"]`."""
    credit = source(name)
    data = pd.read_csv(_FOLDER / f"{name}.csv", keep_default_na=False, na_values=[""])
    types = pd.read_csv(_FOLDER / "column_types.csv", dtype=str, keep_default_na=False)
    for column, rows in types[types["name"] == name].groupby("column"):
        is_date = rows["type"].iloc[0] == "date"
        data[column] = (
            pd.to_datetime(data[column]) if is_date else pd.Categorical(data[column], rows["level"].tolist())
        )
    data.attrs["source"] = credit
    return data

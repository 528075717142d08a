"""Data sets from R's survival package. `tables/LICENSE` has their licence."""

from pathlib import Path

import pandas as pd

from pysurvtree.errors import InputError, suggestion

_FOLDER = Path(__file__).parent / "tables"
_SOURCES = {
    "bladder": "Recurrences of bladder cancer. Wei, Lin and Weissfeld (1989), JASA 84.",
    "cgd": "Infections in chronic granulomatous disease. Fleming and Harrington (1991), appendix D.2.",
    "gbsg": "Node-positive breast cancer, German Breast Cancer Study Group. Royston and Altman (2013), BMC Medical "
    "Research Methodology 13.",
    "kidney": "Infections at the catheter of kidney patients. McGilchrist and Aisbett (1991), Biometrics 47.",
    "mgus2": "Monoclonal gammopathy, Mayo Clinic. Kyle and others (2002), New England Journal of Medicine 346.",
    "pbc": "Primary biliary cholangitis, Mayo Clinic. Therneau and Grambsch (2000).",
    "pbcseq": "The laboratory values at each visit of the pbc trial's patients. Therneau and Grambsch (2000).",
    "rats": "Tumours in litters of rats. Mantel, Bohidar and Ciminera (1977), Cancer Research 37.",
    "retinopathy": "Laser treatment of diabetic retinopathy. Huster, Brookmeyer and Self (1989), Biometrics 45.",
    "rotterdam": "Primary breast cancer, Rotterdam tumour bank. Royston and Altman (2013), BMC Medical Research "
    "Methodology 13.",
    "transplant": "A waiting list for liver transplants. Kim and others (2006), Hepatology 43.",
}
NAMES = tuple(_SOURCES)
"""The names of the bundled data sets, which `load` and `source` take."""


def source(name: str) -> str:
    """Say what a bundled data set is, and whom to credit for it.

    Parameters
    ----------
    name : str
        One of `NAMES`: "bladder", "cgd", "gbsg", "kidney", "mgus2", "pbc", "pbcseq", "rats", "retinopathy",
        "rotterdam" or "transplant".

    Returns
    -------
    str
        The subject of the study, its publication and the licence.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> import textwrap
    >>> print(textwrap.fill(pst.datasets.source("rats"), 90))
    Tumours in litters of rats. Mantel, Bohidar and Ciminera (1977), Cancer Research 37. From
    the R package survival by Terry Therneau, licensed LGPL (>= 2).
    """
    if name not in _SOURCES:
        raise InputError(f"There is no bundled data set {name!r}. {suggestion(str(name), NAMES)}")
    return f"{_SOURCES[name]} From the R package survival by Terry Therneau, licensed LGPL (>= 2)."


def load(name: str) -> pd.DataFrame:
    """Load one of the data sets of R's survival package that are bundled here.

    Parameters
    ----------
    name : str
        One of `NAMES`: "bladder", "cgd", "gbsg", "kidney", "mgus2", "pbc", "pbcseq", "rats", "retinopathy",
        "rotterdam" or "transplant".

    Returns
    -------
    pandas.DataFrame
        The data, with R's columns. Factors are categorical, with R's order of levels. `attrs["source"]` has the
        credit that `source` gives.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pst.datasets.load("rats").head(3)
       litter  rx  time  status sex
    0       1   1   101       0   f
    1       1   0    49       1   f
    2       1   0   104       0   f
    """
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

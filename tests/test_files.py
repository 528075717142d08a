import pandas as pd
import pytest

import pysurvtree as pst
from pysurvtree.data.dataset import Dataset

CLEAN = "time,status,dose,site\n1.5,1,10,Zürich\n2.25,0,,None\n3,1,30,Genève\n"
EXPECTED = {
    "time": [1.5, 2.25, 3.0],
    "status": [1, 0, 1],
    "dose": [10.0, None, 30.0],
    "site": ["Zürich", "None", "Genève"],
}


def read(tmp_path, content, **arguments):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return pst.read_table(path, **arguments)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",,", ",NA,").replace(",", " , "),
        "Study export,,,\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("\n", ",\n"),
        "\n".join(f'"{index or ""}",{line}' for index, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), pd.DataFrame(EXPECTED), check_dtype=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "No table"),
        ("a,b\n", "no rows"),
        (CLEAN + "4,1\n", "Line 5 has 2 cells"),
        (CLEAN + "4,1,2,x,y\n", "Line 5 has 5 cells"),
        (CLEAN.replace("dose", "time"), "More than one column"),
        (CLEAN.replace("dose", ""), "Column 3 has values but no name"),
        ("a;b\n1,250;1\n2;0\n", "decimals or thousands"),
        ("a;b\n1,25;1.5\n", "decimal points and others"),
        (b"PK\x03\x04", "Save the table as CSV"),
    ],
)
def test_unclear_files_are_refused(tmp_path, content, message):
    with pytest.raises(pst.InputError, match=message):
        read(tmp_path, content)


def test_options_settle_what_is_unclear(tmp_path):
    assert read(tmp_path, "a;b\n1,250;1\n", decimal=",")["a"][0] == 1.25
    assert read(tmp_path, "a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"][0] == "Łódź"


def test_long_identifiers_stay_distinct(tmp_path):
    assert read(tmp_path, "id,x\n90000000000000000001,1\n90000000000000000002,2\n")["id"].is_unique


def test_follow_up_from_dates(tmp_path):
    data = read(tmp_path, "seen,left,e,x\n2020-02-01,2020-03-01,1,0\n2020-01-01,2020-01-03,0,1\n")
    assert Dataset.from_formula("Surv(left - seen, e == T) ~ x", data, None).rows.y.time.tolist() == [29, 2]

import io

import numpy as np
import pandas as pd
import pytest

from pysurvtree.data.fingerprint import Fingerprint


def columns(frame):
    return list(frame.items())


@pytest.fixture
def frame():
    generator, n = np.random.default_rng(0), 5000
    return pd.DataFrame(
        {
            "time": generator.exponential(size=n),
            "dose": np.where(generator.random(n) < 0.1, np.nan, generator.normal(size=n).round(2)),
            "grade": pd.Categorical(generator.integers(3, size=n)),
            "treated": generator.random(n) < 0.5,
            "site": generator.choice(["north", "south"], n),
            "id": 2**60 + np.arange(n),
        }
    )


def test_rows_in_another_order_that_went_through_text_are_the_same(frame):
    text = frame.sample(frac=1, random_state=0).to_csv(index=False, float_format="%.15g")
    assert Fingerprint.of(columns(frame)).difference(columns(pd.read_csv(io.StringIO(text)))) == ""


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("time", lambda value: value * (1 + 1e-7)),
        ("dose", lambda value: value + 1e-9),
        ("dose", lambda value: np.nan),
        ("grade", lambda value: (value + 1) % 3),
        ("treated", lambda value: not value),
        ("site", str.upper),
        ("id", lambda value: value + 1),
    ],
)
def test_one_changed_value_is_found_and_its_column_named(frame, name, change):
    fingerprint, row = Fingerprint.of(columns(frame)), frame["dose"].first_valid_index()
    frame.loc[row, name] = change(frame.loc[row, name])
    assert fingerprint.difference(columns(frame)) == f"The values of {name!r} are not those of the fit."


def test_two_values_that_change_rows_are_found(frame):
    fingerprint = Fingerprint.of(columns(frame))
    frame.loc[[0, 1], "id"] = frame["id"][[1, 0]].to_numpy()
    assert "'id' were paired otherwise" in fingerprint.difference(columns(frame))

"""Files as spreadsheets save them, read with the defaults of read_csv: the clean result, or the cause."""

import io

import pandas as pd
import pytest

import hiersel
from hiersel import HierselError, HierselWarning

DATA = hiersel.simulate.quadratic(60, 3, {"x1": 2, "x1:x2": 2}).data.round(3)[["y", "x1", "x2", "x3"]]
CLEAN = DATA.to_csv(index=False, lineterminator="\n")
CONTINENTAL = DATA.to_csv(index=False, sep=";", decimal=",")


def fit(text, **options):
    return hiersel.forward("y ~ .^2", pd.read_csv(io.BytesIO(text.encode()), **options))


@pytest.mark.parametrize(
    ("text", "options", "cure"),
    [
        (CONTINENTAL, {}, "sep=';'"),
        (CONTINENTAL, {"sep": ";"}, 'decimal=","'),
        (CLEAN.replace(",", "\t"), {}, r"sep='\\t'"),
        ("Trial results,,,\n,,,\n" + CLEAN, {}, "skiprows"),
        ("Trial results\n" + CLEAN, {}, "skiprows"),
        ("\ufeff" + CLEAN, {"encoding": "latin-1"}, "utf-8-sig"),
        (CLEAN + "Total,1,2,3\n", {}, "such as 'Total'"),
    ],
    ids=range(7),
)
def test_the_message_points_at_the_cause(text, options, cure):
    with pytest.raises(HierselError, match=cure):
        fit(text, **options)


@pytest.mark.parametrize("text", [CLEAN.replace("\n", ",\n"), DATA.to_csv()], ids=["empty", "row numbers"])
def test_a_column_without_a_header_is_left_out(text):
    assert fit(text).path.metadata.offered == fit(CLEAN).path.metadata.offered


def test_a_level_that_was_read_as_missing_is_warned_of():
    with pytest.warns(HierselWarning, match="'pool'.*keep_default_na=False"):
        fit(DATA.assign(pool=["None", "None", "Good"] * 20).to_csv(index=False))


def test_a_byte_order_mark_and_empty_rows_change_nothing():
    untidy = fit("\ufeff" + CLEAN + ",,,\n,,,\n")
    assert "2 rows of 62" in str(untidy.summary())
    pd.testing.assert_series_equal(untidy.params, fit(CLEAN).params)

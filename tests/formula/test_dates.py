"""Dates, times and durations are numbers of days, however they are stored."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot as plt

import hiersel
from hiersel import HierselError
from hiersel.data.table import Table
from hiersel.data.variables import learn

RNG = np.random.default_rng(0)
DAYS = pd.DataFrame({"start": RNG.integers(18_000, 19_000, 120), "stay": RNG.integers(1, 60, 120)})
DAYS = DAYS.assign(end=DAYS.start + DAYS.stay, x=RNG.normal(size=120))
DAYS["y"] = DAYS.x * (DAYS.start - 18_200) / 200 + DAYS.stay / 20 + RNG.normal(size=120) / 4
DATED = DAYS.assign(
    start=pd.to_datetime(DAYS.start, unit="D"),
    end=pd.to_datetime(DAYS.end, unit="D"),
    stay=pd.to_timedelta(DAYS.stay, unit="D"),
)

DATES = {
    "seconds": lambda c: c.astype("datetime64[s]"),
    "zone": lambda c: c.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "date objects": lambda c: c.dt.date,
    "time objects": lambda c: c.astype(object),
    "periods": lambda c: c.dt.to_period("D"),
    "period objects": lambda c: c.dt.to_period("D").astype(object),
    "Arrow date": lambda c: c.dt.date.astype(pd.ArrowDtype(pa.date32())),
    "Arrow time": lambda c: c.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("ms", "UTC"))),
    "polars date": lambda c: pl.from_pandas(c).cast(pl.Date),
    "polars zone": lambda c: pl.from_pandas(c).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    "text": lambda c: c.dt.strftime("%Y-%m-%d"),
    "text with zone": lambda c: c.dt.strftime("%Y-%m-%dT02:00:00+02:00"),
}
DURATIONS = {
    "numpy": lambda c: c,
    "objects": lambda c: c.astype(object),
    "Arrow": lambda c: c.astype(pd.ArrowDtype(pa.duration("s"))),
    "polars": pl.from_pandas,
    "time of day": lambda c: (pd.Timestamp(0) + c).dt.time,
    "polars time of day": lambda c: pl.from_pandas(pd.Timestamp(0) + c).dt.time(),
}


def days_of(column):
    return learn(column.name, Table.of(column.to_frame()), {}, True)[1][0]


@pytest.mark.parametrize("store", DATES)
def test_every_kind_of_date_counts_days_since_1970(store):
    column = pd.Series(pd.to_datetime([None, "1970-01-03", "1969-12-31", "2000-01-01"]), name="c")
    np.testing.assert_array_equal(days_of(DATES[store](column)), [np.nan, 2, -1, 10_957])


@pytest.mark.parametrize("store", DURATIONS)
def test_every_kind_of_duration_counts_days(store):
    column = pd.Series(pd.to_timedelta([None, "6h", "18h"]), name="c")
    np.testing.assert_array_equal(days_of(DURATIONS[store](column)), [np.nan, 0.25, 0.75])


@pytest.mark.parametrize("store", ["seconds", "date objects", "text"])
@pytest.mark.parametrize(
    "terms", ["start * x + stay", "I(end - start) + log(stay)", "ns(start, 3) + I(stay > 30) + scale(end)"]
)
def test_a_fit_is_that_of_the_days_also_when_saved(terms, store, tmp_path):
    data = DATED.assign(start=DATES[store](DATED.start))
    fit, plain = (hiersel.forward("y ~ 1", each, force=terms) for each in (data, DAYS))
    pd.testing.assert_series_equal(fit.params, plain.params)
    fit.save(tmp_path / "fit.json")
    loaded = hiersel.load(tmp_path / "fit.json", data)
    np.testing.assert_allclose(loaded.predict(DATED[:1]), plain.fittedvalues[:1])
    again = hiersel.forward("y ~ 1", data, force=loaded.formula.partition("~")[2])
    np.testing.assert_allclose(again.fittedvalues, plain.fittedvalues)


def test_a_date_is_compared_with_text():
    fit = hiersel.forward("y ~ 1", DATED, force="I(start > '2020-09-13')")
    np.testing.assert_allclose(fit.params, hiersel.forward("y ~ 1", DAYS, force="I(start > 18518)").params)


@pytest.mark.parametrize(
    ("response", "family"), [("stay", "gaussian"), ("end - start", "gaussian"), ("Surv(stay, x > 0)", "cox")]
)
def test_a_duration_is_a_response(response, family):
    fit, plain = (
        hiersel.forward(f"{response} ~ y", each, force="y", family=family) for each in (DATED, DAYS)
    )
    pd.testing.assert_series_equal(fit.params, plain.params)


def test_a_date_is_no_response_and_stands_for_no_other_kind():
    with pytest.raises(HierselError, match="holds dates"):
        hiersel.forward("end ~ x", DATED)
    fit = hiersel.forward("y ~ start + x", DATED, force="start + x")
    for wrong in (DATED.stay, "03/04/2021"):
        with pytest.raises(HierselError, match="start was a date"):
            fit.predict(DATED.assign(start=wrong))
    with pytest.raises(HierselError, match="x was numeric"):
        fit.predict(DATED.assign(x=DATED.end))


@pytest.mark.r
@pytest.mark.parametrize("hierarchy", ["strong", "none"])
def test_r_refits_the_formula_on_its_own_types(hierarchy, rscript, tmp_path):
    data = DATED.assign(at=DATED.start + pd.to_timedelta(DAYS.x.round(1), unit="h").dt.round("s"))
    data["y"] += ((DAYS.stay - 30) / 15) ** 2 + ((DAYS.start - 18_500) / 300) ** 2
    formulas = ["start * x + I(stay^2)", "at * x + I(end - start) * x"]
    fits = [hiersel.forward(f"y ~ {each}", data, hierarchy=hierarchy) for each in formulas]
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "formulas").write_text("".join(f"{fit.formula}\n" for fit in fits))
    answers = rscript("""
        d <- transform(read.csv("data.csv"), start = as.Date(start), end = as.Date(end))
        d$at <- as.POSIXct(d$at, "UTC")
        d$stay <- d$end - d$start; units(d$stay) <- "hours"
        for (f in readLines("formulas")) cat(format(fitted(lm(as.formula(f), d)), digits = 17), "\\n")
    """)
    assert "I(start^2)" in fits[0].terms
    for fit, answer in zip(fits, answers, strict=True):
        np.testing.assert_allclose(np.array(answer.split(), dtype=float), fit.fittedvalues, atol=1e-6)


def test_an_effect_plot_shows_dates():
    fit = hiersel.forward("y ~ start * x", DATED)
    along, across = (fit.plot("effect", term="start:x", along=each).axes[0] for each in ("start", "x"))
    assert "2020" in [label.get_text() for label in along.get_xticklabels()]
    middle = pd.Timestamp(across.get_legend().get_texts()[1].get_text().split()[0])
    assert abs(middle - DATED.start.median()).days < 15
    plt.close("all")

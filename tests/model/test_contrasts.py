"""Effects of one variable, against emmeans and against predictions."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hiersel
from hiersel import HierselError, HierselWarning

MODEL = "g * a + a * b + s(a) + log(c) * g"
RESPONSES = {"gaussian": "y", "binomial": "sick", "poisson": "count", "cox": "Surv(time, sick)"}


def frame(n=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.normal(3, 1, n), "b": rng.normal(-1, 2, n), "c": rng.lognormal(0, 2, n)})
    data["g"], data["k"] = rng.choice(list("pqr"), n), rng.integers(1, 4, n)
    link = np.sin(data.a) + 0.2 * (data.a - 3) * data.b + 0.3 * (data.g == "q") * np.log(data.c)
    return data.assign(
        y=link + rng.normal(size=n),
        sick=1 * (rng.random(n) < expit(link)),
        count=rng.poisson(np.exp(link)),
        time=rng.exponential(np.exp(-link)),
    )


def given(model, data, family="gaussian", **options):
    formula = f"{RESPONSES[family]} ~ {model}"
    return hiersel.forward(formula, data, force=model, squares=False, family=family, **options)


EMMEANS = """
suppressMessages({library(emmeans); library(survival)})
d <- read.csv("d.csv", stringsAsFactors = TRUE)
for (line in strsplit(readLines("models.txt"), "\t")) {
  f <- as.formula(line[2])
  m <- if (line[1] == "cox") coxph(f, d, eps = 1e-11) else glm(f, line[1], d, epsilon = 1e-13)
  at <- list(a = c(2, 4), b = c(0, 1), c = 2)
  grid <- ref_grid(m, at = at, data = d)
  versus <- function(e, ...) summary(contrast(e, "trt.vs.ctrl", ...))$estimate
  found <- c(
    versus(emmeans(grid, ~ g | a)),
    summary(emtrends(m, ~ g * a * b, "a", delta.var = 1e-8, at = at, data = d))$a.trend,
    summary(emtrends(m, ~ g, "c", delta.var = 1e-10, at = at, data = d))$c.trend,
    versus(emmeans(grid, ~ a | g * b)),
    if (line[1] != "cox") versus(emmeans(regrid(grid), ~ g | a * b))
  )
  writeLines(format(found, digits = 15), line[1])
}
"""


@pytest.mark.r
def test_effects_equal_those_of_emmeans(tmp_path):
    data = frame()
    fits = {family: given(MODEL, data, family) for family in RESPONSES}
    data.to_csv(tmp_path / "d.csv")
    (tmp_path / "models.txt").write_text("".join(f"{name}\t{fit.formula}\n" for name, fit in fits.items()))
    (tmp_path / "script.R").write_text(EMMEANS)
    subprocess.run(["Rscript", "script.R"], cwd=tmp_path, check=True)
    a, b = [2, 4], [0, 1]
    for family, fit in fits.items():
        ours = [
            fit.effects("g", at={"a": a, "c": 2}),
            fit.effects("a", at={"b": b, "a": a, "g": list("pqr")}),
            fit.effects("c", by="g", at={"c": 2}),
            fit.effects("a", at={"b": b, "g": list("pqr"), "a": 4}, versus=2),
            *([] if family == "cox" else [fit.effects("g", at={"b": b, "a": a, "c": 2}, scale="response")]),
        ]
        np.testing.assert_allclose(pd.concat(ours).estimate, np.loadtxt(tmp_path / family), rtol=0, atol=1e-6)


@pytest.mark.parametrize("scale", ["link", "response"])
def test_what_is_not_set_is_averaged_over_the_weighted_rows(scale):
    data = frame().assign(w=np.linspace(0.5, 3, 300))
    fit = hiersel.forward(
        f"count ~ {MODEL} + offset(log(w))", data, force=MODEL, family="poisson", weights="w"
    )

    def mean(**changes):
        return np.average(fit.predict(data.assign(**changes), scale), weights=data.w)

    table = fit.effects("g", scale=scale)
    assert table.contrast.tolist() == ["q - p", "r - p"]
    np.testing.assert_allclose(table.estimate, [mean(g=level) - mean(g="p") for level in "qr"])
    slope = (mean(a=data.a + 1e-5, g="q") - mean(a=data.a - 1e-5, g="q")) / 2e-5
    assert fit.effects("a", by="g", scale=scale).estimate[1] == pytest.approx(slope, abs=1e-7)


def test_the_slope_of_a_logarithm_is_exact_near_zero_and_can_be_asked_for_by_its_label():
    data = frame()
    fit = given("log(c)", data)
    coef = fit.params["log(c)"]
    assert fit.effects("c").estimate[0] == pytest.approx(np.mean(coef / data.c), rel=1e-7)
    assert fit.effects("log(c)").estimate[0] == pytest.approx(coef)


def test_a_ratio_is_the_exponential_of_the_effect():
    fit = given("g * a", frame(), "cox")
    table = fit.effects("g", by="a", versus="r", scale="ratio")
    assert table.contrast.tolist() == ["p / r", "q / r"] * 3
    np.testing.assert_allclose(np.log(table.estimate), fit.effects("g", by="a", versus="r").estimate)


def test_counts_are_repeated_rows():
    data = frame()
    counted, repeated = (
        given("a * b * g", data, counts="k"),
        given("a * b * g", data.loc[data.index.repeat(data.k)]),
    )
    for by in (None, "b"):
        pd.testing.assert_frame_equal(counted.effects("a", by=by), repeated.effects("a", by=by))


def test_two_values_codes_and_dates():
    data = frame().assign(high=lambda d: d.b > 0, dose=lambda d: 5 * d.sick, estimate=lambda d: d.b)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300), "D")
    fit = given("high + dose + factor(k) + day * estimate", data)
    params = fit.params
    assert fit.effects("high").iloc[0].tolist() == ["True - False", pytest.approx(params["high"])]
    assert fit.effects("dose").iloc[0].tolist() == ["5 - 0", pytest.approx(5 * params["dose"])]
    np.testing.assert_allclose(fit.effects("k").estimate, params.filter(like="factor(k)"))
    table = fit.effects("estimate", by="day")
    assert table.day.tolist() == data.day[[29, 149, 269]].tolist()
    days = (table.day - pd.Timestamp(0)).dt.days
    np.testing.assert_allclose(table.estimate, params["estimate"] + params["day:estimate"] * days, atol=1e-8)
    slope = fit.effects("day", at={"estimate": 0})
    assert slope.iloc[0].tolist() == [0, "slope", pytest.approx(params["day"])]


def test_a_saved_model_gives_what_needs_no_rows(tmp_path):
    data = frame(301)
    fit = given("g * a + a * b + s(b) + I(a^2)", data)
    fit.save(tmp_path / "fit.json")
    loaded = hiersel.load(tmp_path / "fit.json")
    for variable, by in (("g", None), ("g", "a"), ("a", None), ("a", "g"), ("b", "b")):
        pd.testing.assert_frame_equal(loaded.effects(variable, by), fit.effects(variable, by))
    with pytest.raises(HierselError, match="Give them as data="):
        loaded.effects("b")
    pd.testing.assert_frame_equal(loaded.effects("b", data=data), fit.effects("b"))


def test_an_empty_cell_has_no_effect():
    data = frame().query("g != 'r' or sick == 0").astype({"sick": "category"})
    assert given("g * sick", data).effects("sick", by="g").estimate.isna().tolist() == [False, False, True]


@pytest.mark.parametrize("by", ["g", "k"])
def test_a_column_that_is_no_partner_gets_a_warning(by):
    with pytest.warns(HierselWarning, match=f"no product of a and {by}"):
        table = given("a + g", frame()).effects("a", by=by)
    assert len(table) == 3
    assert np.ptp(table.estimate) < 1e-9


@pytest.mark.parametrize(
    ("variable", "options", "message"),
    [
        ("time", {}, "not a variable of this model"),
        ("a", {"by": "gg"}, "Did you mean 'g'"),
        ("a", {"by": 3}, "by must be"),
        ("a", {"at": [1, 2]}, "at must give"),
        ("a", {"at": {"g": "z"}}, "Its levels are 'p', 'q', 'r'"),
        ("g", {"at": {"a": "high"}}, "Give numbers"),
        ("g", {"at": {"a": [np.nan]}}, "Give numbers"),
        ("g", {"at": {"a": range(6000)}}, "limit"),
        ("g", {"at": {"g": "p"}}, "is the reference"),
        ("a", {"versus": 1}, "needs the values"),
        ("a", {"scale": "ratio"}, "Use one of 'link', 'response'"),
        ("b", {}, "has no slope"),
        ("ns(c, 2)", {}, "several columns"),
    ],
)
def test_refusals(variable, options, message):
    with pytest.raises(HierselError, match=message):
        given("a * g + I(b > 0) + ns(c, 2)", frame()).effects(variable, **options)

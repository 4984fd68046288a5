"""Tests of modifiers, effects in subgroups, and the forest plot."""

import pickle
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import hiersel
from hiersel import HierselError
from hiersel.resampling import modification, modifiers

COVARIATES = "a + b + g"


def trial(n=400, seed=0, arms=("control", "drug")):
    """Only a modifies the effect."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"a": rng.uniform(-2, 2, n), "b": rng.normal(50, 10, n), "g": rng.choice(list("pqr"), n)}
    )
    data["t"] = rng.choice(arms, n)
    link = 0.03 * (data.b - 50) + (data.t == arms[-1]) * (0.5 + 0.7 * data.a)
    return data.assign(
        y=link + rng.normal(size=n),
        sick=1 * (rng.random(n) < expit(link)),
        amount=rng.gamma(3, np.exp(link) / 3),
        count=rng.poisson(rng.gamma(3, np.exp(link) / 3)),
        grade=np.digitize(rng.logistic(link), [-1, 0, 1]),
        time=rng.exponential(np.exp(-link)),
        event=rng.random(n) < 0.8,
    )


def ask(data, response="y", right=COVARIATES, **options):
    return hiersel.modifiers(f"{response} ~ {right}", data, treatment="t", **options)


@pytest.fixture
def classical(monkeypatch):
    monkeypatch.setattr(modification, "UNEVEN", 1e9)
    monkeypatch.setattr(modification, "CURVED", 1e9)
    monkeypatch.setattr(modification, "FARTHEST", 1e9)


@pytest.mark.usefixtures("classical")
@pytest.mark.parametrize("arms", [("control", "drug"), ("low", "mid", "top")])
def test_with_even_noise_a_test_is_the_f_test_or_the_score_test(arms):
    data = trial(arms=arms)
    gaussian, logistic = ask(data).table, ask(data, "sick", "a + b", family="binomial").table
    null = smf.ols(f"y ~ t + {COVARIATES}", data).fit()
    for name in "abg":
        _, p_value, df = smf.ols(f"y ~ t * {name} + {COVARIATES}", data).fit().compare_f_test(null)
        assert gaussian.df[name] == df
        assert np.log(gaussian.p_value[name]) == pytest.approx(np.log(p_value), rel=0.02)
    null = smf.logit("sick ~ t + a + b", data).fit(disp=False)
    for name in "ab":
        extra = pd.get_dummies(data.t).to_numpy()[:, 1:] * data[[name]].to_numpy()
        assert logistic.p_value[name] == pytest.approx(null.score_test(exog_extra=extra)[1].item(), rel=1e-3)


@pytest.mark.parametrize(
    ("family", "response"),
    [
        ("binomial", "sick"),
        ("poisson", "count"),
        ("negbin", "count"),
        ("tweedie", "count"),
        ("gamma", "amount"),
        ("ordinal", "grade"),
        ("cox", "Surv(time, event)"),
        ("cox", "Surv(time / 9, time, event)"),
    ],
)
def test_every_family_finds_the_modifier_and_agrees_with_infer(family, response, monkeypatch):
    monkeypatch.setattr(modification, "FARTHEST", 1e9)
    data = trial(800)
    result = ask(data, response, family=family)
    assert result.table.index[result.table.adjusted_p_value < 0.01].tolist() == ["a"]
    model = "t * b + " + dict(result.facts)["Adjusted"][4:].replace(",", " +")
    wald = hiersel.infer(f"{response} ~ {model}", data, force=model, squares=False, family=family)
    assert stats.norm.isf(result.table.p_value["b"] / 2) == pytest.approx(
        stats.norm.isf(wald.table.p_value["t:b"] / 2), abs=0.3
    )
    np.testing.assert_allclose(np.exp(result.subgroups.conf_low), result.subgroups.ratio_low)


def test_the_effects_are_those_of_a_model_with_one_for_each_subgroup():
    data = trial(arms=("low", "mid", "top"))
    result = ask(data, versus="mid", cuts={"a": [-1, 0.5]}, level=0.9)
    data["t"], data["band"] = pd.Categorical(data.t, ["mid", "low", "top"]), pd.cut(data.a, [-9, -1, 0.5, 9])
    beside = " + ".join(dict(result.facts)["Adjusted"][4:].split(", "))
    peer = smf.ols(f"y ~ t + {beside}", data).fit(cov_type="HC2")
    assert result.overall.contrast.tolist() == ["low vs mid", "top vs mid"]
    np.testing.assert_allclose(result.overall[["estimate", "std_error"]].T, [peer.params[1:3], peer.bse[1:3]])

    peer = smf.ols(f"y ~ band / t + {beside}", data).fit(cov_type="HC2")
    ours = result.subgroups.query("covariate == 'a'").sort_values("contrast", kind="stable")
    assert ours.subgroup.tolist() == ["≤ -1", "> -1 to 0.5", "> 0.5"] * 2
    assert ours.rows.tolist() == data.band.value_counts(sort=False).tolist() * 2
    np.testing.assert_allclose(ours.estimate, peer.params.filter(like=":t"))
    np.testing.assert_allclose(ours.std_error, peer.bse.filter(like=":t"))
    np.testing.assert_allclose((ours.conf_high - ours.estimate) / ours.std_error, 1.68, atol=0.03)


def test_recoding_and_the_way_the_formula_names_the_treatment_change_nothing():
    data = trial()[["y", "t", "a", "b", "g"]]
    before = ask(data).table
    recoded = data.assign(
        t=5.0 * (data.t == "control"), a=1e6 - 30 * data.a, g=pd.Categorical(data.g, list("rqp"))
    )
    for after in (ask(recoded), ask(data, right="."), ask(data, right="t * (.)")):
        np.testing.assert_allclose(after.table.p_value, before.p_value, rtol=1e-5)


def test_counts_are_repeated_rows_and_copies_within_groups_add_nothing():
    data = trial(200).assign(k=2, id=range(200))
    twice = data.loc[data.index.repeat(2)]
    pd.testing.assert_frame_equal(ask(data, counts="k").table, ask(twice).table)
    z, grouped = (stats.norm.isf(each.table.p_value / 2) for each in (ask(data), ask(twice, groups="id")))
    np.testing.assert_allclose(grouped, z, rtol=0.15, atol=0.1)


def test_a_gap_costs_only_its_own_covariates_test():
    data = trial()
    data["z"] = np.where(np.arange(400) < 150, np.nan, np.random.default_rng(1).normal(size=400))
    data["y"] += 3 * (data.z.isna() & (data.t == "drug"))
    result = ask(data, right="a + z")
    assert result.table.rows.tolist() == [400, 250]
    assert result.table.p_value["z"] == pytest.approx(
        ask(data.dropna(), right="a + z").table.p_value["z"], abs=0.1
    )
    assert result.subgroups.query("covariate == 'z'").rows.sum() == 250


def test_what_cannot_be_tested_is_named_and_not_counted():
    data = trial().assign(flat=1.0, lone=lambda d: (d.index < 9) & (d.t == "drug"))
    result = ask(data, right="a + flat + lone")
    assert result.table.df.tolist() == [1, 0, 0]
    assert result.table.adjusted_p_value["a"] == result.table.p_value["a"]
    assert "values: flat, lone." in " ".join(repr(result).split())
    assert result.subgroups.estimate.isna().tolist() == [False, False, False, False, True]


def test_arms_that_are_numbered_are_a_factor_where_either_argument_says_so():
    named = trial(arms=("u", "v", "w"))[["y", "t", "a", "g"]]
    data, expected = named.assign(t=pd.Categorical(named.t).codes), ask(named, right=".").table
    by_option = hiersel.modifiers("y ~ .", data, treatment="factor(t)")
    for result in (by_option, ask(data, right="factor(t) * (a + g)")):
        pd.testing.assert_frame_equal(result.table, expected)


@pytest.mark.r
def test_the_colon_trial(tmp_path):
    script = """library(survival); d <- subset(colon, etype == 2); write.csv(d, "colon.csv")
        f <- coxph(Surv(time, status) ~ rx + node4 + extent, d, robust = TRUE)
        cat(coef(f)[2], sqrt(vcov(f)[2, 2]))"""
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True, capture_output=True)
    colon, formula = pd.read_csv(tmp_path / "colon.csv"), "Surv(time, status) ~ rx * (node4 + extent)"
    overall = hiersel.modifiers(formula, colon, treatment="rx", versus="Obs", family="cox").overall.iloc[1]
    many = hiersel.infer(formula, colon, family="cox", force="rx", splits=2)
    for row in (overall, many.effects("rx", versus="Obs").iloc[1]):
        assert [row.estimate, row.std_error] == pytest.approx(
            list(map(float, done.stdout.split())), rel=0.015
        )
    assert many.table.p_value["rx"] < 0.01


def test_a_dose_has_a_slope():
    data = trial().assign(t=lambda d: np.random.default_rng(1).uniform(0, 10, 400))
    result = ask(data.assign(y=data.y + data.t * (2 + data.a / 5)))
    assert result.overall.contrast.tolist() == ["t per unit"]
    assert result.overall.estimate[0] == pytest.approx(2, abs=0.1)
    assert result.table.adjusted_p_value["a"] < 1e-6


def test_noise_that_grows_with_a_covariate_is_no_modifier(monkeypatch):
    def rate():
        rng, found = np.random.default_rng(0), []
        for _ in range(30):
            a, t = rng.normal(size=300), rng.integers(0, 2, 300)
            found.append(
                ask({"a": a, "t": t, "y": a * a * rng.normal(size=300)}, right="a").table.p_value["a"]
            )
        return np.mean(np.array(found) < 0.05)

    assert rate() <= 0.1
    monkeypatch.setattr(modification, "UNEVEN", 1e9)
    assert rate() >= 0.2


def test_a_curve_under_confounding_is_no_modifier(monkeypatch):
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    data = {"a": a, "t": rng.random(1000) < expit(3 * a), "y": 0.5 * a * a + rng.normal(size=1000)}
    assert ask(data, right="a").table.p_value["a"] > 0.05
    monkeypatch.setattr(
        modifiers, "adjust", lambda sample, _: type("Found", (), {"terms": frozenset({(1,)})})
    )
    assert ask(data, right="a").table.p_value["a"] > 0.05
    # Without the search and the covariate's own curve, the curve is taken for a modifier.
    monkeypatch.setattr(modification, "CURVED", 1e9)
    assert ask(data, right="a").table.p_value["a"] < 1e-6


def test_a_long_tail_does_not_hide_a_modifier(monkeypatch):
    rng = np.random.default_rng(0)
    z, t = rng.normal(size=1000), rng.integers(0, 2, 1000)
    data = {"a": np.exp(2.5 * z), "t": t, "y": rng.random(1000) < expit((t - 0.5) * z)}
    tamed = ask(data, right="a", family="binomial").table.p_value["a"]
    monkeypatch.setattr(modification, "FARTHEST", 1e9)
    assert tamed < min(0.001, ask(data, right="a", family="binomial").table.p_value["a"] / 10)


def test_few_covariates_are_all_adjusted_for(monkeypatch):
    assert "g" in dict(ask(trial()).facts)["Adjusted"][4:]
    monkeypatch.setattr(modifiers, "UNITS_PER_COVARIATE", 400)
    assert "g" not in dict(ask(trial()).facts)["Adjusted"][4:]


def test_the_adjustment_is_between_none_and_holms_as_the_tests_are_alike_or_not():
    p_values, roots = np.array([0.3, 0.01, np.nan, 0.04, 0.02]), np.eye(6)
    known = ~np.isnan(p_values)
    apart = modification.adjusted(p_values, [roots[:2], roots[2:3], roots[:0], roots[3:4], roots[4:]], 0)
    holm, sidak = (multipletests(p_values[known], method=rule)[1] for rule in ("holm", "holm-sidak"))
    np.testing.assert_allclose(apart[known], sidak, atol=0.01)
    assert np.all(apart[known] <= holm)
    assert np.isnan(apart[2])
    np.testing.assert_allclose(modification.adjusted(p_values, None, 0)[known], holm)
    np.testing.assert_allclose(modification.adjusted(p_values, [roots[:1]] * 5, 0), p_values, atol=0.01)


def test_the_forest_plot_draws_the_tables_and_keeps_text_as_text():
    data = trial().rename(columns={"b": "$b$ <i>"})
    result = pickle.loads(pickle.dumps(ask(data, "sick", "a + `$b$ <i>` + g", family="binomial")))
    figure = result.plot(["g", "$b$ <i>"])
    figure.canvas.draw()
    sheet, ax = figure.axes
    rows = pd.concat(result.subgroups.query("covariate == @name") for name in ("g", "`$b$ <i>`"))
    squares = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "s"]
    np.testing.assert_allclose(squares, rows.odds_ratio)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Odds ratio")
    texts, row = {text.get_text(): text for text in sheet.texts}, rows.iloc[0]
    assert f"{row.odds_ratio:.2f} ({row.ratio_low:.2f} to {row.ratio_high:.2f})" in texts
    assert str(data.sick.sum()) in texts
    assert not texts["`$b$ <i>`"].get_parse_math()
    boxes = [text.get_window_extent() for text in sheet.texts if text.get_text()]
    assert all(box.count_overlaps(boxes) == 1 and figure.bbox.contains(*box.max) for box in boxes)
    assert "<i>" not in result._repr_html_()
    plt.close(figure)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {"treatment": "tt"}, "Did you mean 't'"),
        ("y ~ a", {"treatment": ["t"]}, "must be a column's name"),
        ("y ~ a", {"treatment": "one"}, "has one value"),
        ("y ~ t", {}, "no covariate"),
        ("y ~ a + copy", {}, "determine the arm"),
        ("y ~ a", {"treatment": "t + g"}, "not one column"),
        ("g ~ a", {"family": "multinomial"}, "an effect for each class"),
        ("y ~ a", {"versus": "none"}, "Its levels are"),
        ("y ~ a", {"treatment": "b", "versus": 1}, "is a dose"),
        ("y ~ a", {"force": "a:t"}, "force cannot hold one"),
        ("y ~ a + g", {"cuts": {"g": 1}}, "is a factor"),
        ("y ~ a", {"cuts": {"b": 1}}, "not among the covariates"),
        ("y ~ a", {"cuts": {"a": "low"}}, "cannot be cut"),
        ("y ~ a", {"criterion": "aic"}, "no option 'criterion'"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(HierselError, match=message):
        hiersel.modifiers(
            formula, trial().assign(one=1, copy=lambda d: d.t == "drug"), **{"treatment": "t"} | options
        )

"""Work on which a search could go wrong in silence: experiments, dense truths, counts, stray rows."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import hiersel
from hiersel import HierselWarning
from hiersel.simulate import quadratic

METHODS = [hiersel.forward, hiersel.lasso]
SOLVERS = [*METHODS, hiersel.convex]
TRUTH = ["x1", "x2", "x1:x2"]

# Published tables, with the last factor varying fastest: Snee (1974), Bickel et al. (1975), Dawson (1995).
HAIR = {"Hair": 4, "Eye": 4}, [68, 20, 15, 5, 119, 84, 54, 29, 26, 17, 14, 14, 7, 94, 10, 16]
BERKELEY = (
    {"Dept": 6, "Gender": 2, "Admit": 2},
    [
        512,
        313,
        89,
        19,
        353,
        207,
        17,
        8,
        120,
        205,
        202,
        391,
        138,
        279,
        131,
        244,
        53,
        138,
        94,
        299,
        22,
        351,
        24,
        317,
    ],
)
TITANIC = (
    {"Survived": 2, "Age": 2, "Sex": 2, "Class": 4},
    [
        0,
        0,
        35,
        0,
        0,
        0,
        17,
        0,
        118,
        154,
        387,
        670,
        4,
        13,
        89,
        3,
        5,
        11,
        13,
        0,
        1,
        13,
        14,
        0,
        57,
        14,
        75,
        192,
        140,
        80,
        76,
        20,
    ],
)


def words(fit):
    return " ".join(str(fit.summary()).split())


def factorial(names):
    return pd.DataFrame(itertools.product([-1.0, 1.0], repeat=len(names)), columns=list(names))


def box_behnken():
    edges = [np.insert(pair, i, 0) for i in range(3) for pair in factorial("AB").to_numpy()]
    return pd.DataFrame([*edges, *np.zeros((3, 3))], columns=list("ABC"))


def table(levels, counts):
    cells = itertools.product(*("abcdef"[:k] for k in levels.values()))
    return pd.DataFrame(cells, columns=list(levels)).assign(Freq=counts)


def normal(rng, n, p):
    return pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j + 1}" for j in range(p)])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("runs", "mean", "truth"),
    [
        (
            factorial("ABCD"),
            "9*A + 8*B + 7*C + 6*D + 5*A*B + 4*A*C + 3*B*C + 3*C*D",
            "A B C D A:B A:C B:C C:D",
        ),
        (
            box_behnken(),
            "9*A + 8*B + 7*C + 5*A*B + 4*A*C + 6*A*A + 5*B*B + 4*C*C",
            "A B C A:B A:C I(A^2) I(B^2) I(C^2)",
        ),
    ],
)
def test_an_experiment_may_fill_half_its_runs(method, runs, mean, truth):
    noises = np.random.default_rng(0).normal(0, 0.1, (6, len(runs)))
    found = [set(method("y ~ .^2", runs.assign(y=runs.eval(mean) + noise)).terms) for noise in noises]
    assert all(each >= set(truth.split()) for each in found)
    assert found.count(set(truth.split())) >= 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ .^2"])
def test_a_dense_truth_is_reached(method, formula):
    for seed in range(2):
        data = normal(np.random.default_rng(seed), 200, 50)
        data["y"] = data.iloc[:, :45].sum(axis=1) + np.random.default_rng(seed + 99).normal(0, 0.3, 200)
        terms = method(formula, data).terms
        assert terms[:45] == list(data.columns[:45])
        assert len(terms) < 48
    assert "limit of terms" in words(hiersel.forward("y ~ .", data, prune=False))


@pytest.mark.filterwarnings("ignore:The outcome is perfectly separated")  # no child was in the crew
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "present", "absent"),
    [
        (HAIR, {"Hair:Eye"}, set()),
        (({"a": 2, "b": 2}, [30, 10, 20, 40]), {"a:b"}, set()),
        (({"a": 2, "b": 2}, [45, 5, 25, 25]), {"a:b"}, set()),
        (({"a": 2, "b": 2}, [30, 10, 33, 12]), set(), {"a:b"}),
        (BERKELEY, {"Dept:Gender", "Dept:Admit"}, {"Gender:Admit"}),
        (TITANIC, {"Survived:Sex", "Survived:Class", "Survived:Age", "Sex:Class", "Age:Class"}, set()),
    ],
)
def test_a_table_keeps_its_associations(method, data, present, absent):
    assert set(method("Freq ~ .^2", table(*data), family="poisson").terms) & (present | absent) == present


@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_table_of_independent_factors_seldom_gets_an_association(spread):
    rng, false = np.random.default_rng(0), 0
    for _ in range(15):
        data = table({"a": 3, "b": 4, "c": 2, "d": 2}, rng.poisson(np.exp(4 + spread * rng.normal(size=48))))
        false += any(":" in term for term in hiersel.forward("Freq ~ .^2", data, family="poisson").terms)
    assert false <= 2


def mistyped(count):
    rng = np.random.default_rng(0)
    data = normal(rng, 1000, 2).assign(g=rng.choice(["F", "M"], 1000).astype(object))
    data["y"] = np.where(data.g == "F", 2, -2) * data.x1 + rng.normal(size=1000)
    data.loc[: count - 1, "g"] = "Other"
    return data


@pytest.mark.parametrize("method", SOLVERS)
def test_a_mistyped_level_does_not_cost_a_factor_its_product(method):
    fit = method("y ~ .^2", mistyped(1), criterion="ebic")
    assert fit.terms == ["x1", "g", "x1:g"]
    assert fit.params["x1:g[T.M]"] == pytest.approx(-4, abs=0.8 if method is hiersel.convex else 0.2)


def test_nor_does_a_level_that_is_rare_only_in_a_resample():
    data = mistyped(6)
    assert hiersel.stability("y ~ .^2", data, resamples=10).table.loc["x1:g", "frequency"] == 1
    assert "x1:g[T.M]" in repr(hiersel.infer("y ~ .^2", data))


@pytest.mark.parametrize("method", METHODS)
def test_a_rare_value_is_treated_alike_in_every_type_of_column(method):
    data = quadratic(200, 3, {"x1": 1}).data
    flag = data.index < 3
    data["y"] += flag * 9 * data.x1
    kinds = flag, flag * 1, np.where(flag, "yes", "no")
    found = [method("y ~ .^2", data.assign(f=kind)).terms for kind in kinds]
    assert found[0] == found[1] == found[2]
    assert "x1:f" not in found[0]


@pytest.mark.parametrize("method", SOLVERS)
def test_the_unit_of_a_poisson_response_does_not_matter(method):
    data = quadratic(300, 4, {"x1": 0.5, "x2": 0.5, "x1:x2": 0.3}, family="poisson").data
    exposure = np.random.default_rng(1).uniform(1, 1.5, 300)
    for y in data.y, data.y / exposure:
        first, *others = (
            method("y ~ .^2", data.assign(y=y * unit), family="poisson", criterion="ebic")
            for unit in (1, 1e-3, 1e3)
        )
        assert set(first.terms) >= set(TRUTH)
        for other in others:
            assert other.terms == first.terms
            np.testing.assert_allclose(other.params[1:], first.params[1:], atol=1e-3)


@pytest.mark.filterwarnings("ignore:The selection rests on")
def test_wild_noise_seldom_brings_false_terms():
    counts = flags = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        data = normal(rng, 500, 10)
        data["y"] = rng.poisson(np.exp(1 + 0.5 * data.x1 + 1.5 * rng.normal(size=500)))
        counts += bool(set(hiersel.forward("y ~ .^2", data, family="poisson").terms) - {"x1"})
        if seed < 10:
            data = (normal(rng, 500, 40) > 1.88).astype(int).assign(y=rng.lognormal(0, 1.5, 500))
            flags += bool(hiersel.forward("y ~ .^2", data).terms)
    assert counts <= 4
    assert flags <= 1


def test_the_lasso_path_does_not_alternate():
    """Skewed, correlated and wide, as gene expression is: a square frees its parent, and then leaves."""
    for seed in range(10):
        data = quadratic(
            70, 300, {"x1": 2, "x2": 1, "x40": 1}, rho=0.8, predictors="lognormal", seed=seed
        ).data
        fit = hiersel.lasso("y ~ .^2", data)
        models = [step.terms for step in fit.path.steps]
        runs = zip(models, models[1:], models[2:], models[3:], models[4:])
        assert len(models) > 20
        assert not any(a == c == e != b == d for a, b, c, d, e in runs)


@pytest.mark.filterwarnings("ignore:The selection rests on")
@pytest.mark.parametrize("method", METHODS)
def test_a_product_survives_a_skewed_response(method):
    found = 0
    for seed in range(10):
        data = quadratic(200, 6, dict.fromkeys(TRUTH, 2), seed=seed).data
        found += "x1:x2" in method("y ~ .^2", data.assign(y=np.exp(data.y / 10))).terms
    assert found == 10


@pytest.mark.parametrize("method", METHODS)
def test_the_alias_of_a_selected_product_is_named(method):
    half = pd.concat([factorial("ABCD").query("A * B * C == D")] * 2, ignore_index=True)
    half["y"] = half.eval("5*A + 4*B + 3*C + 3*D + 3*A*B") + np.random.default_rng(0).normal(0, 0.2, 16)
    fit = method("y ~ .^2", half)
    assert "A:B = C:D" in words(fit)
    assert fit.evidence().loc["A:B", "verdict"] == "holds; it is aliased with C:D"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", ["x1", "y", "totals"])
def test_a_stray_row_that_changes_the_selection_is_named(method, columns):
    changed = 0
    for seed in range(3):
        data = quadratic(400, 6, dict.fromkeys(TRUTH, 1), seed=seed).data + 3
        clean = method("y ~ .^2", data.drop(7)).terms
        if columns == "totals":
            data.loc[7] = data.sum()
        else:
            data.loc[7, columns] = 999
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit = method("y ~ .^2", data)
        assert any("rests on row 7," in str(each.message) for each in caught) == (fit.terms != clean)
        assert fit.nobs == 400
        changed += fit.terms != clean
    assert changed >= 2


@pytest.mark.parametrize("method", SOLVERS)
def test_times_that_differ_by_seconds_are_not_aliased(method):
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 3.15e7, 500), rng.uniform(0, 120, 500)
    y = 0.048 * duration + rng.normal(size=500)
    fit = method("y ~ start + end", {"start": start, "end": start + duration, "y": y}, force="start + end")
    _, trend, slope = np.linalg.lstsq(np.c_[np.ones(500), (start - 1.7e9) / 1e7, duration], y)[0]
    np.testing.assert_allclose(fit.params[1:], [trend / 1e7 - slope, slope], rtol=1e-6)


def test_what_a_limit_kept_out_of_a_table_is_reported_as_missed():
    missed = hiersel.forward("Freq ~ .^2", table(*HAIR), family="poisson", max_terms=2).missed()
    assert missed.loc[0, ["term", "df", "stands_out"]].tolist() == ["Hair:Eye", 9, True]


@pytest.mark.filterwarnings("ignore:The model's columns put")
@pytest.mark.parametrize("method", METHODS)
def test_near_copies_of_a_size_give_no_wild_prediction(method):
    """Three lengths of a stone, whose products nearly cancel, and a new stone with one length mistyped."""
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        size = rng.lognormal(1.7, 0.2, 1000)
        data = pd.DataFrame(size[:, None] * rng.normal([1, 1, 0.62], 0.006, (1000, 3)), columns=list("xwz"))
        data = data.assign(carat=data.prod(axis=1) / 163, y=5 * np.log(size) + rng.normal(0, 0.15, 1000))
        errors.append(abs(method("y ~ .^2", data).predict(data[:1].assign(z=1.41)) - data.y[0]).item())
    assert max(errors) < 4


def test_a_row_far_outside_the_training_rows_is_warned_of():
    data = quadratic(300, 3, dict.fromkeys(TRUTH, 2), rho=0.5).data
    fit = hiersel.lasso("y ~ .^2", data)
    with warnings.catch_warnings(action="error"):
        fit.predict(data)
    with pytest.warns(HierselWarning, match="row 4 .*extrapolation"):
        fit.predict(data.assign(x1=data.x1.mask(data.index == 4, 40)))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_aic_and_bic_are_those_of_statsmodels(family):
    data = quadratic(200, 4, {"x1": 1}, family=family).data
    fit = hiersel.forward("y ~ .", data, family=family)
    ours, theirs = (
        fit.glance().iloc[0],
        sm.GLM(data.y, fit.design(), getattr(sm.families, family.title())()).fit(),
    )
    assert (ours["aic"], ours["bic"]) == pytest.approx((theirs.aic, theirs.bic_llf))
    assert ours["ebic"] == fit.path.table["ebic"][fit.step]


@pytest.mark.parametrize("method", SOLVERS)
def test_perfect_ordering_in_a_cox_model_is_named_as_separation(method):
    data = normal(np.random.default_rng(0), 40, 2).assign(time=lambda d: np.exp(-d.x1), event=1)
    with pytest.warns(HierselWarning, match="separated.*by x1") as caught:
        method("Surv(time, event) ~ .", data, family="cox", criterion="ebic")
    assert not any("converge" in str(each.message) for each in caught)

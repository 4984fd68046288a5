"""Each constant of the policy has a case that comes out right by default, and wrong when it is altered."""

import warnings
from dataclasses import fields, replace
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

from hiersel import selection
from hiersel.pipeline import options as call_options
from hiersel.search.policy import POLICY, Policy
from hiersel.simulate import quadratic

SEEDS = range(8)
TESTED_ELSEWHERE = {"joint_rows", "gap_rounds"}
CASES = []


def fails_with(**altered):
    """Register a case, which says whether a policy gets a draw right. Each alteration is tried alone."""

    def register(case):
        CASES.extend(pytest.param(case, *each, id=f"{each[0]}-{case.__name__}") for each in altered.items())
        return case

    return register


def select(policy, data, formula="y ~ .^2", method="forward", **options):
    # A request settles whether to scan all pairs as it is made.
    with mock.patch.object(call_options, "POLICY", policy):
        request = selection.request(method, formula, data, progress=False, **options)
    return selection.run(replace(request, policy=policy))


def frame(X, y):
    return pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(X.shape[1])]).assign(y=y)


def apart_from(values, *columns):
    """The residuals from some columns and an intercept, with variance one."""
    X = np.column_stack([np.ones(len(values)), *columns])
    residuals = values - X @ np.linalg.lstsq(X, values, rcond=None)[0]
    return residuals / residuals.std(axis=0)


def has_product(fit):
    return any(":" in term for term in fit.terms)


# The criterion


@fails_with(easy_growth=np.inf)
def wide_noise_gives_nothing(policy, seed):
    return not select(policy, quadratic(150, 500, {}, seed=seed).data, "y ~ .", max_terms=4).terms


@fails_with(main_discount=0)
def a_weak_main_effect_joins_many_strong_ones(policy, seed):
    """The 21st costs 14.0 with the discount, and 16.0 without it; it gains 15."""
    rng, n = np.random.default_rng(seed), 400
    X = rng.standard_normal((n, 1000))
    weak, noise = apart_from(X[:, 20], X[:, :20]), apart_from(rng.standard_normal(n), X[:, :21])
    y = X[:, :20].sum(axis=1) + weak * np.sqrt(np.expm1(15 / n)) + noise
    return "x21" in select(policy, frame(X, y), "y ~ .").terms


@fails_with(small_sample_margin=0)
def a_chance_correlation_in_ten_rows_is_ignored(policy, seed):
    """A correlation of 0.55 has a p-value of 0.1."""
    x, noise = np.random.default_rng(seed).standard_normal((2, 10))
    y = 0.55 * apart_from(x) + np.sqrt(1 - 0.55**2) * apart_from(noise, x)
    return not select(policy, frame(x[:, None], y), "y ~ x1").terms


@fails_with(rare_rows=0)
def a_level_of_two_rows_gets_no_wild_slope(policy, seed):
    x, noise = np.random.default_rng(seed).standard_normal((2, 200))
    g = np.array(["typo"] * 2 + ["a"] * 118 + ["b"] * 80)
    x[:2], noise[:2] = (0, 0.05), (-1, 1)
    fit = select(policy, pd.DataFrame({"x": x, "g": g, "y": x + 2 * x * (g == "b") + noise}))
    return has_product(fit) and abs(fit.predict({"x": [2.0], "g": ["typo"]}).item() - 2) < 2


@fails_with(dispersion_level=0)
def overdispersed_noise_is_never_favoured(policy, seed):
    """The test of evidence is a second guard, so it must have nothing to reject."""
    rng = np.random.default_rng(seed)
    data = frame(rng.standard_normal((300, 8)), rng.poisson(10 * rng.gamma(1, 1, 300)))
    fit = select(policy, data, "y ~ .", family="poisson")
    return not fit.terms and not fit.path.metadata.rejected


@fails_with(events_per_column=0)
def a_few_huge_counts_do_not_hide_the_dispersion(policy, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 12))
    counts = rng.poisson(np.exp(1 + 0.5 * X[:, 0] + 2 * rng.standard_normal(300)))
    fit = select(policy, frame(X, counts), family="poisson")
    return set(fit.terms) <= {"x1"} and not fit.path.metadata.rejected


# Curves


def wave(seed, turns, sigma):
    """A cosine in x1, which has no trend and is little like a parabola, and a line in x2."""
    rng = np.random.default_rng(seed)
    X = rng.random((300, 3))
    mean = np.cos(2 * np.pi * turns * X[:, 0]) + 3 * X[:, 1]
    return frame(X, mean + sigma * rng.standard_normal(300)), mean


@fails_with(curve_dfs=(3, 6), rows_per_knot=40)
def a_fine_curve_is_followed_closely(policy, seed):
    data, mean = wave(seed, 3, 0.2)
    return np.std(select(policy, data).fittedvalues - mean) < 0.1


@fails_with(first_curve_df=3, neighbours=0)
def a_curve_without_a_trend_is_found(policy, seed):
    return "s(x1)" in select(policy, wave(seed, 2, 1.2)[0]).terms


# The test of evidence


@fails_with(level=1)
def a_product_does_not_stand_in_for_curves(policy, seed):
    data = quadratic(1000, 3, {}, predictors="lognormal", rho=0.7, sigma=0.5, seed=seed).data
    data["y"] += np.log(data["x1"] * data["x2"] * data["x3"])
    return not has_product(select(policy, data, curves=False))


@fails_with(plain_level=POLICY.level, curvature_level=1, retained=2)
def a_modest_product_is_kept_where_nothing_could_mimic_it(policy, seed):
    """Its χ² is 7.5, which the criterion accepts and the strict level does not."""
    rng, n = np.random.default_rng(seed), 200
    X = rng.uniform(-1, 1, (n, 2))
    product = apart_from(X.prod(axis=1), X)
    noise = apart_from(rng.choice([-1.0, 1.0], n), X, product)
    return has_product(select(policy, frame(X, 2 * X.sum(axis=1) + product * np.sqrt(7.5 / n) + noise)))


@fails_with(uneven=np.inf)
def a_small_noisy_group_is_not_an_effect(policy, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(400) < 20, rng.standard_normal(400)])
    y = apart_from(rng.standard_normal(400) * (1 + 7 * X[:, 0]), X) + 0.8 * X[:, 0]
    return not select(policy, frame(X, y), "y ~ .").terms


@fails_with(residual_limit=np.inf)
def the_flags_of_three_wild_rows_are_not_all_tried(policy, seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((400, 200)) < 0.04).astype(float)
    X[:, :6] = rng.standard_normal((400, 6))
    y = 0.6 * X[:, :6].sum(axis=1) + rng.standard_normal(400) + 15 * (np.arange(400) < 3)
    X[:3, 6:] = rng.random((3, 194)) < 0.15
    fit = select(policy, frame(X, y), "y ~ .")
    return len(fit.terms) == 6 and len(fit.path.metadata.rejected) < 40


# The warning of stray rows


@fails_with(few_rows=1, stray_share=2)
def a_code_for_a_missing_value_is_named(policy, seed):
    data = quadratic(200, 3, {"x1": 1, "x2": 1}, seed=seed).data
    data.loc[[17, 40, 90], "x1"] = 999
    with warnings.catch_warnings(record=True, action="always") as caught:
        select(policy, data, "y ~ .")
    return any("rows 17" in str(warning.message) for warning in caught)


# Forward selection


@fails_with(patience=1)
def two_variables_that_pay_only_together_are_found(policy, seed):
    """The columns are too many for a restart."""
    rng = np.random.default_rng(seed)
    X, noise = rng.standard_normal((200, 450)), rng.standard_normal(200)
    gap = apart_from(X[:, 1], X[:, 0])
    X[:, 1], y = X[:, 0] + 0.15 * gap, gap + 0.3 * apart_from(noise, X[:, :2])
    X[:, 2:] = apart_from(X[:, 2:], y)
    return select(policy, frame(X, y), "y ~ .").terms == ["x1", "x2"]


def covers_equal_effects(policy, seed, runs, columns, effects):
    """Until most are in, the others are noise beside which no one effect pays."""
    X = hadamard(runs)[:, 1 : columns + 1].astype(float)
    y = 5 * X[:, :effects].sum(axis=1) + np.random.default_rng(seed).standard_normal(runs)
    return {f"x{j + 1}" for j in range(effects)} <= set(select(policy, frame(X, y), "y ~ .").terms)


@fails_with(restarts=0, restart_level=0)
def a_dense_model_is_found(policy, seed):
    return covers_equal_effects(policy, seed, runs=128, columns=50, effects=45)


@fails_with(experiment_rows=0, experiment_sizes=(0.1,), experiment_rounds=0)
def a_saturated_design_is_searched(policy, seed):
    return covers_equal_effects(policy, seed, runs=32, columns=31, effects=17)


@fails_with(shortlist=0)
def a_product_is_found_among_too_many_to_hold(policy, seed):
    data = quadratic(150, 1600, {"x1": 3, "x2": 3, "x1:x9": 2}, seed=seed).data
    return "x1:x9" in select(policy, data, hierarchy="weak", lookahead=False, max_terms=4).terms


@fails_with(rescored=0, scan_budget=0)
def a_product_without_main_effects_is_found(policy, seed):
    return "x7:x9" in select(policy, quadratic(300, 450, {"x7:x9": 0.6}, seed=seed).data, max_terms=4).terms


@fails_with(race_rows=(200, 200))
def a_strong_product_is_found_beyond_the_budget(policy, seed):
    data = quadratic(300, 450, {"x7:x9": 0.6}, seed=seed).data
    return "x7:x9" in select(replace(policy, scan_budget=10 * 450**2), data, max_terms=4).terms


@fails_with(rescan=(1, 1))
def a_product_that_a_stronger_one_hides_is_found(policy, seed):
    data = quadratic(200, 450, {"x1:x2": 20, "x7:x9": 1}, seed=seed).data
    return "x7:x9" in select(policy, data, max_terms=7).terms


# Penalised paths


@fails_with(overgrowth=(0, 5))
def the_lasso_goes_on_to_the_whole_truth(policy, seed):
    data, truth = quadratic(150, 300, {f"x{j}": 1 for j in range(1, 13)}, seed=seed)
    return set(truth) <= set(select(policy, data, "y ~ .", "lasso").terms)


@fails_with(validated_terms=(0, 0))
def cross_validation_is_offered_large_models(policy, seed):
    data = quadratic(300, 80, {f"x{j}": 0.15 for j in range(1, 81)}, seed=seed).data
    return len(select(policy, data, "y ~ .", "lasso", criterion="cv", refit=False, folds=3).terms) > 45


@fails_with(exempt_steps=0)
def the_lasso_finds_a_product_with_one_visible_parent(policy, seed):
    data = quadratic(200, 300, {"x1": 3, "x1:x9": 1}, seed=seed).data
    return "x1:x9" in select(policy, data, method="lasso").terms


@fails_with(still_steps=0)
def the_lasso_finds_an_association_between_equal_arms(policy, seed):
    """Only one margin is uneven, so the path stays at that one main effect."""
    data = pd.DataFrame({"a": list("pqpq"), "b": list("uuvv"), "y": [45 + seed, 5, 25 + seed, 25]})
    return has_product(select(policy, data, method="lasso", family="poisson"))


@fails_with(convex_gain=np.inf, convex_overgrowth=(0, 1))
def the_convex_path_reaches_effects_that_another_dwarfs(policy, seed):
    data, truth = quadratic(200, 4, {"x1": 500, "x2": 1, "x3": 1}, seed=seed)
    return set(truth) <= set(select(policy, data, method="convex", criterion="bic").terms)


@fails_with(group_level=1)
def few_groups_do_not_vouch_for_one_of_many_columns(policy, seed):
    rng, ids = np.random.default_rng(seed), np.arange(12).repeat(20)
    z = apart_from(rng.normal(size=12))
    means = 3.5 * z / 10**0.5 + apart_from(rng.normal(size=12), z)
    data = frame(z[ids, None], means[ids] + 0.1 * rng.normal(size=240))
    return not select(policy, data, "y ~ .", groups=ids).terms


@fails_with(prior_spread=0.05)
def separated_classes_are_predicted(policy, seed):
    X = np.random.default_rng(seed).normal(size=(60, 1))
    fit = select(policy, frame(X, np.digitize(X[:, 0], [-0.5, 0.5])), "y ~ .", family="ordinal")
    return fit.predict().max(axis=1).mean() > 0.8


@cache
def share_right(case, policy):
    with warnings.catch_warnings(action="ignore"):
        return np.mean([case(policy, seed) for seed in SEEDS])


@pytest.mark.parametrize(("case", "field", "altered"), CASES)
def test_a_constant_is_needed(case, field, altered):
    default, without = share_right(case, POLICY), share_right(case, replace(POLICY, **{field: altered}))
    assert default >= 0.75
    assert without <= 0.375


def test_every_constant_has_a_case():
    tested = {case.values[1] for case in CASES} | TESTED_ELSEWHERE
    assert {field.name for field in fields(Policy)} - tested == set()

"""The sweep operator, against a refit of every model."""

import numpy as np
import pytest
import statsmodels.api as sm

from hiersel.pipeline.tracing import prepare
from hiersel.search.refit import refit
from hiersel.search.sweep import Sweep
from hiersel.selection import request
from tests.reference import matrix, mixed_frame

NAMES = {(0,): "a", (1,): "b", (2,): "c", (3,): "g", (0, 1): "a:b", (0, 3): "a:g", (1, 1): "I(b^2)"}
MODEL = frozenset([(0,), (1,), (3,)])


def sweep_of(data, model, stored=False, **options):
    problem = prepare(request("forward", "y ~ (a + b + c + g)^2", data, **options).sample).problem
    return Sweep(refit(problem, model), list(NAMES), problem.shape_store if stored else None)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("aliased", [False, True])
def test_least_squares_is_exact_after_any_toggles(stored, aliased):
    data = mixed_frame(0)
    data["w"] /= data["w"].mean()
    data["c"] = data.a - data.b if aliased else data.c

    def fitted(model):
        X = matrix(data, [NAMES[term] for term in model], data.w) * np.sqrt(data.w.to_numpy())[:, None]
        coefs, _, rank, _ = np.linalg.lstsq(X, y := data.y * np.sqrt(data.w), rcond=1e-9)
        return np.array([np.sum((y - X @ coefs) ** 2), rank - 1])

    sweep = sweep_of(data, MODEL | {(2,)}, stored, weights="w")
    for term in (0, 3), (1,), (1, 1), (3,), (1,), (0, 3), (2,), (0, 1):
        here = fitted(sweep.toggle(term).model)
        np.testing.assert_allclose([sweep.deviance, sweep.rank], here, rtol=1e-5)
        outside, inside = sorted(NAMES.keys() - sweep.model), sorted(sweep.model)
        for terms in [outside, *([each] for each in outside)]:
            change = (here - fitted(sweep.model.union(terms))) * [1, -1]
            np.testing.assert_allclose(np.ravel(sweep.gains([terms])), change, atol=1e-3)
        for terms in [inside[:2], *([each] for each in inside)]:
            change = (here - fitted(sweep.model.difference(terms))) * [-1, 1]
            np.testing.assert_allclose(np.ravel(sweep.losses(sweep.subsets([terms]))), change, atol=1e-3)


@pytest.mark.parametrize("stored", [False, True])
def test_a_logistic_fit_has_the_score_and_wald_statistics(stored):
    data = mixed_frame(1).assign(y=lambda d: (d.y > d.y.median()) * 1)
    sweep = sweep_of(data, MODEL, stored, family="binomial")
    glm = sm.GLM(data.y.to_numpy(), matrix(data, "abg"), sm.families.Binomial()).fit(tol=1e-12)
    for term in NAMES.keys() - MODEL:
        score = glm.score_test(exog_extra=matrix(data, [NAMES[term]])[:, 1:])[0]
        assert sweep.gains([[term]])[0] == pytest.approx(np.ravel(score), rel=1e-4)
    wald = glm.wald_test(np.eye(5)[3:], scalar=True).statistic
    assert np.ravel(sweep.losses(sweep.subsets([[(3,)]]))) == pytest.approx([wald, 2], rel=1e-4)

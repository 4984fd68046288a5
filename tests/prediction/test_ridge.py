"""The linear algebra and the estimation, against dense formulas and other packages."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import BayesianRidge, LogisticRegression

from hiersel.families import FAMILIES
from hiersel.families.response import Response
from hiersel.prediction import estimation, ridge
from hiersel.prediction.policy import SHRINKAGE
from hiersel.prediction.prior import Block, Prior
from hiersel.prediction.ridge import Matrix, Ridge

FLAT = replace(SHRINKAGE, kind_spread=1e4, wild_residual=1e9)


def matrix_of(X, groups=None):
    return Matrix(lambda rows: X[:, rows], *X.shape, groups)


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(("d", "in_runs"), [(5, False), (5, True), (90, False)])
def test_a_solution_is_that_of_generalised_least_squares(d, in_runs, is_grouped, monkeypatch):
    if in_runs:
        monkeypatch.setattr(ridge, "KEPT_CELLS", 0)
        monkeypatch.setattr(ridge, "PIECE_CELLS", 35)
    rng = np.random.default_rng(0)
    X, y, h, ratios = (
        rng.normal(1, 1, (d, 40)),
        rng.normal(size=40),
        rng.gamma(3, size=40),
        rng.gamma(1, size=d),
    )
    groups = np.repeat(np.arange(4), [3, 20, 1, 16])
    system = Ridge(matrix_of(X, groups if is_grouped else None), y, h, 0.7)
    found = system.solve(ratios)

    W = np.linalg.inv(np.diag(1 / h) + 0.7 * is_grouped * (groups == groups[:, None]))
    A = np.vstack([np.ones(40), X])
    covariance = np.linalg.inv(A @ W @ A.T + np.diag([0, *1 / ratios]))
    coefs = covariance @ A @ W @ y
    np.testing.assert_allclose([found.intercept, *found.coefs], coefs, atol=1e-9)
    np.testing.assert_allclose(found.dfs, 1 - covariance.diagonal()[1:] / ratios, atol=1e-9)
    assert found.rss == pytest.approx((y - coefs @ A) @ W @ (y - coefs @ A))
    np.testing.assert_allclose(found.variance(X.copy()), np.diag(X.T @ covariance[1:, 1:] @ X))


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(estimation, "SETTLED", 1e-12)
    monkeypatch.setattr(estimation, "MAX_ROUNDS", 300)


def test_with_one_variance_it_is_scikit_learns_bayesian_ridge(patient):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 400))
    y = rng.normal(size=20) @ X / 10 + rng.normal(size=400)
    family = FAMILIES["gaussian"](Response.of(y, None))
    found = estimation.estimate(family, matrix_of(X), Prior([Block(20, "all", 1)], 1, FLAT), FLAT)
    np.testing.assert_allclose(found.coefs, BayesianRidge(tol=1e-9).fit(X.T, y).coef_, atol=3e-4)


def test_the_variances_maximise_the_restricted_likelihood(patient):
    rng = np.random.default_rng(1)
    X, groups = rng.normal(size=(30, 120)), np.arange(120) // 6
    y = np.repeat([1, 0.2], 15) * rng.normal(size=30) @ X + rng.normal(size=20)[groups] + rng.normal(size=120)
    parts = [X[:15].T @ X[:15], X[15:].T @ X[15:], groups == groups[:, None], np.eye(120)]

    def misfit(logs):
        W = np.linalg.inv(sum(np.exp(log) * part for log, part in zip(logs, parts)))
        return -np.linalg.slogdet(W)[1] + np.log(W.sum()) + y @ W @ y - (W @ y).sum() ** 2 / W.sum()

    best = np.exp(minimize(misfit, np.zeros(4)).x)
    family, prior = (
        FAMILIES["gaussian"](Response.of(y, None, groups=groups)),
        Prior([Block(15, k, 1) for k in "ab"], 1, FLAT),
    )
    found = estimation.estimate(family, matrix_of(X, groups), prior, FLAT)
    np.testing.assert_allclose(prior.variances[[0, -1]], best[:2], rtol=1e-3)
    assert found.correlation == pytest.approx(best[2] / best[2:].sum(), rel=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_coefficients_are_those_of_a_penalised_logistic_regression(classes, patient):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(6, 200))
    y = (X[:classes] + rng.gumbel(size=(classes, 200))).argmax(axis=0)
    response = Response.of(y * 1.0, None, classes=tuple(range(classes)))
    family, prior = (
        FAMILIES["binomial" if classes == 2 else "multinomial"](response),
        Prior([Block(6, "all", 1)], 1, FLAT),
    )
    found = estimation.estimate(family, matrix_of(X), prior, FLAT)
    chances = family.mean(found.eta, family.ancillary(found.eta))
    expected = LogisticRegression(C=prior.variances[0], tol=1e-10).fit(X.T, y).predict_proba(X.T).T
    np.testing.assert_allclose(chances, expected[1] if classes == 2 else expected, atol=1e-5)

"""What goes wrong without each constant of `Shrinkage`."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from hiersel.prediction.budget import room_for
from hiersel.prediction.fitting import fit_path
from hiersel.prediction.policy import SHRINKAGE, Shrinkage
from hiersel.prediction.shrunken import request

NEW = 500

# Each is the training rows, the predictors, the true mean, and the noise.
TRUTHS = {
    "wiggly": (500, 1, lambda X: np.sin(7 * X[0]), 0.2),
    "line beyond": (200, 1, lambda X: X[0], 0.05),
    "curve beyond": (200, 1, lambda X: X[0] ** 2, 0.02),
    "bent": (300, 2, lambda X: X[0] * np.cos(1.5 * X[1]), 0.2),
    "lines": (40, 8, lambda X: X.sum(axis=0), 1),
    "dominant": (400, 25, lambda X: 5 * X[0] * (1 + X[1]), 1),
    "correlated": (50, 30, lambda X: X.mean(axis=0), 0.5),
    "one strong": (120, 12, lambda X: X[0] + X[1] + X[0] * X[1], 0.7),
    "wild": (100, 3, lambda X: X[0], 0.3),
    "sparse": (80, 25, lambda X: X[0] + X[3] * X[4], 0.3),
}


def draw(truth, seed):
    (n, p, mean, noise), rng = TRUTHS[truth], np.random.default_rng(seed)
    X = rng.normal(size=(p, n + NEW))
    if truth == "correlated":
        X += rng.normal(size=n + NEW)
    if truth.endswith("beyond"):
        X = np.hstack([rng.uniform(-1, 1, (p, n)), rng.uniform(1, 1.1, (p, NEW))])
    y = mean(X) + noise * rng.normal(size=n + NEW) + 30 * (truth == "wild") * (np.arange(n + NEW) == 0)
    return pd.DataFrame(X.T).add_prefix("x").assign(y=y), mean(X)[n:]


@cache
def error(truth, policy):
    squares = []
    for seed in range(3):
        data, mean = draw(truth, seed)
        whole = request("y ~ .^2", data)
        path = fit_path(whole.take(np.arange(len(data) - NEW)), policy)
        link = path.model(0).link(path.coding.standard((), whole.sample.table), len(data))
        squares.append(np.mean((link[-NEW:] - mean) ** 2))
    return np.sqrt(np.mean(squares))


ACCURACY = [
    ("finest_curve", 8, "wiggly"),
    ("even_share", 0, "line beyond"),
    ("line_margin", 0, "line beyond"),
    ("curve_margin", 0, "curve beyond"),
    ("bends", False, "bent"),
    ("linear_variance", 1e-5, "lines"),
    ("other_variance", 100, "lines"),
    ("kind_spread", 1e-3, "curve beyond"),
    ("variable_spread", 1e-3, "one strong"),
    ("tail_df", 1e6, "dominant"),
    ("wild_residual", 1e9, "wild"),
    ("wide_share", 1e9, "sparse"),
    ("trial_rounds", 1, "correlated"),
]


@pytest.mark.parametrize(("name", "value", "truth"), ACCURACY)
def test_predictions_are_worse_without(name, value, truth):
    assert error(truth, replace(SHRINKAGE, **{name: value})) > 1.03 * error(truth, SHRINKAGE)


@pytest.mark.parametrize(
    ("name", "value", "n", "p"),
    [
        ("factor_work", 0, 100, 2000),
        ("most_columns", 50, 2000, 30),
        ("gram_work", 1e7, 2000, 30),
        ("least_columns", 0, 2000, 2000),
    ],
)
def test_there_is_less_room_without(name, value, n, p):
    sample = request("y ~ 1", {"y": np.arange(n)}).sample
    assert 2 * room_for(sample, p, replace(SHRINKAGE, **{name: value})) < room_for(sample, p, SHRINKAGE)


def test_every_constant_has_a_case():
    room = {"factor_work", "most_columns", "gram_work", "least_columns"}
    assert {field.name for field in fields(Shrinkage)} == {name for name, _, _ in ACCURACY} | room

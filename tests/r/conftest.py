"""Live R for the tests in this folder."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hiersel.r import session


@pytest.fixture(scope="session")
def oracle():
    """Calls a function of oracle.R."""
    return partial(session.call, Path(__file__).with_name("oracle.R"))


@pytest.fixture
def r_data(oracle, tmp_path):
    def read(package, name):
        return pd.read_csv(
            oracle("export", package=package, name=name, file=str(tmp_path / "set.csv"))["file"][0]
        )

    return read


@pytest.fixture
def responses():
    """Four correlated predictors on their own scales, a response of each family, weights and an offset."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=(200, 4)) + 0.5 * rng.normal(size=(200, 1))
    data = pd.DataFrame(z * [1, 10, 0.1, 3] + [0, 50, -2, 1], columns=["a", "b", "c", "d"])
    data["w"], data["o"] = rng.integers(1, 4, 200), rng.normal(0, 0.3, 200)
    eta = 0.6 * z[:, 0] + 0.4 * z[:, 1] - 0.5 * z[:, 0] * z[:, 2] + data["o"]
    return data.assign(
        gaussian=eta + rng.normal(size=200),
        binomial=rng.binomial(1, 1 / (1 + np.exp(-eta))),
        poisson=rng.poisson(np.exp(eta)),
        time=rng.exponential(np.exp(-eta)),
        event=rng.binomial(1, 0.75, 200),
    )


@pytest.fixture
def all_pairs(oracle, responses):
    """For a family: the formula and options for hiersel, and glmnet's answer to the same problem."""

    def ask(family, weighted, lambdas=None, folds=None, thresh=1e-7, free=0):
        is_cox = family == "cox"
        formula = (
            f"{'Surv(time, event)' if is_cox else family} ~ (a + b + c + d)^2" + " + offset(o)" * weighted
        )
        answer = oracle(
            "pairs_glmnet",
            x=responses[["a", "b", "c", "d"]].to_numpy(),
            y=responses[["time", "event"] if is_cox else family].to_numpy(),
            family=family,
            weights=responses["w"].to_numpy() if weighted else np.ones(len(responses)),
            offset=responses["o"].to_numpy() if weighted else None,
            **{"lambda": lambdas, "folds": folds, "thresh": thresh, "free": free},
        )
        return formula, {"family": family, "weights": "w" if weighted else None}, answer

    return ask

"""Small mixed data for every family, and the fit of Turlach's example."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hiersel


@pytest.fixture(scope="session")
def turlach_fit():
    return hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)


@pytest.fixture(params=["gaussian", "binomial", "poisson", "cox"])
def family(request):
    return request.param


@pytest.fixture
def response(family):
    return "Surv(time, event)" if family == "cox" else "y"


@pytest.fixture
def mixed(family):
    """Draws numbers a to d, a factor g, and a response whose linear predictor is `link(data)`."""

    def draw(link, n=600, seed=0):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
        data["g"] = rng.choice(["p", "q", "r"], n)
        eta = np.asarray(link(data), dtype=float)
        if family == "cox":
            return data.assign(time=rng.exponential(np.exp(-eta)), event=rng.random(n) < 0.8)
        if family == "binomial":
            return data.assign(y=rng.random(n) < expit(2 * eta)).astype({"y": int})
        return data.assign(y=rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.normal(size=n))

    return draw

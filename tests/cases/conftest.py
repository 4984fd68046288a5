"""A small study with a known answer, for every solver and every family.

A test that takes `study` runs on four pairings, which between them have each solver and each family.
HIERSEL_ALL_CASES=1 runs it on all twelve.
"""

import os
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hiersel

SOLVERS = ["forward", "lasso", "convex"]
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]


@dataclass(frozen=True)
class Study:
    """The response depends on a, b, a:b and the factor g. c, k and flag are noise."""

    solver: str
    family: str

    @property
    def response(self):
        return "Surv(y, event)" if self.family == "cox" else "y"

    @property
    def outcome(self):
        return ["y", "event"] if self.family == "cox" else ["y"]

    def data(self, n=240):
        rng = np.random.default_rng(0)
        d = pd.DataFrame(rng.uniform(-1.7, 1.7, (n, 3)), columns=list("abc"))
        d["g"] = pd.Series(rng.choice(["u", "v", "w"], n), dtype=object)
        d["k"], d["flag"] = rng.integers(1, 5, n), rng.random(n) < 0.5
        return self.respond(d, d.a + 0.8 * d.b + d.a * d.b + 1.8 * (d.g == "v") - 0.6)

    def respond(self, data, eta):
        """The data with a response drawn from the linear predictor `eta`."""
        rng, eta, n = np.random.default_rng(1), np.asarray(eta, dtype=float), len(data)
        if self.family == "gaussian":
            return data.assign(y=eta + rng.normal(size=n))
        if self.family == "binomial":
            return data.assign(y=(rng.random(n) < expit(1.5 * eta)).astype(int))
        if self.family == "poisson":
            return data.assign(y=rng.poisson(np.exp(1 + eta / 2)))
        return data.assign(y=rng.exponential(np.exp(-eta)), event=(rng.random(n) < 0.8).astype(int))

    def call(self, formula, data, **options):
        options = {"family": self.family, "criterion": "ebic", **options}
        return getattr(hiersel, self.solver)(formula, data, **options)

    def fit(self, terms, data, **options):
        return self.call(f"{self.response} ~ {terms}", data, **options)

    @staticmethod
    def link(fit, data):
        """The linear predictor. Cox's has no origin, so it is centred."""
        eta = fit.predict(data, type="link").to_numpy()
        return eta if "Intercept" in fit.params else eta - np.nanmean(eta)

    def assert_alike(self, fit, data, other, other_data, names=None):
        """The same terms, once `names` has renamed the other's variables, and the same predictions."""
        assert fit.terms
        renamed = [[(names or {}).get(part, part) for part in term.split(":")] for term in other.terms]
        assert sorted(sorted(term.split(":")) for term in fit.terms) == sorted(map(sorted, renamed))
        tolerance = 1e-5 if self.solver == "forward" else 2e-3
        np.testing.assert_allclose(self.link(other, other_data), self.link(fit, data), atol=tolerance)


def pytest_generate_tests(metafunc):
    if "study" in metafunc.fixturenames:
        turn = zlib.crc32(metafunc.function.__name__.encode())
        chosen = [Study(SOLVERS[(i + turn) % 3], family) for i, family in enumerate(FAMILIES)]
        if os.environ.get("HIERSEL_ALL_CASES"):
            chosen = [Study(solver, family) for solver in SOLVERS for family in FAMILIES]
        metafunc.parametrize("study", chosen, ids=lambda study: f"{study.solver}-{study.family}")


@pytest.fixture(params=SOLVERS)
def studies(request):
    """One solver's study of each family."""
    return {family: Study(request.param, family) for family in FAMILIES}

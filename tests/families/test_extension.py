"""A family is one class: nothing else has to know of it."""

import numpy as np
import pytest
import statsmodels.api as sm

import hiersel
from hiersel.families import FAMILIES, Family


@pytest.fixture
def exponential():
    class Exponential(Family):
        name, link, ratio, scale = "exponential", "log", "mean", "the log mean of {}"

        def deviance(self, eta):
            ratio = self.y / self.mean(eta + self.offset)
            return 2 * float(self.weights @ (ratio - np.log(ratio) - 1))

        def slopes(self, eta):
            ratio = self.y / self.mean(eta + self.offset)
            return self.weights * (ratio - 1), self.weights * ratio

        def log_likelihood(self, deviance):
            return -deviance / 2 - float(self.weights @ (np.log(self.y) + 1))

    yield Exponential.name
    del FAMILIES[Exponential.name]


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_it_fits_prints_saves_and_opens_in_the_explorer(exponential, method, tmp_path):
    data = hiersel.simulate.quadratic(600, 5, {"x1": 0.5, "x2": 0.5, "x1:x2": 0.5}, sigma=0).data
    data["y"] = np.random.default_rng(1).exponential(np.exp(data.y))
    fit = method("y ~ .^2", data, family=exponential)
    assert fit.terms == ["x1", "x2", "x1:x2"]
    theirs = sm.GLM(data.y, fit.design(), sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    np.testing.assert_allclose(fit.params, theirs.params, atol=1e-6)
    assert "Mean ratio" in fit.summary()

    fit.save(tmp_path / "model.json")
    loaded = hiersel.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(data), theirs.fittedvalues, rtol=1e-5)
    assert loaded.explore().fit.terms == fit.terms
    assert '"link":"log"' in loaded.to_html(tmp_path / "page.html").read_text()

"""The simulated data have the distributions and the truth that they claim."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from hiersel.errors import HierselError
from hiersel.simulate import quadratic, turlach


@pytest.mark.parametrize("c", [0.5, 0.3])
def test_turlach_without_noise_is_the_formula(c):
    d, truth = turlach(50, c=c, sigma=0)
    np.testing.assert_allclose(d.y, (d.x1 - c) ** 2 + d.x2 + d.x3 + d.x4 + d.x5)
    assert truth == ["x1", "x2", "x3", "x4", "x5", "I(x1^2)"]
    assert 0 < d.x1.min() < d.x1.max() < 1


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_statsmodels_recovers_the_effects(family):
    effects = {"x1": 0.5, "x3:x1": -0.3, "I(x2^2)": 0.1, "x4": 0}
    data, truth = quadratic(5000, 4, effects, family=family, intercept=0.2)
    assert truth == ["x1", "x2", "x3", "x1:x3", "I(x2^2)"]
    if family == "cox":
        fit = smf.phreg("time ~ x1 + x1:x3 + I(x2**2)", data, status=data.event).fit()
    else:
        fit = smf.glm("y ~ x1 + x1:x3 + I(x2**2)", data, family=getattr(sm.families, family.title())()).fit()
    assert np.all(np.abs(fit.params - np.array([0.2, 0.5, -0.3, 0.1])[-len(fit.params) :]) < 4 * fit.bse)


def test_predictors():
    X = quadratic(20_000, 4, {}, rho=0.5).data.drop(columns="y")
    np.testing.assert_allclose(X.cov(), 0.5 ** np.abs(np.subtract.outer(range(4), range(4))), atol=0.04)
    assert np.log(quadratic(20_000, 1, {}, predictors="lognormal").data.x1).std() == pytest.approx(
        1, abs=0.03
    )
    copies = quadratic(20_000, 1, {}, predictors="genotype").data.x1
    assert set(copies) == {0, 1, 2}
    assert (copies == 2).mean() == pytest.approx((copies.mean() / 2) ** 2, abs=0.01)


def test_the_seed_decides():
    assert turlach(20, seed=1).data.equals(turlach(20, seed=1).data)
    assert not turlach(20, seed=1).data.equals(turlach(20, seed=2).data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 5}, "needs x7"),
        ({"effects": {"age": 1}}, "not a term"),
        ({"rho": 1}, "between -1 and 1"),
        ({"n": 0}, "positive whole"),
        ({"n": 10**6, "p": 10**6}, "limit"),
        ({"family": "poisson", "effects": {"x1": 100}}, "smaller effects"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HierselError, match=message):
        quadratic(**{"n": 50, "p": 10, **options})

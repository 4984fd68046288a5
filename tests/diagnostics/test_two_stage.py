"""The two conditions, where each is known to hold or to fail."""

import numpy as np
import pandas as pd
import pytest

from hiersel import HierselError, check_two_stage
from hiersel.simulate import quadratic, turlach

STRONG = {"x1": 2, "x2": 2, "x3": 2, "x1:x2": 1}


def test_turlach():
    check = check_two_stage("y ~ .^2", turlach().data)
    assert (check.justified, bool(check), check.symmetric, check.visible) == (False, False, True, False)
    assert check.variables == check.hidden == check.overlooked == ["x1"]
    assert check.table.loc[0, ["variable", "condition", "product"]].tolist() == [
        "x1",
        "visibility",
        "I(x1^2)",
    ]
    assert "cannot be trusted" in repr(check)
    assert check_two_stage("y ~ .^2", turlach(c=0.3).data).justified is True


def test_names_just_the_skewed_predictors():
    data = quadratic(300, 200, STRONG).data
    data["x7"], data["x150"] = np.exp(data.x7), -(data.x150**2)
    check = check_two_stage("y ~ .^2", data)
    assert (check.justified, check.visible, check.asymmetric) == (False, True, ["x7", "x150"])
    assert check_two_stage("y ~ .^2", data, squares=False).justified


def test_a_symmetric_predictor_that_goes_with_a_product():
    data = quadratic(300, 100, STRONG).data
    data["x90"] += data.x1 * data.x2
    check = check_two_stage("y ~ .^2", data, squares=False)
    assert check.table[["variable", "product"]].to_numpy().tolist() == [["x90", "x1:x2"]]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.normal(size=size) + rng.normal(size=(size[0], 1)),
        lambda rng, size: rng.standard_t(3, size),
        lambda rng, size: rng.integers(-2, 3, size),
        lambda rng, size: 3 * (rng.random(size) < 0.08),
    ],
    ids=["correlated", "heavy tails", "five values", "rare indicators"],
)
def test_false_alarms_are_rare(draw):
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(draw(rng, (400, 12))).add_prefix("x")
        data["y"] = 3 * (data.x1 + data.x2 + data.x3) + 0.5 * data.x1 * data.x2 + rng.normal(size=400)
        alarms += not check_two_stage("y ~ .^2", data)
    assert alarms <= 4


def test_every_family_with_a_factor(mixed, family, response):
    def contrast(d):
        return (d.g == "q") * 1 - (d.g == "r")

    shown = mixed(lambda d: 0.6 * (d.a + contrast(d)) + 0.3 * d.a * contrast(d))
    assert check_two_stage(f"{response} ~ .^2", shown, family=family)
    draws = [mixed(lambda d: 0.6 * d.a + 0.6 * d.c * contrast(d), seed=seed) for seed in range(5)]
    assert sum("c" in check_two_stage(f"{response} ~ .^2", each, family=family).hidden for each in draws) >= 3


def test_recoding_changes_nothing():
    data = turlach(600).data.assign(g=np.tile(["p", "q", "r"], 200), x6=lambda d: d.x6**3)
    data["x2"] = (data.x2 - 0.5) * np.where(data.g == "r", 4, 1)
    recoded = data.assign(x1=1e6 - data.x1, x6=data.x6 * 1e-8, g=pd.Categorical(data.g, ["r", "q", "p"]))
    before, after = (check_two_stage("y ~ .^2", each) for each in (data, recoded))
    assert before.asymmetric == ["x2", "x6", "g"]
    pd.testing.assert_frame_equal(before.table, after.table)


def test_weights_can_break_the_symmetry():
    data = quadratic(1000, 10, STRONG, predictors="uniform").data
    assert check_two_stage("y ~ .^2", data).symmetric
    assert check_two_stage("y ~ .^2", data, weights=data.x4**2).asymmetric == ["x4"]


def test_refusals():
    with pytest.raises(HierselError, match="no second stage"):
        check_two_stage("y ~ .", turlach(100).data)
    with pytest.raises(HierselError, match="alpha"):
        check_two_stage("y ~ .^2", turlach(100).data, alpha="0.05")

"""`predict(interval=)`, by how many new rows it covers."""

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError


def covered(fit, new, level=0.9):
    found = fit.predict(new, interval=level)
    return new.y.between(found.lower, found.upper)


@pytest.mark.filterwarnings("ignore::hiersel.HierselWarning")
@pytest.mark.parametrize("call", [hiersel.forward, hiersel.shrink])
def test_quiet_and_noisy_rows_are_each_covered(call):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (9000, 3)), columns=list("abc"))
    data["y"] = 3 * data.a + 2 * data.b + np.exp(data.b) * (rng.exponential(size=9000) - 1)
    fit, new = call("y ~ .^2", data[:1000]), data[1000:]
    np.testing.assert_allclose(
        covered(fit, new).groupby(pd.cut(new.b, 3), observed=True).mean(), 0.9, atol=0.035
    )
    assert covered(fit, new, 0.5).mean() == pytest.approx(0.5, abs=0.04)
    found = fit.predict(new, interval=0.9)
    assert (new.y > found.upper).mean() == pytest.approx(0.05, abs=0.02)
    pd.testing.assert_series_equal(found.prediction, fit.predict(new), check_names=False)


@pytest.mark.filterwarnings("ignore::hiersel.HierselWarning")
def test_it_allows_for_a_selection_that_fits_noise():
    ours, naive = [], []
    for seed in range(6):
        data = hiersel.simulate.quadratic(400, 60, {"x1": 1}, seed=seed).data
        fit = hiersel.forward("y ~ .", data[:80], criterion="aic", prune=False, max_terms=15)
        ours.append(covered(fit, data[80:]).mean())
        naive.append(np.mean(abs(data.y[80:] - fit.predict(data[80:])) < 1.645 * fit.record.dispersion**0.5))
    assert np.mean(naive) < 0.8 < 0.87 < np.mean(ours) < 0.96


def test_counts_are_covered_with_their_offset_and_never_negative():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=4000), "t": rng.lognormal(1, 1, 4000)})
    data["y"] = rng.poisson(data.t * np.exp(data.a / 2))
    fit = hiersel.shrink("y ~ a + offset(log(t))", data[:800], family="poisson")
    np.testing.assert_allclose(covered(fit, data[800:]).groupby(data.t > 3).mean(), 0.9, atol=0.04)
    assert fit.predict(data, interval=0.99).lower.min() == 0


def test_new_groups_are_covered():
    rng, id = np.random.default_rng(0), np.arange(5000) // 5
    data = pd.DataFrame(rng.normal(size=(1000, 5))[id], columns=list("abcdy"))
    data["y"] += data.a + rng.normal(size=5000) / 5
    assert covered(hiersel.shrink("y ~ .^2", data[:600], groups=id[:600]), data[600:]).mean() > 0.85


@pytest.mark.parametrize(
    ("call", "options"), [(hiersel.forward, {}), (hiersel.lasso, {}), (hiersel.convex, {"criterion": "bic"})]
)
def test_a_step_that_was_not_chosen_has_its_own_errors(data, call, options):
    fit = call("y ~ a * c", data[:250], **options)
    chosen, empty = (
        each.predict(data[250:], interval=0.9).eval("upper - lower").mean() for each in (fit, fit.at(0))
    )
    assert empty > 2 * chosen
    assert covered(fit.at(0), data[250:]).mean() > 0.83


def test_a_file_gives_the_same_intervals_or_says_what_it_needs(data, tmp_path):
    file, fit = tmp_path / "model.json", hiersel.forward("y ~ .^2", data)
    fit.save(file)
    with pytest.raises(HierselError, match="before saving"):
        hiersel.load(file).predict(data, interval=0.9)
    expected = fit.predict(data, interval=0.9)
    pd.testing.assert_frame_equal(hiersel.load(file, data).predict(data, interval=0.9), expected)
    for each in (fit, hiersel.shrink("y ~ .^2", data)):
        each.save(file)
        pd.testing.assert_frame_equal(
            hiersel.load(file).predict(data, interval=0.8), each.predict(data, interval=0.8)
        )


def test_a_gap_in_a_selected_column_gives_no_interval(data):
    found = hiersel.forward("y ~ a + g", data).predict(
        {"a": [0, None], "g": ["new", "p"]}, interval=0.9, unseen="average"
    )
    assert found.isna().to_numpy().tolist() == [[False] * 3, [True] * 3]


def test_refusals(data):
    fit = hiersel.forward("y ~ a", data[:30])
    for options, message in [
        ({"interval": 90}, "between 0 and 1"),
        ({"interval": 0.99}, "199 held-out rows, and there are 30"),
        ({"interval": 0.9, "type": "link"}, "Leave out type="),
    ]:
        with pytest.raises(HierselError, match=message):
            fit.predict(data, **options)
    with pytest.raises(HierselError, match="chance of each class"):
        hiersel.shrink("I(y > 0) ~ a", data, family="binomial").predict(data, interval=0.9)
    with pytest.raises(HierselError, match="type='survival'"):
        hiersel.forward("Surv(exp(y), b > 0) ~ a", data, family="cox").predict(data, interval=0.9)

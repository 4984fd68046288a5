"""`shrink` as its users meet it."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import hiersel
from hiersel import HierselError, HierselWarning
from hiersel.prediction import ridge

ALL = "y ~ .^2"


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def respond(data, family):
    """The frame with a response of a family, its formula, and the true link."""
    rng, link = np.random.default_rng(1), np.array(data.attrs["mean"]) / 3
    mean, noisy = np.exp(link), rng.logistic(3 * link)
    y = {
        "gaussian": data.y,
        "binomial": noisy > 0,
        "poisson": rng.poisson(mean),
        "negbin": rng.poisson(rng.gamma(3, mean / 3)),
        "gamma": rng.gamma(3, mean / 3),
        "tweedie": rng.gamma(rng.poisson(3 * mean), 1 / 3),
        "ordinal": np.digitize(noisy, [-1, 1]),
        "multinomial": np.digitize(noisy, [-1, 1]),
        "cox": rng.exponential(mean**-2),
    }[family]
    return data.assign(y=y), "Surv(y, y < 3) ~ .^2 + strata(d > 0)" if family == "cox" else ALL, link


@pytest.mark.parametrize("groups", [None, np.arange(300) % 50], ids=["rows", "groups"])
@pytest.mark.parametrize(
    "family",
    sorted(
        {"gaussian", "binomial", "poisson", "negbin", "gamma", "tweedie", "ordinal", "multinomial", "cox"}
    ),
)
def test_every_family_finds_its_link_and_comes_back_from_its_file(data, family, groups, tmp_path):
    data, formula, link = respond(data, family)
    fit = hiersel.shrink(formula, data[:300], family=family, groups=groups)
    found = fit.predict(data[300:], "link")
    assert np.corrcoef(found[2] if family == "multinomial" else found, link[300:])[0, 1] > 0.85
    (file := tmp_path / "model.json").write_text(fit.dumps())
    options = {"type": "survival", "times": [0.5]} if family == "cox" else {}
    np.testing.assert_allclose(hiersel.load(file).predict(data, **options), fit.predict(data, **options))
    assert hiersel.load(file).summary() == fit.summary()
    np.testing.assert_allclose(hiersel.load(file, data[:300], groups=groups).resid, fit.resid, atol=1e-7)


def test_it_predicts_real_data_as_well_as_a_tuned_lasso_on_all_pairs():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    data, folds = X.assign(y=y), KFold(3)
    lasso = make_pipeline(StandardScaler(), PolynomialFeatures(), LassoCV(cv=3, tol=1e-2))
    ours = pd.concat(hiersel.shrink(ALL, data.iloc[old]).predict(X.iloc[new]) for old, new in folds.split(X))
    assert rms(ours - y) < 1.01 * rms(cross_val_predict(lasso, X, y, cv=folds) - y)


def test_the_summary_shares_out_the_variation_as_the_truth_does(data):
    fit = hiersel.shrink(ALL, data)
    np.testing.assert_allclose(fit.shares, np.array([4.3, 0.43, 1]) / 5.73, atol=0.03)
    assert fit.terms[:3] == ["a", "a:c", "s(b)"]
    assert fit.importance().index[[0, -1]].tolist() == ["a", "d"]
    assert f"{fit.shares['curved']:.0%} curved" in fit.summary()
    np.testing.assert_allclose(fit.effects("a", at={"c": [-1, 1]}).estimate, [1, 3], atol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_no_recoding_and_no_order_changes_a_prediction(data, seed):
    rng = np.random.default_rng(seed)
    data = data.mask(data.assign(y=0, g=0) > 1.8)
    other = data.assign(g=data.g.map(dict(zip("pqr", rng.permutation(list("xyz"))))), y=3 - 1e6 * data.y)
    other[list("abcd")] = other[list("abcd")] * rng.choice([-1e-4, 50], 4) + rng.normal(size=4)
    found = hiersel.shrink(ALL, other.sample(frac=1, random_state=seed)).predict(other)
    np.testing.assert_allclose((3 - found) / 1e6, hiersel.shrink(ALL, data).predict(), atol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_counts_repeat_rows_and_the_scale_of_weights_is_nothing(data, family):
    (data, formula, _), counts = respond(data, family), np.arange(400) % 3 + 1

    def predicted(rows, **options):
        return hiersel.shrink(formula, rows, family=family, **options).predict(data, "link")

    repeated = data.loc[data.index.repeat(counts)]
    np.testing.assert_allclose(predicted(data, counts=counts), predicted(repeated), atol=1e-4)
    np.testing.assert_allclose(
        predicted(data, weights=counts / 7), predicted(data, weights=counts * 99.1), atol=1e-4
    )


def test_forced_terms_have_the_ordinary_fit_with_its_offset_and_weights(data):
    data = respond(data, "poisson")[0].assign(w=np.linspace(0.5, 2, 400))
    formula, options = (
        "y ~ a * c + g + offset(b / 5)",
        {"force": "a * c + g", "family": "poisson", "weights": "w"},
    )
    ordinary = hiersel.forward(formula, data, squares=False, **options).to_statsmodels().fittedvalues
    np.testing.assert_allclose(
        hiersel.shrink(formula, data, squares=False, **options).predict(), ordinary, rtol=1e-4
    )


def test_the_formula_says_which_terms_there_are(data):
    def terms(formula, **options):
        return set(hiersel.shrink(formula, data, **options).terms)

    assert terms("y ~ a + g") == {"a", "g", "s(a)"}
    assert terms("y ~ a * b", curves=False) == {"a", "b", "a:b", "I(a^2)", "I(b^2)"}
    assert terms("y ~ a * g + s(b)", squares=False) == {"a", "g", "a:g", "b", "s(b)"}
    assert "a:b:c" in terms("y ~ .^3")
    assert hiersel.shrink("y ~ 1", data).predict(data[:1]).item() == pytest.approx(data.y.mean())


def test_a_response_without_noise_is_fitted_without_a_warning(data, recwarn):
    assert rms(hiersel.shrink(ALL, data.assign(y=data.a * data.b + data.c**2)).resid) < 1e-4
    assert not recwarn


def test_a_gap_is_filled_from_the_other_columns_and_may_itself_tell(data):
    data["e"] = data.a + np.random.default_rng(1).normal(size=400) / 10
    new = data[300:].assign(a=np.nan, g=None)
    assert rms(hiersel.shrink(ALL, data[:300]).predict(new) - data.y[300:]) < 1
    lost = np.arange(400) % 4 == 0
    data = data.assign(d=data.d.mask(lost), y=data.y + 3 * lost)
    fit = hiersel.shrink(ALL, data[:300])
    assert fit.nobs == 300
    assert rms(fit.predict(data[300:]) - data.y[300:]) < 0.8
    np.testing.assert_allclose(fit.predict(data[4:5]), fit.predict()[4:5])
    with pytest.warns(HierselWarning, match="75 rows of 300 dropped"):
        assert hiersel.shrink(ALL, data[:300], missing="drop").nobs == 225


def test_imputations_are_averaged(data):
    other = data.assign(y=data.y + 2)
    found = hiersel.shrink(ALL, [data, other]).predict(data)
    np.testing.assert_allclose(found, hiersel.shrink(ALL, data).predict() + 1, atol=1e-6)


def test_groups_keep_it_from_learning_each_group_by_heart():
    rng, id = np.random.default_rng(0), np.arange(1200) // 10
    data = pd.DataFrame(rng.normal(size=(120, 4))[id], columns=list("abcd")).assign(x=rng.normal(size=1200))
    mean = data.a + data.x
    data["y"] = mean + rng.normal(size=120)[id] + rng.normal(size=1200) / 2
    fits = [hiersel.shrink(ALL, data[:400], groups=groups) for groups in (id[:400], None)]
    with_groups, without = (rms(fit.predict(data[400:]) - mean[400:]) for fit in fits)
    assert with_groups < 0.5 < 1 < without
    assert fits[0].glance()["correlation"].item() == pytest.approx(0.8, abs=0.1)


def test_a_new_level_is_refused_or_averaged_and_a_far_row_is_named(data):
    fit, new = hiersel.shrink("y ~ a + b + g", data), data[:3]
    with pytest.raises(HierselError, match="unseen='average'"):
        fit.predict(new.assign(g="z"))
    average = sum(
        share * fit.predict(new.assign(g=level)) for level, share in data.g.value_counts(True).items()
    )
    np.testing.assert_allclose(fit.predict(new.assign(g="z"), unseen="average"), average)
    with pytest.warns(HierselWarning, match="put row 1 over 3 times"):
        assert fit.predict(new.assign(a=[0, 999, 0])).abs().max() < 20
    twins = hiersel.shrink("y ~ a + e", data.assign(e=data.a + data.d / 100))
    with pytest.warns(HierselWarning, match="put row 0 over"):
        twins.predict({"a": [2, 2], "e": [-2, 2]})


def test_wide_data_keeps_the_few_terms_that_matter():
    data = hiersel.simulate.quadratic(450, 300, {"x1": 2, "x7:x9": 2}, seed=1).data
    fit = hiersel.shrink(ALL, data[:150])
    assert set(fit.terms[:2]) == {"x1", "x7:x9"}
    assert rms(fit.predict(data[150:]) - data.y[150:]) < 1.3
    assert "no room for" in fit.summary()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_rows_that_are_read_in_runs_give_nearly_the_same_model(data, family, monkeypatch):
    data = respond(data, family)[0]
    whole = hiersel.shrink(ALL, data, family=family).predict()
    monkeypatch.setattr(ridge, "KEPT_CELLS", 0)
    monkeypatch.setattr(ridge, "PIECE_CELLS", 10_000)
    assert rms(hiersel.shrink(ALL, data, family=family).predict() - whole) < 0.02 * whole.std()


def test_the_effect_plot_draws_the_models_own_curve(data):
    fit = hiersel.shrink("y ~ a + b", data)
    x, y = fit.plot(term="s(b)").axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, fit.predict({"a": 0 * x + data.a.mean(), "b": x}), atol=1e-9)


def test_refusals(data):
    with pytest.raises(HierselError, match="shrink has no option 'criterion'"):
        hiersel.shrink(ALL, data, criterion="cv")
    with pytest.raises(HierselError, match="no params"):
        _ = hiersel.shrink(ALL, data).params
    codes = {name: np.random.default_rng(k).permutation(6100) % 900 for k, name in enumerate("abcdefg")}
    with pytest.raises(HierselError, match="must be at most 6,000"):
        hiersel.shrink(
            "y ~ " + " + ".join(f"factor({name})" for name in codes), codes | {"y": np.arange(6100.0)}
        )


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model["shrink"]["coefs"].pop(),
        lambda model: model["shrink"]["products"].append([[0, 99], False]),
        lambda model: model["shrink"]["curves"][0][1].reverse(),
        lambda model: model["intervals"]["variables"].append(99),
    ],
)
def test_a_damaged_file_is_refused_whatever_its_checksum(data, edit, tmp_path):
    hiersel.shrink("y ~ a * c", data[:60]).save(file := tmp_path / "model.json")
    document = json.loads(file.read_text())
    edit(document["model"])
    document["sha256"] = hashlib.sha256(
        json.dumps(document["model"], separators=(",", ":")).encode()
    ).hexdigest()
    file.write_text(json.dumps(document))
    with pytest.raises(HierselError, match="damaged"):
        hiersel.load(file)

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import hiersel
from hiersel import HierselError
from hiersel.sklearn import HierselClassifier, HierselRegressor

EFFECTS = {"x1": 2, "x2": 2, "x1:x2": 2}


def split(family="gaussian"):
    data = hiersel.simulate.quadratic(300, 5, EFFECTS, family=family).data
    return data, data.drop(columns="y"), data["y"]


@pytest.mark.filterwarnings("ignore::hiersel.HierselWarning")
@pytest.mark.parametrize("method", ["forward", "lasso", "shrink"])
@pytest.mark.parametrize("kind", [HierselRegressor, HierselClassifier])
def test_scikit_learns_own_checks(kind, method):
    relative = {"check_sample_weight_equivalence_on_dense_data": "weights are relative, and not counts"}
    results = check_estimator(kind(method=method), on_skip=None, expected_failed_checks=relative)
    assert sum(each["status"] == "passed" for each in results) > 45
    check_dataframe_column_names_consistency(kind.__name__, kind(method=method))


@pytest.mark.parametrize("method", ["forward", "lasso", "convex", "shrink"])
def test_the_regressor_is_the_call(method):
    (data, X, y), options = split(), {"curves": False} if method == "shrink" else {"folds": 3}
    model = HierselRegressor(method=method, options=options).fit(X, y)
    fit = getattr(hiersel, method)("y ~ .^2", data, **options)
    assert model.terms_ == fit.terms
    np.testing.assert_allclose(model.predict(X), fit.predict(data))


def test_the_classifier_is_the_call_and_keeps_its_labels():
    data, X, y = split("binomial")
    model = HierselClassifier().fit(X.to_numpy(), np.where(y, "yes", "no"))
    chances = hiersel.forward("y ~ .^2", data, family="binomial").predict()
    assert model.terms_ == ["x0", "x1", "x0:x1"]
    np.testing.assert_allclose(
        model.predict_proba(X.to_numpy()), np.column_stack([1 - chances, chances]), 0, 1e-9
    )
    assert model.predict(X.to_numpy()).tolist() == np.where(chances > 0.5, "yes", "no").tolist()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_frame_keeps_its_factors_and_names_and_rows_are_matched_by_position(convert):
    _, X, y = split()
    X = X.rename(columns={"x1": "y", "x2": "a b"}).assign(g=np.tile(list("pqr"), 100))
    y = (y + 5 * (X.g == "q")).set_axis(X.index[::-1])
    model = HierselRegressor().fit(convert(X), y)
    assert model.terms_ == ["y", "`a b`", "g", "y:`a b`"]
    assert model.score(convert(X), y) > 0.9


def test_in_a_pipeline_under_a_grid_search():
    _, X, y = split()
    X = X.mask(np.eye(300, 5, dtype=bool))
    pipeline = make_pipeline(SimpleImputer().set_output(transform="pandas"), HierselRegressor())
    search = GridSearchCV(pipeline, {"hierselregressor__terms": [".", ".^2"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"hierselregressor__terms": ".^2"}
    assert "x1:x2" in search.best_estimator_[-1].terms_


def test_counts_by_an_option():
    data = hiersel.simulate.quadratic(200, 3, {"x1": 0.5}, family="poisson").data
    model = HierselRegressor(options={"family": "poisson"}).fit(data[["x1", "x2"]], data.y)
    np.testing.assert_allclose(model.result_.params, hiersel.forward("y ~ x1", data, family="poisson").params)


@pytest.mark.filterwarnings("ignore:The outcome is perfectly separated")
@pytest.mark.parametrize(
    ("method", "options"), [("forward", None), ("shrink", None), ("forward", {"family": "ordinal"})]
)
def test_three_classes(method, options):
    X, y = load_iris(return_X_y=True)
    y = np.array(["a", "b", "c"])[y]
    assert HierselClassifier(method=method, options=options).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_three_classes_have_the_coefficients_and_chances_of_scikit_learn():
    _, X, y = split()
    y = np.digitize(y + 3 * np.random.default_rng(0).normal(size=300), [-1, 2])
    model, peer = HierselClassifier(".", force=list(X)), LogisticRegression(C=1e12, tol=1e-10)
    for each in (model, peer):
        each.fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-5, strict=True)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-5, strict=True)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    with pytest.raises(HierselError, match="Use another method"):
        HierselClassifier(method="convex").fit(X, y)


def test_gaps_are_fitted_as_the_call_fits_them_and_every_row_is_scored():
    _, X, y = split()
    X = X.mask(np.eye(300, 5, dtype=bool))
    model, fit = HierselRegressor().fit(X, y), hiersel.forward("y ~ .^2", X.assign(y=y))
    means = X.dropna(subset=["x1", "x2"]).mean()
    np.testing.assert_allclose(model.predict(X), fit.predict(X.fillna(means)))
    shrunken = HierselRegressor(method="shrink").fit(X, y)
    np.testing.assert_allclose(shrunken.predict(X), hiersel.shrink("y ~ .^2", X.assign(y=y)).predict(X))
    assert set(shrunken.feature_importances_.argsort()[-2:]) == {0, 1}
    assert not hasattr(shrunken, "coef_")


def test_groups_and_unseen_levels_reach_the_call():
    _, X, y = split()
    X = X.assign(g=np.tile(list("pqr"), 100))
    model = HierselRegressor(force="g").fit(X, y, groups=np.arange(300) // 5)
    assert model.result_.glance()["groups"].item() == 60
    with pytest.raises(HierselError, match="the level 'new'"):
        model.predict(X.assign(g="new"))
    average = np.mean([model.predict(X.assign(g=level)) for level in "pqr"], axis=0)
    np.testing.assert_allclose(model.set_params(unseen="average").predict(X.assign(g="new")), average)


@pytest.mark.parametrize(
    ("kind", "peer", "family"),
    [
        (HierselRegressor, LinearRegression(), "gaussian"),
        (HierselClassifier, LogisticRegression(C=1e12, tol=1e-10), "binomial"),
    ],
)
def test_weights_and_coefficients_are_those_of_scikit_learns_linear_models(kind, peer, family):
    _, X, y = split(family)
    weights = np.arange(300) % 4
    model = kind(".", force=list(X)).fit(X, y, sample_weight=weights)
    peer.fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-5, strict=True)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-5, strict=True)


def test_importances_share_out_the_variance_and_select_features():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4)), columns=list("abcd"))
    y = 2 * X.a + X.b + np.sqrt(2) * X.a * X.b + X.pop("d") / 10
    model = HierselRegressor().fit(X, y)
    np.testing.assert_allclose(model.feature_importances_, [5 / 7, 2 / 7, 0], atol=0.03)
    assert SelectFromModel(model, threshold=1e-9).fit(X, y).get_support().tolist() == [True, True, False]
    assert not hasattr(HierselRegressor("factor(a > 0)").fit(X, y), "coef_")


@pytest.mark.parametrize(
    ("kind", "family"),
    [(HierselClassifier, "gaussian"), (HierselRegressor, "binomial"), (HierselRegressor, "cox")],
)
def test_a_family_that_contradicts_the_estimator_is_refused(kind, family):
    with pytest.raises(HierselError, match=f"cannot fit family='{family}'"):
        kind(options={"family": family}).fit(*split("binomial")[1:])


def test_refusals():
    _, X, y = split()
    with pytest.raises(HierselError, match="shrink has no option 'max_terms'"):
        HierselRegressor(method="shrink", max_terms=3).fit(X, y)
    with pytest.raises(HierselError, match="right side"):
        HierselRegressor("y ~ .").fit(X, y)
    with pytest.raises(HierselError, match="no option 'penalty'"):
        HierselRegressor(options={"penalty": "mcp"}).fit(X, y)

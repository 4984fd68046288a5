"""`compare`, against folds run by hand."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_tweedie_deviance

import hiersel
from hiersel import HierselError
from hiersel.r import session

OURS = ["forward", "lasso"]


@pytest.fixture
def data():
    frame = hiersel.simulate.quadratic(150, 4, {"x1": 1, "x2:x3": 1.5}, seed=1).data
    return frame.assign(fold=np.arange(150) % 3)


def by_hand(call, data, **options):
    errors = []
    for _, held in data.groupby("fold"):
        fit = call("y ~ (. - fold)^2", data.drop(held.index), **options)
        errors.append(np.mean((held["y"] - fit.predict(held)) ** 2))
    return np.mean(errors), np.std(errors, ddof=1) / np.sqrt(3)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("forward", {}),
        ("shrink", {}),
        ("lasso", {"criterion": "cv", "folds": 4}),
        pytest.param("glmnet", {}, marks=pytest.mark.r),
    ],
)
def test_the_loss_is_that_of_the_whole_search_repeated_in_each_fold(data, method, options):
    call = hiersel.r.glmnet if method == "glmnet" else getattr(hiersel, method)
    result = hiersel.compare("y ~ .^2", data, methods=[method], folds="fold", options={method: options})
    np.testing.assert_allclose(result.table.loc[method, ["loss", "se"]], by_hand(call, data, **options))
    assert result.fits[method].terms == call("y ~ (. - fold)^2", data, **options).terms


def test_the_tables_count_terms_and_lacking_parents():
    data = hiersel.simulate.quadratic(400, 3, {}).data
    # Without a hierarchy the product is of centred columns, so the truth must be one too.
    data[["x2", "x3"]] -= data[["x2", "x3"]].mean()
    data["y"] = data["x1"] + data["x2"] * data["x3"]
    result = hiersel.compare("y ~ .^2", data, methods=OURS, options={"forward": {"hierarchy": "none"}})
    counts = result.table[["terms", "interactions", "lacking_parent"]]
    assert counts.to_numpy().tolist() == [[2, 1, 1], [4, 1, 0]]
    assert result.terms.to_dict("index") == {
        "x1": {"forward": True, "lasso": True},
        "x2:x3": {"forward": True, "lasso": True},
        "x2": {"forward": False, "lasso": True},
        "x3": {"forward": False, "lasso": True},
    }


@pytest.mark.r
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_glmnet_and_the_same_lasso_of_ours_have_one_loss(family):
    data = hiersel.simulate.quadratic(200, 3, {"x1": 0.4, "x1:x2": 0.2}, family=family).data
    same = {"lambdas": [0.03], "criterion": "bic"}
    result = hiersel.compare(
        "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2",
        data,
        methods=["lasso", "glmnet"],
        family=family,
        weights=np.arange(200) % 3 + 1,
        options={"lasso": same | {"hierarchy": "none", "refit": False}, "glmnet": same},
    )
    assert result.table["loss"]["lasso"] == pytest.approx(result.table["loss"]["glmnet"], rel=1e-3)


def test_by_default_it_names_the_methods_that_are_not_available(data, monkeypatch):
    monkeypatch.setattr(session, "_workers", {})
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    result = hiersel.compare("y ~ x1 * x2", data, folds=2, options={"convex": {"criterion": "bic"}})
    assert list(result.table.index) == [*OURS, "convex", "shrink"]
    assert "hierNet was not run. rpy2 is not installed" in str(result)
    with pytest.raises(HierselError, match="pip install rpy2"):
        hiersel.compare("y ~ x1 * x2", data, methods=["forward", "glmnet"])


def test_a_warning_about_the_data_comes_once(data):
    data.loc[0, "x1"] = np.nan
    with pytest.warns(hiersel.HierselWarning) as caught:
        hiersel.compare("y ~ .^2", data, methods=OURS, folds="fold", missing="drop")
    assert len(caught) == 1


def test_a_level_that_a_fold_never_saw_does_not_end_the_run(data):
    data["g"] = ["once", *np.resize(["a", "b"], 149)]
    result = hiersel.compare("y ~ x1 + g", data, methods=OURS, force="g")
    assert np.isfinite(result.table["loss"]).all()


def test_folds_keep_groups_whole():
    """Copies of a row that fell in another fold would let a flexible model seem to predict pure noise."""
    data = hiersel.simulate.quadratic(40, 6, {}, seed=2).data.assign(id=np.arange(40))
    data = data.loc[data.index.repeat(8)]
    apart = hiersel.compare("y ~ (. - id)^2", data, methods=["shrink"]).table["loss"].item()
    whole = hiersel.compare("y ~ .^2", data, methods=["shrink", "forward"], groups="id").table["loss"]
    assert apart < 0.1 * data.y.var() < 0.8 * data.y.var() < whole.min()
    with pytest.raises(HierselError, match="part the rows of a group"):
        hiersel.compare("y ~ .^2", data, groups="id", folds=np.arange(320) % 2)


@pytest.mark.r
def test_glmnet_takes_the_groups_and_the_ties(data):
    data, options = data.assign(y=np.ceil(data.y - data.y.min() + 1)), {"ties": "breslow", "groups": "id"}
    data["id"], formula = np.arange(150) // 3, "Surv(y, x4 < 1) ~ (x1 + x2 + x3)^2"
    result = hiersel.compare(formula, data, methods=["glmnet"], folds=2, family="cox", **options)
    expected = hiersel.r.glmnet(formula, data, family="cox", **options)
    np.testing.assert_allclose(result.fits["glmnet"].params, expected.params)


def test_a_familys_own_options_reach_every_method_and_the_loss(data):
    data["y"], options = np.exp(data["y"] / 5) * (data["x4"] > -1), {"family": "tweedie", "power": 1.2}
    result = hiersel.compare("y ~ .^2", data, methods=["forward", "shrink"], folds="fold", **options)
    for method, loss in result.table["loss"].items():
        fits = [
            getattr(hiersel, method)("y ~ (. - fold)^2", data[data.fold != k], **options) for k in range(3)
        ]
        means = np.choose(data.fold, [fit.predict(data) for fit in fits])
        assert loss == pytest.approx(mean_tweedie_deviance(data.y, means, power=1.2))


def test_several_classes_are_scored_by_their_log_loss(data):
    data["y"] = np.digitize(data["y"] + 2 * data["x4"], [-1, 1])
    options = {"methods": ["shrink"], "folds": "fold", "family": "multinomial"}
    fits = [hiersel.shrink("y ~ x1 + x2 * x3", data[data.fold != k], family="multinomial") for k in range(3)]
    chances = np.choose(data.fold.to_numpy()[:, None], [fit.predict(data) for fit in fits])
    loss = hiersel.compare("y ~ x1 + x2 * x3", data, **options).table["loss"].item()
    assert loss == pytest.approx(2 * log_loss(data.y, chances))


def test_a_large_loss_is_easy_to_read_and_shrink_marks_no_terms(data):
    result = hiersel.compare("I(y * 1e5) ~ .^2", data, methods=["forward", "shrink"], folds="fold")
    assert f"{float(f'{result.table.loss.iloc[0]:.4g}'):,.0f} " in str(result)
    assert list(result.terms) == ["forward"]


def test_names_stay_text_in_a_notebook(data):
    result = hiersel.compare("y ~ .", data.rename(columns={"x1": "<b>"}), methods=OURS, folds="fold")
    assert "`&lt;b&gt;`" in result._repr_html_()
    assert "`<b>`" in str(result)


def test_nothing_selected_still_prints(data):
    assert "forward" in str(hiersel.compare("y ~ 1", data, methods=OURS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["ramp"]}, "Use one of 'forward'"),
        ({"methods": []}, "Use one of 'forward'"),
        ({"folds": 1}, "2 or more"),
        ({"options": {"lasso": {"family": "poisson"}}}, "all methods share"),
        ({"options": {"lasso": {"penalty": "ridge"}}}, "penalty='ridge'"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(HierselError, match=message):
        hiersel.compare("y ~ .^2", data, **options)


@pytest.mark.r
def test_workers_each_run_their_own_r_and_give_the_same_loss(data):
    losses = [
        hiersel.compare("y ~ .^2", data, methods=["glmnet"], folds="fold", n_jobs=n_jobs).table["loss"].item()
        for n_jobs in (1, 2)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-10)

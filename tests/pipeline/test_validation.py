import numpy as np

import hiersel
from hiersel import simulate
from tests.reference import mixed_frame

FORMULA = "y ~ (scale(a) + ns(b, 2) + c + g)^2 + offset(o)"


def by_hand(data, labels, predictions):
    """The mean and standard error of the weighted squared error, from fits that never see the fold."""
    errors, totals = [], []
    for label in np.unique(labels):
        held = data[labels == label]
        squares = [(held["y"] - each) ** 2 for each in predictions(data[labels != label], held)]
        errors.append(np.average(squares, axis=1, weights=held["w"]))
        totals.append(held["w"].sum())
    mean = np.average(errors, axis=0, weights=totals)
    return mean, np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=totals) / (len(totals) - 1))


def test_lasso_folds_repeat_the_whole_search():
    data, labels, lambdas = mixed_frame(1), np.arange(120) % 3, [0.5, 0.2, 0.05]
    fit = hiersel.lasso(FORMULA, data, weights="w", criterion="cv", folds=labels, lambdas=lambdas)

    def predictions(fitted, held):
        fold = hiersel.lasso(FORMULA, fitted, weights="w", criterion="cv", folds=2, lambdas=lambdas)
        return [fold.at(i).predict(held) for i in range(3)]

    np.testing.assert_allclose(fit.path.table[["cv", "cv_se"]].T, by_hand(data, labels, predictions))


def test_forward_folds_go_by_size():
    data, labels = mixed_frame(2), np.arange(120) % 3
    fit = hiersel.forward(FORMULA, data, weights="w", criterion="cv", folds=labels)

    def predictions(fitted, held):
        fold = hiersel.forward(FORMULA, fitted, weights="w", criterion="cv", folds=2)
        table = fold.path.table.query("eligible")
        best = [table["deviance"][table["terms"] <= size].idxmin() for size in fit.path.table["terms"]]
        return [fold.at(i).predict(held) for i in best]

    np.testing.assert_allclose(fit.path.table[["cv", "cv_se"]].T, by_hand(data, labels, predictions))


def test_the_one_standard_error_rule_takes_the_largest_lambda_within_it():
    fit = hiersel.lasso("y ~ .^2", simulate.quadratic(100, 10).data, criterion="cv", refit=False, folds=4)
    table = fit.path.table
    assert fit.step == table["cv"].idxmin()
    within = table["cv"] <= table["cv"][fit.step] + table["cv_se"][fit.step]
    assert fit.select("cv1se").step == within.idxmax() < fit.step


def test_the_seed_fixes_the_folds_whatever_the_workers():
    data = simulate.quadratic(60, 10).data
    runs = {"seed": 1}, {"seed": 1, "n_jobs": 2}, {"seed": 2}
    one, two, other = (
        hiersel.forward("y ~ .", data, folds=3, **run).select("cv").path.table["cv"] for run in runs
    )
    np.testing.assert_allclose(one, two, rtol=1e-12)
    assert not np.allclose(one, other)

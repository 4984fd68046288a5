"""The calls that run one search."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from hiersel.errors import HierselError, check_choice, listing, warn
from hiersel.fit import Fit
from hiersel.pipeline.options import check_options, check_share, make_request, read_sample, with_clear_options
from hiersel.pipeline.stray import check_stray_rows
from hiersel.pipeline.tracing import Request, prepare
from hiersel.pipeline.validation import search
from hiersel.terms.marginality import Hierarchy

Missing = Literal["available", "drop"]
Ties = Literal["efron", "breslow"]
Criterion = Literal["ebic", "bic", "aic", "gic", "cv", "cv1se"]


@with_clear_options
def forward(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    hierarchy: Hierarchy = "strong",
    squares: bool = True,
    curves: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Missing = "available",
    power: float = 1.5,
    ties: Ties = "efron",
    criterion: Criterion = "ebic",
    lookahead: bool | Literal["auto"] = "auto",
    prune: bool = True,
    two_stage: bool = False,
    max_terms: int | None = None,
    folds: Any = 10,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Select main effects and interactions by forward selection under marginality.

    Parameters
    ----------
    formula
        As in R, such as ``"y ~ .^2"`` or ``"y ~ (x1 + ... + x500)^2"``. Calls in it are evaluated as Python.
    data
        A pandas or polars frame, or a dict of columns; or a list of these, which are imputations of one
        table.
    family
        The kind of response: "gaussian", "binomial", "poisson", "negbin", "gamma", "tweedie", "ordinal",
        "multinomial" or "cox". A Cox model's is ``Surv(time, event)`` or ``Surv(start, stop, event)``, and
        its formula may have ``strata(g)``.
    hierarchy
        Whether a product needs every parent in the model ("strong"), one ("weak"), or none.
    squares
        Also offer the square of each numeric predictor that the formula crosses with another.
    curves
        Also offer a smooth curve, ``s(x)``, wherever a square is offered. The published methods have none.
    force
        Terms that are always in, with their parents, such as ``"age + sex"``.
    weights
        A column's name or a value for each row. They give the coefficients of R's `lm` and `glm`, and their
        scale never changes the selection.
    counts
        A column's name or a whole number for each row: the same as repeating the rows.
    groups
        A column's name or a label for each row, if the rows come in groups such as patients or schools. The
        selection then counts independent information, and folds keep the groups whole.
    missing
        "available" fits the model on every row that is complete for its own variables. "drop" first drops
        each row that lacks any column of the formula.
    power
        A Tweedie response's variance is proportional to this power of its mean, between 1 and 2.
    ties
        A Cox model's rule for events at the same time.
    criterion
        What picks the step: an information criterion, or cross-validation.
    lookahead
        When no candidate helps, try products whose parents are absent. "auto" scans all pairs, on part of the
        rows if n·p² is over 10¹³; True always uses all rows.
    prune
        Drop terms that no longer help, and reject those that fail the test of evidence. The published iFORM
        is ``lookahead=False, prune=False``.
    two_stage
        Choose main effects first, and then among the products that they admit.
    max_terms
        The most terms that a model may have, forced ones included.
    folds
        For cross-validation: a count, a column's name, or a fold label for each row.
    seed
        Fixes the folds.
    n_jobs
        Workers for folds and long scans, as in joblib.
    progress
        Show a progress bar. By default one appears after two seconds.

    Returns
    -------
    Fit
        The model that the criterion picks, with the whole path.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 500, {"x1": 1, "x7:x9": 2})
    >>> hiersel.forward("y ~ .^2", data).terms
    ['x1', 'x7', 'x9', 'x7:x9']
    """
    return run(request("forward", **locals()))


@with_clear_options
def lasso(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    hierarchy: Hierarchy = "strong",
    squares: bool = True,
    curves: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Missing = "available",
    power: float = 1.5,
    ties: Ties = "efron",
    criterion: Criterion = "ebic",
    penalty: Literal["lasso", "mcp", "scad"] = "lasso",
    lambdas: Sequence[float] | None = None,
    refit: bool = True,
    prune: bool = True,
    two_stage: bool = False,
    max_terms: int | None = None,
    folds: Any = 10,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Select main effects and interactions along a lasso path whose candidates grow under marginality.

    The other parameters are those of `forward`. With ``hierarchy="none", refit=False`` this is the ordinary
    lasso over all products.

    Parameters
    ----------
    penalty
        The lasso, or one of two penalties that shrink large coefficients less.
    lambdas
        Values of λ, on glmnet's scale. Step i of the path is then ``lambdas[i]``.
    refit
        Report each model's unpenalised coefficients, and not the shrunken ones.
    prune
        Drop a refitted model's products that gain less than log n, and let in a variable that acts mostly
        through its product with a selected one. False is the published RAMP.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 500, {"x1": 2, "x7": 2, "x1:x7": 2})
    >>> hiersel.lasso("y ~ .^2", data).terms
    ['x1', 'x7', 'x1:x7']
    """
    return run(request("lasso", **locals()))


@with_clear_options
def convex(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    hierarchy: Literal["strong", "weak"] = "strong",
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Missing = "available",
    power: float = 1.5,
    ties: Ties = "efron",
    criterion: Criterion = "cv",
    lambdas: Sequence[float] | None = None,
    refit: bool = False,
    max_terms: int | None = None,
    folds: Any = 10,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit the hierarchical lasso of Bien, Taylor and Tibshirani (2013): the problem that hierNet solves.

    It keeps more terms than `forward` and `lasso` do, and they are not findings. To predict, use `shrink`.

    The other parameters are those of `forward`.

    Parameters
    ----------
    hierarchy
        Whether a product needs both parents in the model ("strong"), or one ("weak").
    criterion
        What picks the step. The default is cross-validation, which traces a path for each fold.
    lambdas
        Values of λ, which is hierNet's `lam` divided by n. Step i of the path is then ``lambdas[i]``.
    refit
        Report each model's unpenalised coefficients, and not the shrunken ones.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x7": 2, "x1:x7": 2})
    >>> "x1:x7" in hiersel.convex("y ~ .^2", data).terms
    True
    """
    return run(request("convex", **locals()))


@with_clear_options
def check_two_stage(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Missing = "available",
    power: float = 1.5,
    ties: Ties = "efron",
    alpha: float = 0.01,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Can a method that chooses main effects first, and then their products, be trusted on these data?

    It is justified under two conditions. *Symmetry*: main effects are uncorrelated with centred products.
    *Visibility*: every important variable shows in the main-effects fit. What is important is taken from the
    default `forward`, which does not work in stages.

    The other parameters are those of `forward`.

    Parameters
    ----------
    alpha
        The chance that symmetric predictors fail any of the tests of symmetry.

    Returns
    -------
    TwoStageCheck
        With the answer in `justified`, each condition in `symmetric` and `visible`, and the `variables` that
        break them.

    Examples
    --------
    >>> import hiersel
    >>> check = hiersel.check_two_stage("y ~ .^2", hiersel.simulate.turlach().data)
    >>> check.justified, check.symmetric, check.hidden
    (False, True, ['x1'])
    """
    options = dict(locals())
    from hiersel.diagnostics.two_stage import examine

    alpha = check_share("alpha", options.pop("alpha"))
    asked = request("forward", **options)
    if not asked.sample.specification.graph.n_products:
        raise HierselError(
            "The formula offers no products, so there is no second stage to check. Cross the predictors, "
            "as in 'y ~ .^2'."
        )
    fit = run(asked)
    return examine(
        fit, prepare(fit.path.rows("This").sample, n_jobs=n_jobs, progress=progress).problem, alpha
    )


CALLS: dict[str, Callable[..., Fit]] = {"forward": forward, "lasso": lasso, "convex": convex}


def request(method: str, formula: str, data: Any, reserved: tuple[Any, ...] = (), **options: Any) -> Request:
    """What a call with these options would search. The dot also leaves out the columns in `reserved`."""
    check_choice("method", method, CALLS)
    defaults = inspect.unwrap(CALLS[method]).__kwdefaults__
    check_options(method, options, defaults)
    options = defaults | options
    return make_request(method, read_sample(formula, data, options, reserved), options)


def run(request: Request) -> Fit:
    """Search, validate and pick."""
    path = search(request)
    if stuck := [str(i) for i, step in enumerate(path.steps) if not step.converged]:
        warn(
            f"The fit did not converge at step {listing(stuck)}. Look for outliers and collinear predictors."
        )
    # The data is copied only now that the search's own copy has gone.
    request = request.on(sample := path.rows("This").sample)
    sample = sample if sample.is_resample else replace(sample, table=sample.table.detached(), imputations=())
    path = replace(path, training=replace(path.rows("This"), sample=sample))
    if request.runs_folds or request.sample.imputations:
        return Fit.chosen(path, request.picker)
    check_stray_rows(request, fit := Fit.chosen(path, request.criterion, replace(request, sample=sample)))
    return fit

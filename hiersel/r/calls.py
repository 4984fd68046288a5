"""The two calls of the bridge."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from hiersel.errors import HierselError, check_choice
from hiersel.fit import Fit
from hiersel.pipeline.options import check_count, plain_options, read_folds, read_lambdas, read_sample
from hiersel.pipeline.tracing import Request
from hiersel.r import peers, session
from hiersel.search.criteria import INFORMATION_CRITERIA, VALIDATION_CRITERIA
from hiersel.selection import Criterion, Missing, run


def glmnet(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    power: float = 1.5,
    ties: Literal["efron", "breslow"] = "efron",
    theta: float | None = None,
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Missing = "available",
    criterion: Criterion = "cv",
    lambdas: Sequence[float] | None = None,
    folds: Any = 10,
    seed: int | None = 0,
    **arguments: Any,
) -> Fit:
    """Run R's glmnet on every term that the formula offers, with no hierarchy.

    glmnet gets standardised columns: each number, each dummy of a factor, and the products of these once
    centred. It penalises them one by one, and a factor counts as selected if any of its dummies is.

    The other parameters are those of `hiersel.lasso`.

    Parameters
    ----------
    family
        Any but "ordinal". "multinomial" is glmnet's grouped kind, and "tweedie" needs R's statmod.
    theta
        For "negbin", since glmnet takes θ as known. By default it is estimated at the step that BIC picks on
        a first path.
    groups
        glmnet knows no groups, but its folds keep them whole.
    criterion
        "cv" is `cv.glmnet`'s ``lambda.min`` and "cv1se" its ``lambda.1se``. An information criterion
        runs no folds.
    **arguments
        Passed to `glmnet`, with ``_`` for a dot: ``alpha=0.5``, ``lambda_min_ratio=0.1``. Limits
        such as ``upper_limits=1`` are on the data's scale.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> "x1:x2" in hiersel.r.glmnet("y ~ .^2", data).terms
    True
    """
    options = dict(locals())
    return run(request("glmnet", **options.pop("arguments"), **options))


def hiernet(
    formula: str,
    data: Any,
    *,
    family: Literal["gaussian", "binomial"] = "gaussian",
    hierarchy: Literal["weak", "strong"] = "weak",
    squares: bool = True,
    groups: Any = None,
    missing: Missing = "available",
    criterion: Criterion = "cv",
    lambdas: Sequence[float] | None = None,
    folds: Any = 10,
    seed: int | None = 0,
    **arguments: Any,
) -> Fit:
    """Run R's hierNet, on a formula that crosses all its predictors, such as ``"y ~ .^2"``.

    hierNet has no weights, offsets, forced terms or factors of over two levels. `hiersel.convex` has.

    The other parameters are those of `hiersel.convex`.

    Parameters
    ----------
    hierarchy
        "weak" is hierNet's own default.
    criterion
        "cv" is `hierNet.cv`'s ``lamhat`` and "cv1se" its ``lamhat.1se``. An information criterion runs no
        folds.
    lambdas
        hierNet's `lam` divided by n.
    **arguments
        Passed to `hierNet.path`, with ``_`` for a dot: ``nlam=10``, ``tol=1e-8``.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> "x1:x2" in hiersel.r.hiernet("y ~ .^2", data).terms
    True
    """
    options = dict(locals())
    return run(request("hierNet", **options.pop("arguments"), **options))


def request(package: str, formula: str, data: Any, reserved: tuple[Any, ...] = (), **given: Any) -> Request:
    """What "glmnet" or "hierNet" would be asked. Options that are not hiersel's are the package's own."""
    is_glmnet = package == "glmnet"
    defaults = {
        "hierarchy": "none",
        "force": None,
        "weights": None,
        "counts": None,
        "power": 1.5,
        "ties": "efron",
    }
    defaults |= (glmnet if is_glmnet else hiernet).__kwdefaults__ or {}
    progress = given.pop("progress", None)
    options = {name: given.pop(name, default) for name, default in defaults.items()}
    check_choice("hierarchy", options["hierarchy"], ("none",) if is_glmnet else ("weak", "strong"))
    check_choice("criterion", options["criterion"], VALIDATION_CRITERIA + INFORMATION_CRITERIA)
    arguments = {name.replace("_", "."): value for name, value in given.items()}
    if taken := sorted(arguments.keys() & peers.SET_BY_THE_BRIDGE.keys()):
        raise HierselError(f"hiersel sets {package}'s {taken[0]} itself. {peers.SET_BY_THE_BRIDGE[taken[0]]}")

    sample = read_sample(formula, data, options, reserved)
    peers.check_size(package, len(sample), sample.specification.graph.size)
    notes: tuple[str, ...] = ()
    if sample.specification.graph.n_products and arguments.keys() & peers.LIMITS:
        notes = ("The limit on a main effect holds for its slope at the means of its partners.",)
    if is_glmnet:
        peers.check_for_glmnet(sample, options["theta"])
    else:
        peers.check_for_hiernet(sample)
        if options["family"] == "binomial":
            options["loss"] = "error rate"
            notes = ("hierNet gives its strong logistic fits no intercept.",) * (
                options["hierarchy"] == "strong"
            )
    version = session.require(package)
    solver: Any = partial(peers.glmnet_path, theta=options["theta"]) if is_glmnet else peers.hiernet_path
    return Request(
        sample,
        package,
        f"R's {package} {version}, "
        + ("without hierarchy" if is_glmnet else f"under {options['hierarchy']} hierarchy"),
        partial(solver, lambdas=read_lambdas(options["lambdas"]), arguments=arguments),
        plain_options(options),
        options["criterion"],
        folds=read_folds(sample, options["folds"]),
        seed=None if options["seed"] is None else check_count("seed", options["seed"], 0),
        progress=progress,
        notes=notes,
        runs_folds=True,
    ).repeated()

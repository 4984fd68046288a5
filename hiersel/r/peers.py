"""A problem as the input of glmnet or hierNet, and their output as the steps of a path."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import block_diag

from hiersel.arrays import Floats, Ints
from hiersel.columns.design import Design
from hiersel.data.sample import Sample
from hiersel.errors import HierselError, counted
from hiersel.families import Family
from hiersel.families.classes import contrasts
from hiersel.r import session
from hiersel.search.problem import Problem, Step, Trace, Validation
from hiersel.terms.marginality import Term, in_order

MAX_CELLS = 5 * 10**7
"""Both packages hold every product as a column, and copy that matrix several times."""

SET_BY_THE_BRIDGE = {
    **dict.fromkeys(["x", "y", "offset", "zz"], "Use the formula."),
    **dict.fromkeys(["lambda", "lamlist"], "Use lambdas=."),
    **dict.fromkeys(["nfolds", "foldid"], "Use folds=."),
    **dict.fromkeys(["standardize", "intercept", "relax", "stand.main", "stand.int"], "Leave it out."),
    **{"type.measure": "Leave it out.", "penalty.factor": "Use force=."},
    **{"cox.ties": "Use ties=.", "type.multinomial": "Leave it out."},
    **{"strong": "Use hierarchy=.", "diagonal": "Use squares=."},
}

GLMNET_FAMILIES = ("gaussian", "binomial", "poisson", "gamma", "tweedie", "negbin", "multinomial", "cox")
LIMITS = ("lower.limits", "upper.limits")

Answer = dict[str, Any]


def check_size(package: str, n: int, columns: int) -> None:
    if n * columns > MAX_CELLS:
        ours = "hiersel.lasso with hierarchy='none'" if package == "glmnet" else "hiersel.convex"
        raise HierselError(
            f"{package} would need a matrix of {n:,} rows by {columns:,} columns, "
            f"{n * columns * 8 / 1e9:,.1f} GB, and the limit is {MAX_CELLS * 8 / 1e9:.1f} GB. "
            f"Offer fewer terms, or use {ours}, which never builds it."
        )


def _step(
    problem: Problem, terms: Sequence[Term], coefs: Floats, intercept: float, X: Floats, lam: float, rank: int
) -> Step:
    """The step with these coefficients for the columns `X`. `rank` counts the package's that are not zero."""
    family = problem.family
    intercept -= family.origin
    deviance = family.deviance(eta := family.linear(coefs, X) + intercept)
    return Step.of(
        *(family, terms, coefs, intercept, deviance),
        rank=rank,
        scores=problem.criteria().scores(family.misfit(deviance), frozenset(terms), rank),
        lam=lam,
        dispersion=family.dispersion(deviance, eta, rank),
        refitted=False,
        ancillary=family.ancillary(eta),
    )


def _falling(lambdas: Sequence[float]) -> Floats:
    return np.unique(lambdas)[::-1]


def _traced(steps: list[Step], answer: Answer, folds: Ints | None, lambdas: Sequence[float] | None) -> Trace:
    """The packages work down from the largest λ, and a caller's values keep the caller's order."""
    order = (
        np.arange(len(steps))
        if lambdas is None
        else np.searchsorted(-_falling(lambdas), np.negative(lambdas))
    )
    if order.max(initial=0) >= len(steps):
        raise HierselError(
            f"The package stopped converging after {counted(len(steps), 'value')} of λ. Give lambdas that "
            "start larger and fall in small steps, or leave them out."
        )
    ordered = [steps[i] for i in order]
    if folds is None:
        return Trace(ordered)
    loss, se = (np.nan_to_num(answer[name][order], nan=np.inf) for name in ("loss", "error_of_loss"))
    return Trace(ordered, Validation(loss, se, int(folds.max())))


def _as_users_code_it(design: Design, term: Term) -> tuple[Floats, Floats]:
    """The map from a term's orthonormal columns to its standardised raw ones, and the spreads of those.

    The raw columns are a factor's dummies, a basis as it is, and the products of these once centred.
    """
    if not design.basis(term).rank:
        return np.zeros((0, 0)), np.zeros(0)
    raw = reduce(np.kron, [np.linalg.pinv(design.basis((j,)).whitening) for j in term])
    if len(term) > 1:
        raw = raw @ np.linalg.pinv(design.basis(term).whitening)
    spreads = np.linalg.norm(raw, axis=1)
    varies = spreads > 0
    return raw[varies] / spreads[varies, None], spreads[varies]


def _limits(design: Design, terms: Sequence[Term], arguments: Answer) -> Answer:
    """The limits on the coefficients, from the data's scale to that of the standardised columns."""
    limits = {name: np.ravel(arguments[name]).astype(float) for name in LIMITS if name in arguments}
    spreads = np.concatenate([[], *(_as_users_code_it(design, term)[1] for term in terms if limits)])
    for name, values in limits.items():
        if len(values) not in (1, len(spreads)):
            raise HierselError(
                f"{name} has {len(values)} values. Give one, or one for each of the {len(spreads):,} "
                "columns, with the main effects first."
            )
    return {name: values * spreads for name, values in limits.items()}


def check_for_glmnet(sample: Sample, theta: Any) -> None:
    """Refuse what glmnet has no way to take."""
    if (family := sample.family.name) not in GLMNET_FAMILIES:
        raise HierselError(f"glmnet has no family={family!r}. Use hiersel.lasso with hierarchy='none'.")
    if theta is not None and not (
        family == "negbin" and isinstance(theta, Real) and 0 < float(theta) < np.inf
    ):
        raise HierselError("theta is a positive number, for family='negbin'. Correct it, or leave it out.")


def _glmnet_response(family: Family) -> Answer:
    response = family.response
    y: Any = response.y
    if family.name == "binomial":
        y = np.column_stack([1 - y, y])
    elif family.has_parts:
        y = np.eye(family.predictors + 1)[y.astype(np.intp)]
    elif response.time is not None:
        y = np.column_stack([each for each in (response.entry, response.time, y) if each is not None])
    return {"y": y, "family": family.name, "strata": response.strata, "ties": response.ties}


def glmnet_path(
    problem: Problem,
    lambdas: Sequence[float] | None,
    arguments: Answer,
    theta: float | None = None,
    folds: Ints | None = None,
) -> Trace:
    design, family, response = problem.design, problem.family, problem.family.response
    if family.name == "negbin" and theta is None:
        first = glmnet_path(problem, None, arguments, family.ancillary(np.full(design.n, family.start()))[0])
        theta = min(first.steps, key=lambda step: step.scores["bic"]).ancillary[0]
    terms = in_order(problem.forced.union(problem.graph.terms()))
    if design.columns.has_blocks:
        ranks = design.columns.ranks.tolist()
        check_size("glmnet", design.n, sum(math.prod(ranks[j] for j in term) for term in terms))
    X, starts = design.stack(terms)
    owner = np.repeat(np.arange(len(terms)), np.diff(starts))
    sent, sender, coding = X, owner, None
    if design.columns.has_blocks:
        maps = [_as_users_code_it(design, term)[0] for term in terms]
        coding = block_diag(maps, format="csr")
        sent, sender = coding @ X, np.repeat(np.arange(len(terms)), list(map(len, maps)))
    penalised = np.array([term not in problem.forced for term in terms], dtype=float)[sender]
    if len(sent) < 2 or not penalised.any():
        raise HierselError("glmnet needs two columns or more, and one that is not forced. Offer more terms.")
    stretch = 1 / penalised.mean()  # glmnet rescales the penalty factors to average one

    options = {"penalty.factor": penalised, "weights": response.prior_weights}
    options |= {"offset": response.offset} if response.offset.any() else {}
    options |= {} if lambdas is None else {"lambda": _falling(lambdas) / stretch}
    options |= arguments | _limits(design, terms, arguments)
    given = {"x": sent.T, "parameter": theta or response.power, "folds": folds, "options": options}
    answer = session.call(session.PEERS, "run_glmnet", problem.progress, **given, **_glmnet_response(family))

    # glmnet has a coefficient for every class, and hiersel one for each contrast of the classes.
    to_predictors = contrasts(family.predictors + 1) if family.has_parts else np.eye(1)
    steps, ends = [], answer["starts"].astype(np.intp)
    reached = answer["lambdas"][np.isfinite(answer["lambdas"])] * stretch  # if it reaches none, it says Inf
    for k, lam in enumerate((reached if lambdas is None else _falling(lambdas)[: len(reached)]).tolist()):
        beta, own = np.zeros((len(to_predictors), len(sent))), slice(ends[k], ends[k + 1])
        beta.flat[answer["columns"][own].astype(np.intp)] = answer["values"][own]
        chosen = np.unique(sender[(is_in := beta.any(axis=0)) | (penalised == 0)])
        rows, coefs = np.isin(owner, chosen), (beta if coding is None else beta @ coding).T @ to_predictors
        intercept = float(answer["intercepts"][k]) if family.has_intercept else 0.0
        kept, rank = [terms[i] for i in chosen], int(is_in.sum()) * family.predictors
        steps.append(_step(problem, kept, coefs[rows].ravel(), intercept, X[rows], lam, rank))
    found = _traced(steps, answer, folds, lambdas)
    return found if theta is None else replace(found, notes=(f"glmnet took theta to be {theta:.5g}.",))


def check_for_hiernet(sample: Sample) -> None:
    """Refuse what hierNet has no way to take."""
    graph, response, family = sample.specification.graph, sample.response, sample.family.name
    lacks = {
        f"family={family!r}": family not in ("gaussian", "binomial"),
        "weights": np.ptp(response.weights) > 0,
        "offsets": bool(sample.offsets),
        "forced terms": bool(sample.specification.forced),
        "binomial counts": family == "binomial" and (response.trials is not None or np.any(response.y % 1)),
    }
    for feature, is_needed in lacks.items():
        if is_needed:
            raise HierselError(
                f"hierNet takes no {feature}. Use hiersel.convex, which solves the same problem."
            )
    if graph.order != 2 or not graph.is_complete:
        raise HierselError(
            "hierNet takes every pair of its predictors, and no higher term. Write y ~ (a + b + c)^2."
        )


def hiernet_path(
    problem: Problem, lambdas: Sequence[float] | None, arguments: Answer, folds: Ints | None = None
) -> Trace:
    design, graph = problem.design, problem.graph
    variables = np.flatnonzero(graph.mains)
    if np.any(design.columns.ranks > 1):
        raise HierselError(
            "hierNet has no factors of over two levels, and no splines. Drop them, or use hiersel.convex."
        )
    factors = [j for j in variables.tolist() if j in design.columns.codes]
    design.stack(list(itertools.combinations(factors, 2)))  # to learn which are skipped
    if (
        len(variables) < 2
        or graph.counts[2] - graph.squares.sum() < math.comb(len(variables), 2)
        or design.skipped
    ):
        raise HierselError(
            "hierNet needs two predictors or more, and cannot skip a product with a rare level. Merge rare "
            "levels, or use hiersel.convex."
        )
    Z = design.columns.read(design.columns.starts[variables])
    has_square = np.array([len(np.unique(z)) > 2 for z in Z])
    if graph.squares.any() and np.any(has_square != graph.squares[variables]):
        raise HierselError(
            "hierNet takes the squares of all its predictors, or of none. Use squares=True or False."
        )

    options = {"strong": problem.hierarchy == "strong", "diagonal": graph.squares.any()}
    options |= {} if lambdas is None else {"lamlist": _falling(lambdas) * design.n}
    y, family = problem.family.response.y, problem.family.name
    answer = session.call(
        session.PEERS,
        "run_hiernet",
        problem.progress,
        x=Z.T,
        y=y,
        family=family,
        folds=folds,
        options=options | arguments,
    )
    if lambdas is not None:
        answer["lams"] = options["lamlist"]
    return _traced(hiernet_steps(problem, answer), answer, folds, lambdas)


def hiernet_steps(problem: Problem, answer: Answer) -> list[Step]:
    """From `main` (p, steps) and `product` (p, p, steps) on hierNet's scale, at its `lams`.

    hierNet divides by the sample standard deviation, with n − 1, and centres products without scaling them.
    """
    design, graph, y = problem.design, problem.graph, problem.family.response.y
    variables = np.flatnonzero(graph.mains)
    Z, shrink = design.columns.read(design.columns.starts[variables]), math.sqrt(1 - 1 / design.n)
    # The square of a two-valued z is 1 + mean(z³)·z, so what hierNet gives it belongs to the main effect.
    folded = np.where(graph.squares[variables], 0, (Z**3).mean(axis=1))
    dust = 1e-7 * y.std()  # hierNet's ridge of 1e-8 leaves traces at the largest λ
    steps = []
    for k, lam in enumerate(answer["lams"].tolist()):
        theta = answer["product"][:, :, k] * shrink**2
        main = answer["main"][:, k] * shrink + folded * theta.diagonal()
        theta = np.triu(theta + theta.T, 1) / 2 + np.diag(theta.diagonal() * graph.squares[variables])
        values: dict[Term, float] = {(int(variables[j]),): main[j] for j in np.flatnonzero(abs(main) > dust)}
        values |= {tuple(variables[pair].tolist()): theta[*pair] for pair in np.argwhere(abs(theta) > dust)}
        terms = in_order(values)
        X = design.stack(terms).values
        terms = tuple(term for term in terms if design.basis(term).rank)
        coefs = [values[t] / design.basis(t).whitening.item() if len(t) > 1 else values[t] for t in terms]
        intercept = problem.family.origin if problem.family.is_quadratic else float(answer["intercepts"][k])
        steps.append(_step(problem, terms, np.array(coefs), intercept, X, lam / design.n, len(coefs)))
    return steps

"""One shrunken fit from end to end: a request to a path of one step."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from hiersel.arrays import Floats, Ints, starts_of, sum_by_block
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import counted, listing, rows_named
from hiersel.families import Family
from hiersel.model.formulas import response_code
from hiersel.model.path import Metadata, Training
from hiersel.parallel.tasks import Progress
from hiersel.pipeline.tracing import Request, trace
from hiersel.prediction.budget import Choice, choose, has_three_values
from hiersel.prediction.encoding import encode, learn_curve, tally
from hiersel.prediction.estimation import Estimate, estimate, prior_scale
from hiersel.prediction.model import KINDS, ShrunkenCoding, ShrunkenPath, Standard, kind_of
from hiersel.prediction.policy import SHRINKAGE, Shrinkage
from hiersel.prediction.prior import Block, Prior
from hiersel.prediction.ridge import Matrix
from hiersel.search.criteria import INFORMATION_CRITERIA
from hiersel.search.problem import Step
from hiersel.terms.marginality import Curve, Term, TermSet, in_order, nominal


def fit_path(request: Request, policy: Shrinkage = SHRINKAGE) -> ShrunkenPath:
    """Encode, choose the terms that there is room for, and estimate. The request's own search finds leads."""
    sample, options = request.sample, request.options
    coding, standard = encode(sample, policy)
    offered = coding.variables if options["curves"] and options["squares"] else sample.specification.curved
    curved = {
        j
        for j in (coding.variables.keys() & offered) - sample.specification.uncurved
        if coding.variables[j].is_number and has_three_values(coding, standard, j)
    }
    is_wide = sample.specification.graph.size > policy.wide_share * sample.family.rows
    leads = _leads(request) if is_wide else TermSet()
    if (choice := choose(sample, coding, standard, curved, leads, policy)).left_out and not is_wide:
        choice = choose(sample, coding, standard, curved, leads := _leads(request), policy)
    coding, levels = _with_curves(sample, coding, standard, choice, policy)
    terms = in_order([*((j,) for j in coding.variables), *levels, *choice.products])
    widths = [sum(coding.widths(term)) for term in terms]

    def prior_for(family: Family, leads: TermSet) -> Prior:
        blocks = [each for term in terms for each in _blocks(sample, coding, term, levels, leads, policy)]
        return Prior(blocks, prior_scale(family), policy)

    fits, origins = [], []
    with Progress(request.progress, "shrink", "round") as bar:
        for each in (*sample.imputations, sample):  # coded alike, so that their coefficients can be averaged
            own = standard if each is sample else coding.standard((), each.table, lenient=True)
            order = np.argsort(each.units, kind="stable") if each.family.groups else slice(None)
            rows = each if isinstance(order, slice) else each.take(order)
            matrix = _matrix(coding, terms, {j: z[:, order] for j, z in own.items()}, rows)
            fit = partial(estimate, rows.family, matrix, policy=policy, advance=bar.advance)
            fits.append(fit(prior_for(rows.family, leads)))
            if is_wide and (charge := _charge(sample, leads)):
                plain = prior_for(rows.family, TermSet())
                if fit(plain, rounds=policy.trial_rounds).misfit < fits[-1].misfit + charge:
                    fits[-1] = fit(plain)
            origins.append(rows.family.origin)
    found = fits[-1]
    if len(fits) > 1:
        coefs = np.mean([each.coefs for each in fits], axis=0)
        intercept = float(np.mean([each.intercept for each in fits]) + np.mean(origins) - origins[-1])
        found = found._replace(coefs=coefs, intercept=intercept, eta=matrix.times(coefs) + intercept)
    family, rank = rows.family, round(found.dfs.sum())
    spreads, shares = _parts(matrix, found.coefs, terms, widths, family.weights / family.total)
    step = Step.of(
        family,
        terms,
        found.coefs.T.ravel(),
        found.intercept,
        deviance := family.deviance(found.eta),
        ancillary=family.ancillary(found.eta),
        rank=rank,
        scores=dict.fromkeys(INFORMATION_CRITERIA, np.inf),
        dispersion=family.dispersion(deviance, found.eta, rank),
        refitted=False,
        converged=found.converged,
        correlation=found.correlation,
    )
    return ShrunkenPath(
        (step,),
        coding,
        sample.specification.graph,
        _metadata(request, tuple(_notes(sample, coding, choice, found))),
        training=Training(sample, standard),
        spreads=spreads,
        dfs=sum_by_block(found.dfs, starts_of(widths)),
        shares=shares,
    )


def _leads(request: Request) -> TermSet:
    """The terms that a forward search selects, with any gaps filled. To predict, they need not be real."""
    sample = replace(request.sample, imputations=(), is_resample=True)
    path = trace(replace(request, sample=sample, weighs_evidence=False))
    return frozenset(map(nominal, path.steps[path.best("ebic")].terms))


def _charge(sample: Sample, leads: TermSet) -> float:
    """Twice the log of the ways to choose the leads, which their own prior must gain to be worth having."""
    orders = Counter(map(len, leads - set(map(nominal, sample.specification.forced))))
    offered = sample.specification.graph.counts
    return 2 * sum(math.log(math.comb(offered[order] + k, k)) for order, k in orders.items())


def _with_curves(
    sample: Sample, coding: ShrunkenCoding, standard: Standard, choice: Choice, policy: Shrinkage
) -> tuple[ShrunkenCoding, dict[Term, Ints]]:
    """The coding with its curves and bends, and the fineness of each curve's columns."""
    bases, knots, bends, levels = dict(coding.bases), {}, {}, {}
    for j in choice.curves:
        values = tally(sample, standard, j)
        curve: Term = Curve(j, own := min(policy.finest_curve, 2 ** (len(values[0]) - 2).bit_length()))
        at, basis, finenesses, bend = learn_curve(*values, own, policy)
        if basis.rank:
            bases[curve], levels[curve], bends[j] = basis, finenesses, bend
            knots[curve] = at / bases[j,].whitening.item() + bases[j,].centre
    bent = frozenset(term for term in choice.bent if not bends.keys().isdisjoint(term))
    return replace(coding, bases=bases, knots=knots, bends=bends, bent=bent), levels


def _blocks(
    sample: Sample,
    coding: ShrunkenCoding,
    term: Term,
    levels: Mapping[Term, Ints],
    leads: TermSet,
    policy: Shrinkage,
) -> Iterator[Block]:
    """A term's columns by their priors. The leads of a kind are a kind of their own."""
    is_forced, is_lead = nominal(term) in sample.specification.forced, nominal(term) in leads
    role = kind_of(term)
    effects = [(name, j) for j in set(term) for name in ("all", role)] + [term] * (len(set(term)) > 1)
    if isinstance(term, Curve):
        for level, width in Counter(levels[term].tolist()).items():
            expected = policy.other_variance * 2 / level
            yield Block(width, (level, is_lead), expected, effects, is_forced and level <= 4)
        return
    first, *others = coding.widths(term)
    expected = policy.linear_variance if len(term) == 1 or is_lead else policy.other_variance
    yield Block(first, (role, len(term), is_lead), expected, effects, is_forced)
    for width in others:
        yield Block(width, ("gaps or bends", role), policy.other_variance, effects)


def _matrix(coding: ShrunkenCoding, terms: Sequence[Term], standard: Standard, sample: Sample) -> Matrix:
    starts = starts_of([sum(coding.widths(term)) for term in terms]).tolist()

    def make(rows: slice) -> Floats:
        X = np.empty((starts[-1], rows.stop - rows.start))
        for start, block in zip(starts, coding.blocks(terms, standard, rows)):
            X[start : start + len(block)] = block
        return X

    return Matrix(make, starts[-1], len(sample), sample.units if sample.family.groups else None)


def _parts(
    matrix: Matrix, coefs: Floats, terms: Sequence[Term], widths: Sequence[int], share: Floats
) -> tuple[Floats, Floats]:
    """The standard deviation of each term's part of the link, and each kind's share of the variance."""
    coefs, count = np.atleast_2d(coefs), len(terms)
    kinds = np.equal.outer(KINDS, np.array([kind_of(term) for term in terms], dtype=str)) * 1.0
    sums = [
        sparse.csr_array((own, np.arange(matrix.d), starts_of(widths)), (count, matrix.d)) for own in coefs
    ]
    moments = np.zeros((2, len(coefs), count + len(KINDS)))
    for rows, X in matrix.runs():
        for k, each in enumerate(sums):
            parts = np.vstack([parts := each @ X, kinds @ parts])
            moments[:, k] += parts @ share[rows], (parts * parts) @ share[rows]
    variances = np.maximum(moments[1] - moments[0] ** 2, 0).sum(axis=0)
    return np.sqrt(variances[:count]), variances[count:] / (variances[count:].sum() or 1)


def _metadata(request: Request, notes: tuple[str, ...]) -> Metadata:
    sample, family, specification = request.sample, request.sample.family, request.sample.specification
    assert specification.response is not None
    graph, classes, response = specification.graph, sample.response.classes, Variable(specification.response)
    nothing = Matrix(lambda rows: np.zeros((0, rows.stop - rows.start)), 0, len(sample))
    null = family.deviance(estimate(family, nothing, Prior([], 1.0, SHRINKAGE), SHRINKAGE).eta)
    squares = int(graph.squares.sum())
    return Metadata(
        formula=specification.formula,
        method=request.method,
        title=request.title,
        family=family.name,
        hierarchy=specification.hierarchy,
        response=response.label,
        response_code=response_code(response.source, classes, type(family)),
        classes=classes,
        nobs=int(family.rows),
        n=family.n,
        null_deviance=family.as_given(null),
        offered=(graph.counts[1], graph.n_products - squares, squares),
        forced=in_order(specification.forced),
        rejected=(),
        aliases={},
        options=dict(request.options)
        | ({"imputations": len(others) + 1} if (others := sample.imputations) else {}),
        notes=notes,
        groups=family.groups.count if family.groups else None,
    )


def _notes(sample: Sample, coding: ShrunkenCoding, choice: Choice, found: Estimate) -> Iterator[str]:
    labels = sample.specification.labels
    yield from (*sample.dropped, *sample.specification.notes)
    if sample.imputations:
        yield f"The model is the mean of those for {len(sample.imputations) + 1} imputations."
    if constant := [label for j, label in enumerate(labels) if j not in coding.variables]:
        yield f"Left out as constant: {listing(constant)}."
    if gappy := [labels[j] for j in sorted(coding.flagged)]:
        yield f"Gaps are filled, and have an effect of their own, in {listing(gappy)}."
    if choice.left_out:
        yield (
            f"There was no room for {counted(choice.left_out, 'term')} among the curves and products. "
            "Those kept are the ones that a forward search selects, and those of the strongest variables."
        )
    if len(wild := sample.table.index[found.wild]):
        yield f"Given less weight, for a wild residual: {rows_named(wild)}."
    if not found.converged:
        yield "The fit did not converge, so it may predict less well than it could."

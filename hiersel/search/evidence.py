"""The test of evidence: does a term hold beside a flexible additive model, and under uneven noise?

A product of correlated predictors is close to a curve in each, so it fits any curve that the model lacks.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from hiersel.arrays import Floats, pieces
from hiersel.families.base import leverage
from hiersel.families.groups import Groups
from hiersel.search.clusters import cluster_ratios
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate, refit
from hiersel.search.shapes import Shapes
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import Term, TermSet, in_order, is_interaction, parents


class Evidence(NamedTuple):
    """A term's χ² `statistic` on `df` columns, from the `sweep` that lacks it.

    `inflation` is its robust variance over its classical one, where that counts, and else 1.
    `is_curved` says whether the data show curves at all.
    """

    statistic: float
    df: int
    error_df: float
    sweep: Sweep
    inflation: float
    is_between_groups: bool
    is_curved: bool = True

    @property
    def p_value(self) -> float:
        statistic = self.statistic / self.inflation
        if not self.df:
            return 1.0
        if self.error_df == np.inf:
            return float(chdtrc(self.df, statistic))
        return float(fdtrc(self.df, self.error_df, statistic / self.df))

    def holds(self, problem: Problem) -> bool:
        """A criterion that asks less of a term than the policy does sets the level itself."""
        policy = problem.policy
        level = policy.level if self.is_curved or self.inflation > policy.uneven else policy.plain_level
        if self.is_between_groups:  # the groups' few degrees of freedom are in the inflation
            level = policy.group_level
        if problem.criterion != "ebic":
            level = max(level, chdtrc(1, problem.criteria().per_column(problem.criterion)))
        return self.p_value < level


def leaves(model: TermSet) -> list[Term]:
    """The terms without a child in the model. The others are there by marginality."""
    return sorted(model.difference(parent for term in model for parent in parents(term)))


def failures(shapes: Shapes) -> list[Term]:
    """The terms of an estimate that do not hold. Of products that share their evidence, the weakest goes."""
    estimate, problem = shapes.estimate, shapes.problem
    if estimate.is_exact or estimate.runaway is not None:
        return []
    terms = [term for term in leaves(estimate.model) if term not in problem.forced]
    failed = []
    if suspects := [term for term in terms if is_interaction(term)]:
        sweep, ratios = with_background(shapes, suspects)
        suspects = _unsure(sweep, shapes, suspects, ratios)
        while suspects:
            tests = {term: weigh(sweep, term, shapes, ratios) for term in suspects}
            suspects = [term for term in suspects if not tests[term].holds(problem)]
            if suspects:
                suspects.remove(weakest := max(suspects, key=lambda term: tests[term].p_value))
                failed.append(weakest)
                _grow(sweep.toggle(weakest), shapes)
    if failed:
        return failed
    return unsteady(estimate, [term for term in terms if not is_interaction(term)])


def unsteady(estimate: Estimate, terms: Sequence[Term]) -> list[Term]:
    """Those of some terms that fail for uneven noise, even without the background."""
    noisy = {
        term: ratio
        for term, ratio in inflations(estimate, terms).items()
        if ratio > estimate.problem.policy.uneven or estimate.problem.is_between_groups(term)
    }
    return [term for term in noisy if not weigh_alone(estimate, term, noisy[term]).holds(estimate.problem)]


def _unsure(sweep: Sweep, shapes: Shapes, products: list[Term], ratios: dict[Term, float]) -> list[Term]:
    """Less the products that hold by a wide margin even beside every shape at once, which is quick to see."""
    finest = {term for own in shapes.of.values() for term in (*own[:2], own[-1])} - sweep.model
    if sweep.rank + sum(len(sweep.places[term]) for term in finest) > shapes.problem.room * 2 / 3:
        return products
    full = sweep.copy().toggle(*in_order(finest))
    rises, ranks = full.losses(full.subsets([[term] for term in products]))
    family, level = shapes.problem.family, shapes.problem.policy.level
    noise = (
        family.dispersion(full.deviance, None, full.rank) if family.is_quadratic else family.overdispersion
    )
    bars = 2 * chdtri(np.maximum(ranks, 1), level) * noise
    return [term for term, rise, bar in zip(products, rises, bars) if rise < bar * ratios.get(term, 1)]


def weigh_in(estimate: Estimate, term: Term) -> Evidence:
    """The test of one term of an estimate, as `failures` makes it."""
    if not is_interaction(term):
        return weigh_alone(estimate, term, inflations(estimate, [term]).get(term, 1))
    sweep, ratios = with_background(shapes := Shapes(estimate), [term])
    return weigh(sweep, term, shapes, ratios)


def weigh_alone(estimate: Estimate, term: Term, inflation: float = 1) -> Evidence:
    """Test a term beside just the rest of the model."""
    return _test(Sweep(estimate).toggle(term), term, inflation)


def with_background(shapes: Shapes, products: Sequence[Term]) -> tuple[Sweep, dict[Term, float]]:
    """The model with every shape that lowers its AIC, and the products' inflations there."""
    sweep = _grow(shapes.sweep.copy(), shapes)
    if not shapes.problem.has_uneven_noise:
        return sweep, {}
    return sweep, inflations(refit(shapes.problem, sweep.model, shapes.estimate), products)


def weigh(sweep: Sweep, term: Term, shapes: Shapes, ratios: dict[Term, float]) -> Evidence:
    """Test a product after the shapes have had their chance to take its place."""
    test = _test(_grow(sweep.copy().toggle(term), shapes), term, ratios.get(term, 1))
    (rise,), _ = shapes.sweep.losses(shapes.sweep.subsets([[term]]))
    # Each product that the model has makes another more likely than the curves that could stand in for it.
    products = sum(map(is_interaction, shapes.estimate.model))
    is_mimicked = products * test.statistic < shapes.problem.policy.retained * rise / shapes.estimate.noise
    return test._replace(is_curved=is_mimicked or shapes.is_curved)


def _grow(sweep: Sweep, shapes: Shapes) -> Sweep:
    """Add the shape that lowers AIC most, while any does, up to a third as many columns as rows."""
    options = [list(dict.fromkeys([own[0], term])) for own in shapes.of.values() for term in own]
    room = shapes.problem.room / 3
    while options := [
        rest for each in options if (rest := [term for term in each if term not in sweep.model])
    ]:
        falls, ranks = sweep.gains(options)
        gains = np.where(sweep.rank + ranks <= room, -sweep.misfit_change(-falls) - 2 * ranks, -np.inf)
        if not gains.max() > 1e-7:
            break
        sweep.toggle(*options[int(gains.round(7).argmax())])
        options = [each for each, gain in zip(options, gains.tolist()) if gain > -6]
    return sweep


def _test(sweep: Sweep, term: Term, inflation: float) -> Evidence:
    """The test of adding a term."""
    estimate, family = sweep.estimate, sweep.estimate.problem.family
    (fall,), (df,) = sweep.gains([[term]])
    dispersion, error_df = estimate.noise, np.inf
    if family.is_quadratic:
        error_df = max(family.n - sweep.rank - df - 1, 1)
        dispersion = family.dispersion(sweep.deviance - fall, None, sweep.rank + df)
    is_between = estimate.problem.is_between_groups(term)
    return Evidence(float(fall / dispersion), int(df), error_df, sweep, inflation, is_between)


def inflations(estimate: Estimate, terms: Sequence[Term]) -> dict[Term, float]:
    """The terms whose robust variance is above the classical one, each with that ratio.

    A term that is not a product is spared unless the ratio is well above one.
    """
    problem = estimate.problem
    if not terms or not problem.has_uneven_noise or estimate.is_exact:
        return {}
    if problem.family.groups:
        ratios = _group_ratios(estimate, problem.family.groups, terms)
    else:
        ratios = _row_ratios(estimate, [_whitened(estimate, term) for term in terms])
    return {
        term: ratio
        for term, ratio in zip(terms, ratios)
        if ratio
        > (1 + 1e-9 if is_interaction(term) or problem.is_between_groups(term) else problem.policy.uneven)
    }


def _group_ratios(estimate: Estimate, groups: Groups, terms: Sequence[Term]) -> list[float]:
    """A product with a variable of the groups also has the ratio of the slope that it would explain.

    If that slope varies between the groups, more of them show it there than in the product.
    """
    slopes = {}
    for term in filter(is_interaction, terms):
        slope = tuple(j for j in term if not estimate.problem.is_between_groups((j,)))
        slopes[term] = slope if slope in estimate.model else term
    parts = {term: _whitened(estimate, term)[:2] for term in (*terms, *slopes.values())}
    ratios = dict(zip(parts, cluster_ratios(estimate, groups, parts)))
    return [max(ratios[term], ratios[slopes.get(term, term)]) for term in terms]


def _row_ratios(estimate: Estimate, whitened: Sequence["_Whitened"]) -> list[float]:
    variances, ratios = [np.zeros((len(own.z), len(own.z))) for own in whitened], []
    for parts in influences(estimate, whitened):
        for variance, part in zip(variances, parts):
            variance += part @ part.T
    for variance, (_, z, _) in zip(variances, whitened):
        # One wild level of a factor must not count against its others, and no direction gains by chance.
        values, vectors = np.linalg.eigh(variance)
        ratios.append(float(z @ z / max((z @ vectors) ** 2 @ (1 / np.maximum(values, 1)), 1e-300)))
    return ratios


class _Whitened(NamedTuple):
    """A term's directions among the whitened coefficients, as rows, and its estimate along each in errors."""

    directions: Floats
    z: Floats
    is_product: bool


def _whitened(estimate: Estimate, term: Term) -> _Whitened:
    """A product's cells are often too small to show their noise, so it has only its estimate's direction."""
    own = estimate.columns_of[term]
    directions, lengths, turn = np.linalg.svd(estimate.root[:, own], full_matrices=False)
    kept = lengths > 1e-9 * lengths.max(initial=0)
    directions, z = (
        directions.T[kept],
        (turn @ estimate.coefs[own])[kept] / (lengths[kept] * estimate.noise**0.5),
    )
    if is_interaction(term) and (size := np.linalg.norm(z)):
        return _Whitened(z[None] @ directions / size, np.array([size]), True)
    return _Whitened(directions, z, False)


def row_shares(estimate: Estimate, term: Term) -> Floats:
    """Each row's share of the robust variance of a term's estimate."""
    own = _whitened(estimate, term)
    squares = np.hstack([own.z @ part for (part,) in influences(estimate, [own])]) ** 2
    return squares / squares.sum()


def influences(estimate: Estimate, terms: Sequence[_Whitened]) -> Iterator[list[Floats]]:
    """By how many standard errors each row moves some terms, some rows at a time.

    Residuals are HC3's, less the leverage that all rows have alike. A product in least squares gets HC2's,
    since it also faces the background, whose curves give the far rows much leverage. A row that is fitted
    exactly has no residual, so unless the family knows its variance, all that it adds counts as noise.
    """
    family, values = estimate.problem.family, estimate.problem.store.values
    g, h = family.slopes(estimate.eta)
    is_known = family.overdispersion == family.least_dispersion
    g = g / np.sqrt(family.repeats * estimate.noise)
    centre = (values @ h)[estimate.slots] / (total := h.sum())
    for rows in pieces(len(h), len(centre), 2**16):
        whitened = estimate.root @ (values[estimate.slots, rows] - centre[:, None])
        spare = 1 - leverage(whitened, h[rows] / family.repeats[rows], total)
        hc2, parts = g[rows] / np.sqrt(np.maximum(spare, 1e-8)), []
        hc3 = hc2 * np.sqrt(max(1 - (estimate.rank + 1) / family.rows, 0) / np.maximum(spare, 1e-8))
        for directions, z, is_product in terms:
            loads = directions @ whitened
            exact = np.sqrt(h[rows]) if is_known else h[rows] / family.repeats[rows] ** 0.5 * (z @ loads)
            parts.append(
                loads * np.where(spare > 1e-8, hc2 if is_product and family.is_quadratic else hc3, exact)
            )
        yield parts

"""What adding or dropping terms would do to a fit, without refitting: the sweep operator.

The figures come from the second-order expansion of the deviance, so for least squares they are exact.
"""

import copy
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dgemm

from hiersel.arrays import Floats, Ints, ranges_of
from hiersel.search.algebra import Subsets, inverse_root, unit_scale
from hiersel.search.refit import Estimate
from hiersel.search.store import Store
from hiersel.terms.marginality import Term

HUGE = 1e9
"""The variance of a coefficient along an aliased direction, where a standardised one's is about 1."""


_ONE = np.ones((1, 1))


class Sweep:
    """The terms of an estimate and some `others`. Those in `model` are swept in.

    On their columns `matrix` is minus the covariance, and `vector` has the coefficients. On the rest they are
    the information and the slopes, given the model. The information is scaled to a mean of one for each row.
    """

    def __init__(self, estimate: Estimate, others: Sequence[Term] = (), store: Store | None = None) -> None:
        """Columns that will be needed again go in a `store`."""
        self.estimate, self.model = estimate, estimate.model
        self.deviance, self.rank = estimate.deviance, estimate.rank
        others, d = [term for term in others if term not in self.model], len(estimate.coefs)
        starts, self.total, root, shared, information, slope = _expand(estimate, others, store)
        self.places = estimate.columns_of | dict(zip(others, ranges_of(starts + d)))
        self.scale = np.append(np.ones(d), unit_scale(information.diagonal()))
        self.matrix = matrix = np.empty((d + len(slope), d + len(slope)))
        matrix[:d, :d], matrix[d:, d:] = -root.T @ root, information - shared.T @ shared
        matrix[:d, d:] = root.T @ shared
        matrix[d:, :d] = matrix[:d, d:].T
        self.vector = np.append(estimate.coefs, slope / self.total)
        # An aliased column that has been dropped is left with about 1 / HUGE of information.
        self.width, self.least = d, (1 if self.rank == d else 1000) / HUGE
        if self.rank < d:
            spanned = estimate.whitening / np.linalg.norm(estimate.whitening, axis=1)[:, None]
            spanned = estimate.problem.family.lifted(spanned)
            matrix[:d, :d] -= HUGE * (np.eye(d) - spanned.T @ spanned)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.matrix, twin.vector = self.matrix.copy(), self.vector.copy()
        return twin

    def subsets(self, sets: Sequence[Collection[Term]]) -> Subsets:
        """The columns of each set of terms. A set with a term that has no columns has none at all."""
        places = self.places
        return Subsets(
            [[i for t in each for i in places[t]] if all(map(places.get, each)) else [] for each in sets]
        )

    def gains(self, additions: Sequence[Collection[Term]]) -> tuple[Floats, Ints]:
        """The fall in deviance (the score statistic) and the rise in rank from adding each set of terms."""
        falls, ranks = self.subsets(additions).explained(self.matrix, self.vector, self.scale, self.least)
        return falls * self.total, ranks

    def losses(self, removals: Subsets) -> tuple[Floats, Ints]:
        """The rise in deviance (the Wald statistic) and the fall in rank from dropping each set of terms."""
        if self.rank == self.width:
            rises, ranks = removals.solved(self.matrix, self.vector)
            return -rises * self.total, ranks
        rises, ranks = removals.explained(
            -self.matrix, self.vector, np.ones(len(self.vector)), most=self._most_variance
        )
        return rises * self.total, ranks

    @property
    def _most_variance(self) -> float:
        return HUGE / 1000 if self.rank < self.width else np.inf

    def toggle(self, *terms: Term) -> Self:
        """Add each term, or drop it if it is in the model."""
        matrix, vector = self.matrix, self.vector
        for term in terms:
            at, sign = slice(self.places[term].start, self.places[term].stop), -1 if term in self.model else 1
            pivot = sign * matrix[at, at]
            values, vectors = (pivot[0], _ONE) if len(pivot) == 1 else np.linalg.eigh(pivot)
            root = vectors / np.sqrt(
                np.maximum(np.abs(values), 1 / HUGE)
            )  # rounding may turn a zero negative
            rows, parts = root.T @ matrix[at], vector[at] @ root
            self.deviance -= sign * self.total * float(parts @ parts)
            vector -= sign * parts @ rows
            dgemm(-sign, rows.T, rows.T, 1.0, matrix.T, trans_b=True, overwrite_c=True)
            matrix[at], vector[at] = (rows := root @ rows), root @ parts
            matrix[:, at], matrix[at, at] = rows.T, -sign * root @ root.T
            self.rank += sign * int(
                np.count_nonzero(values > self.least if sign > 0 else values < self._most_variance)
            )
            self.model, self.width = self.model ^ {term}, self.width + sign * len(pivot)
            self.least = 1000 / HUGE if self.rank < self.width else self.least
        return self

    def misfit_change(self, change: Floats) -> Floats:
        """What changes in the deviance would do to the misfit."""
        return self.estimate.problem.family.misfit_change(self.deviance, change)


class _Expansion(NamedTuple):
    """Where some terms' columns start; the total curvature; a root of the model's covariance; and the terms'
    products with the model's whitened columns, their information and their slopes."""

    starts: Ints
    total: float
    root: Floats
    shared: Floats
    information: Floats
    slope: Floats


def _expand(estimate: Estimate, terms: list[Term], store: Store | None) -> _Expansion:
    problem, family, whitening = estimate.problem, estimate.problem.family, estimate.whitening
    if not terms:
        root, none = estimate.root * family.total**0.5, np.zeros((0, 0))
        return _Expansion(np.zeros(1, np.intp), family.total, root, root[:, :0], none, np.zeros(0))
    if store is not None:
        store.add([*estimate.terms, *terms])
        slots, starts = store.slots(terms)
    if family.is_quadratic:  # the information is then the Gram matrix, whose root is at hand
        if store is None:
            values, starts = problem.design.stack(terms)
            cross, gram = problem.store.products(values)
            cross = cross.T[estimate.slots]
            return _Expansion(
                starts, family.total, whitening, whitening @ cross, gram, values @ estimate.gradient
            )
        gram, slope = store.gram.take(slots, axis=1), (store.values @ estimate.gradient)[slots]
        return _Expansion(
            starts,
            family.total,
            whitening,
            whitening @ gram[store.slots(estimate.terms)[0]],
            gram[slots],
            slope,
        )
    values, starts = problem.design.stack(terms) if store is None else (store.values[slots], starts)
    local = family.quadratic(np.concatenate([estimate.whitened(), values]), estimate.eta)
    information, d = local.information / (total := float(local.h.sum())), estimate.rank
    root = inverse_root(information[:d, :d])
    slopes = local.slope[d:] if estimate.tamed is None else values @ estimate.tamed
    return _Expansion(
        starts * family.predictors,
        total,
        root @ family.lifted(whitening),
        root @ information[:d, d:],
        information[d:, d:],
        slopes,
    )

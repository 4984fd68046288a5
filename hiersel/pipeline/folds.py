"""The split of the rows into folds."""

import numpy as np

from hiersel.arrays import Ints
from hiersel.data.sample import Sample
from hiersel.errors import HierselError


def dealing_order(sample: Sample, rng: np.random.Generator) -> Ints:
    """The units, shuffled and then sorted by stratum. Groups with several strata make one of their own.

    Sorting those by their exact share of events would pair them off, and tie the parts to each other.
    """
    units, strata = sample.units, sample.family.strata()
    kinds = np.zeros(units.max() + 1, dtype=np.intp)
    kinds[units] = strata
    kinds[units[kinds[units] != strata]] = -1
    shuffled = rng.permutation(len(kinds))
    return shuffled[np.argsort(kinds[shuffled], kind="stable")]


def held_out_rows(sample: Sample, folds: int | Ints, seed: int | None) -> list[Ints]:
    """The rows of each fold. A count of folds deals out the rows, or whole groups, stratum by stratum."""
    if isinstance(folds, int):
        folds = (dealing_order(sample, np.random.default_rng(seed)).argsort() % folds)[sample.units]
    parts: list[Ints] = [np.flatnonzero(folds == k) for k in np.unique(folds)]
    if not all(sample.family.can_fit(other_rows(sample, held)) for held in parts):
        raise HierselError(
            "Without one of the folds there are too few rows, events or classes to fit a model. "
            "Use other folds, or an information criterion such as criterion='ebic'."
        )
    return parts


def fold_numbers(sample: Sample, folds: int | Ints, seed: int | None) -> Ints:
    """Each row's fold, from 1."""
    numbers = np.empty(len(sample), dtype=np.intp)
    for k, held in enumerate(held_out_rows(sample, folds, seed), start=1):
        numbers[held] = k
    return numbers


def other_rows(sample: Sample, held: Ints) -> Ints:
    return np.delete(np.arange(len(sample)), held)

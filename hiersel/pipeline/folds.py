"""The split of the rows into folds."""

import numpy as np

from hiersel.arrays import Ints
from hiersel.data.sample import Sample
from hiersel.errors import HierselError


def held_out_rows(sample: Sample, folds: int | Ints, seed: int | None) -> list[Ints]:
    """The rows of each fold. A count of folds deals the shuffled rows out, stratum by stratum."""
    parts: list[Ints]
    if isinstance(folds, int):
        shuffled = np.random.default_rng(seed).permutation(len(sample))
        dealt = shuffled[np.argsort(sample.family.strata()[shuffled], kind="stable")]
        parts = [np.sort(dealt[k::folds]) for k in range(min(folds, len(sample)))]
    else:
        parts = [np.flatnonzero(folds == k) for k in np.unique(folds)]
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

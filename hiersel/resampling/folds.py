"""The split of the rows into folds."""

import numpy as np

from hiersel.arrays import Ints
from hiersel.errors import HierselError
from hiersel.formula.sample import MIN_ROWS, Sample


def strata(sample: Sample) -> Ints:
    """What a split must spread evenly: the classes, the events, or the counts above zero."""
    y = sample.outcome.y
    if sample.family == "gaussian":
        return np.zeros(len(y), dtype=np.intp)
    return (y > 0).astype(np.intp) + ((y >= 1) if sample.family == "binomial" else 0)


def is_informative(sample: Sample, rows: Ints) -> bool:
    """Whether a model can be fitted to these rows."""
    y = sample.outcome.y[rows]
    if len(y) < MIN_ROWS or sample.family == "gaussian":
        return len(y) >= MIN_ROWS
    return bool(y.any()) and (sample.family != "binomial" or bool(y.min() < 1))


def held_out_rows(sample: Sample, folds: int | Ints, seed: int | None) -> list[Ints]:
    """The rows of each fold. A count of folds deals the shuffled rows out, stratum by stratum."""
    parts: list[Ints]
    if isinstance(folds, int):
        shuffled = np.random.default_rng(seed).permutation(len(sample))
        dealt = shuffled[np.argsort(strata(sample)[shuffled], kind="stable")]
        parts = [np.sort(dealt[k::folds]) for k in range(min(folds, len(sample)))]
    else:
        parts = [np.flatnonzero(folds == k) for k in np.unique(folds)]
    if not all(is_informative(sample, other_rows(sample, held)) for held in parts):
        raise HierselError(
            "Without one of the folds there are too few rows, events or classes to fit a model. "
            "Use other folds, or an information criterion such as criterion='ebic'."
        )
    return parts


def other_rows(sample: Sample, held: Ints) -> Ints:
    return np.delete(np.arange(len(sample)), held)

"""The prior variances of a shrunken model's coefficients, and how the data move them.

Columns come in blocks that share a variance. Its logarithm is a sum of effects: one for the block's kind, and
some for each of its variables. So a variable that matters lends variance to its curve and its products, which
is marginality as a prior. The effects maximise the marginal likelihood, times their own prior.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from hiersel.arrays import Floats, starts_of, sum_by_block
from hiersel.prediction.policy import Shrinkage

FREE = 1e4
"""The variance of a forced block, which leaves it all but unshrunk."""


class Block(NamedTuple):
    """`expected` is the variance of all blocks of the `kind` together. `effects` name its other ones."""

    width: int
    kind: Hashable
    expected: float
    effects: Sequence[Hashable] = ()
    is_forced: bool = False


class Prior:
    """The variances start as expected, in units of `scale`, and change with each call of `learn`."""

    def __init__(self, blocks: Sequence[Block], scale: float, policy: Shrinkage) -> None:
        kinds = Counter(block.kind for block in blocks if not block.is_forced)
        numbers: dict[Hashable, int] = {("kind", kind): k for k, kind in enumerate(kinds)}
        pairs = [
            (i, numbers.setdefault(name, len(numbers)))
            for i, block in enumerate(blocks)
            if not block.is_forced
            for name in (("kind", block.kind), *block.effects)
        ]
        places = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._sums = sparse.csr_array((np.ones(len(pairs)), tuple(places)), (len(blocks), len(numbers)))
        self._expected = np.log(
            [scale * (FREE if b.is_forced else b.expected / kinds[b.kind]) for b in blocks]
        )
        self._spreads = np.where(
            np.arange(len(numbers)) < len(kinds), policy.kind_spread, policy.variable_spread
        )
        self._effects, self._tail = np.zeros(len(numbers)), policy.tail_df
        self._starts = starts_of([block.width for block in blocks])

    @property
    def variances(self) -> Floats:
        """Of each column's coefficient."""
        return np.repeat(np.exp(self._expected + self._sums @ self._effects), np.diff(self._starts))

    def learn(self, squares: Floats, dfs: Floats) -> float:
        """Take a scoring step, from each column's β²/variance and degrees of freedom. Return its gain.

        The slope of the log marginal likelihood in a log variance is half their difference. With a quarter of
        their sum as the curvature, a lone variance moves much as in MacKay's update.
        """
        if not len(self._effects):
            return 0.0
        A = self._sums
        squares, dfs = sum_by_block(squares, self._starts), sum_by_block(dfs, self._starts)
        pull = (self._tail + 1) / (self._tail * self._spreads**2 + self._effects**2)
        slope, curvature = (squares - dfs) / 2 @ A - pull * self._effects, (squares + dfs) / 4
        transposed = A.T
        information = LinearOperator(
            (len(pull),) * 2, lambda x: transposed @ (curvature * (A @ x)) + pull * x, dtype=float
        )
        diagonal = transposed @ curvature + pull
        scaling = LinearOperator(information.shape, lambda x: x / diagonal, dtype=float)
        step = cg(information, slope, rtol=1e-6, M=scaling)[0]
        self._effects += step
        return float(slope @ step) / 2

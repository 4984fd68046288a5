"""Random splits of the rows in two, and the search of one part: what `stability` and `infer` share."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hiersel import selection
from hiersel.arrays import Ints
from hiersel.data.blocks import read_blocks
from hiersel.data.variables import Variable
from hiersel.errors import HierselError, counted
from hiersel.families.base import MIN_ROWS
from hiersel.pipeline.folds import dealing_order
from hiersel.pipeline.options import check_count
from hiersel.pipeline.tracing import Request
from hiersel.pipeline.validation import search
from hiersel.terms.marginality import TermSet

MAX_SPLITS = 100_000


@dataclass(frozen=True, eq=False)
class Splitter:
    """Deals whole units out to two parts: the groups, or else the rows.

    `variables` are those that are not plain columns, as learnt from all rows. `entropy` fixes every split.
    """

    request: Request
    variables: Mapping[int, Variable]
    fraction: float
    entropy: int

    @classmethod
    def of(
        cls, method: str, formula: str, data: Any, groups: Any, fraction: float, options: Mapping[str, Any]
    ) -> "Splitter":
        request = selection.request(method, formula, data, (), groups=groups, **options).repeated()
        sample = request.sample
        variables = read_blocks(sample).variables  # the parts of a sample are not checked, so check the whole
        entropy = int(np.random.default_rng(request.seed).integers(2**63))
        return cls(request, variables, fraction, entropy)

    @property
    def units(self) -> Ints:
        return self.request.sample.units

    @property
    def is_grouped(self) -> bool:
        return self.request.sample.response.groups is not None

    def split(self, number: int) -> tuple[Ints, Ints]:
        """The rows to select on, and the rest. Each has its share of the classes or events."""
        sample, rng = self.request.sample, np.random.default_rng([self.entropy, number])
        dealt = dealing_order(sample, rng)
        is_first = np.empty(len(dealt), dtype=bool)
        is_first[dealt] = np.diff(np.floor(np.arange(len(dealt) + 1) * self.fraction + rng.random())) > 0
        first, second = np.flatnonzero(is_first[self.units]), np.flatnonzero(~is_first[self.units])
        if not (sample.family.can_fit(first) and sample.family.can_fit(second)):
            raise HierselError(
                f"The data is too small to split into {len(first):,} and {len(second):,} rows: each part "
                f"needs {MIN_ROWS} rows or more, and some of each class or some events. Use more data"
                f"{'' if self.fraction == 0.5 else ', or a fraction nearer 0.5'}."
            )
        return first, second

    def select(self, rows: Ints, alone: bool = False) -> TermSet:
        """The terms that the search picks from some rows. A search that runs `alone` may use the workers."""
        request = self.request.take(rows)
        if alone:
            request = replace(request, n_jobs=self.request.n_jobs, progress=self.request.progress)
        path = search(request)
        return frozenset(path.steps[path.best(request.picker)].terms)

    def facts(self) -> Iterator[tuple[str, str]]:
        """The opening lines of a printout."""
        request, sample = self.request, self.request.sample
        yield "Formula", textwrap.shorten(sample.specification.formula[:1000], 160, placeholder=" ...")
        groups = f" in {counted(int(self.units.max()) + 1, 'group')}" if self.is_grouped else ""
        event = f"; {sample.family.describe_classes(classes)}" if (classes := sample.response.classes) else ""
        yield "Data", f"{counted(len(sample), 'row')}{groups}, {sample.family.name}{event}"
        yield "Search", f"{request.title}, by {request.criterion.upper()}"


def read_count(option: str, value: Any) -> int:
    """A number of splits or resamples."""
    if (count := check_count(option, value, 1)) > MAX_SPLITS:
        raise HierselError(f"{option}={count:,} is too many. The limit is {MAX_SPLITS:,}.")
    return count

"""Effects of a column that R's own calls read, such as hp in log(hp).

Python was given only the values of those calls. An effect sets the column, so R must compute them again.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from hiersel.data.sample import Sample
from hiersel.errors import HierselError
from hiersel.formula.dates import as_days
from hiersel.formula.syntax import Source
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model
from hiersel.resampling.findings import Fits
from hiersel.resampling.rubin import Pooled
from hiersel.rpackage.convert import read_data


@dataclass(frozen=True)
class _RCall:
    """Stands in for an expression of the formula."""

    label: str
    columns: tuple[str, ...]
    compute: Callable[[str, dict[str, Any]], dict[str, Any]]

    def evaluate(self, columns: Mapping[str, Any], *_: Any) -> Any:
        answer = self.compute(self.label, {name: _for_r(pd.Series(own)) for name, own in columns.items()})
        if "error" in answer:
            raise HierselError(answer["error"])
        return read_data(**answer).column("value")


def _for_r(column: pd.Series) -> Any:
    if column.dtype.kind == "O":
        return [None if pd.isna(value) else str(value) for value in column]
    return np.array(as_days(column), dtype=float)


class Replays:
    """`reads` has the columns behind each call, which `data` has beside those that were fitted."""

    def __init__(self, reads: Mapping[str, list[str]], data: Mapping[str, Any], compute: Any) -> None:
        self.calls = {label: _RCall(label, tuple(columns), compute) for label, columns in reads.items()}
        self.table = read_data(**data)

    def _model(self, model: Model) -> Model:
        variables = {
            j: replace(own, source=cast(Source, self.calls.get(str(own.source), own.source)))
            for j, own in model.coding.variables.items()
        }
        return replace(model, coding=replace(model.coding, variables=variables))

    def _sample(self, sample: Sample) -> Sample:
        return replace(sample, table=self.table.take(sample.table.places))

    def of_fit(self, fit: BaseFit) -> tuple[Model, Sample]:
        return self._model(fit.model), self._sample(fit.path.rows("An effect").sample)

    def of_inference(self, fits: Fits) -> Fits:
        def pooled(own: Pooled) -> Pooled:
            return Pooled(
                [replace(f, model=self._model(f.model), sample=self._sample(f.sample)) for f in own.fits]
            )

        return Fits(*(own and pooled(own) for own in fits))

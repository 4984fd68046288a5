"""One model, picked from a path."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.data.table import Table
from hiersel.errors import HierselError, check_choice, rows_named, warn
from hiersel.formula.syntax import columns_of
from hiersel.model import report, saving
from hiersel.model.formulas import r_terms
from hiersel.model.model import Model
from hiersel.model.path import Path
from hiersel.search.problem import Step
from hiersel.terms.marginality import variables_in

FAR = 3


@dataclass(frozen=True, eq=False, repr=False)
class BaseFit:
    """The part of `hiersel.Fit` that needs only the path. The diagnostics and the explorer build on it."""

    path: Path
    step: int
    criterion: str

    @property
    def record(self) -> Step:
        """What the solver recorded at this step."""
        return self.path.steps[self.step]

    @property
    def model(self) -> Model:
        return self.path.model(self.step)

    @property
    def family(self) -> str:
        return self.path.metadata.family

    @property
    def terms(self) -> list[str]:
        """The terms in R's spelling, parents first. A factor is one term."""
        return [self.path.coding.label(term) for term in self.record.terms]

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's own scale. `design(data) @ params` is the link, less any offset."""
        return self.model.params()

    @property
    def formula(self) -> str:
        """The model as a formula that R's `lm`, `glm` or `coxph` refits to the same values."""
        parts = [*r_terms(self.model), *(offset.r_code for offset in self.path.coding.offsets)]
        return f"{self.path.metadata.response_code} ~ {' + '.join(parts) or 1}"

    @property
    def nobs(self) -> int:
        """The number of rows that were used, each as many times as it is counted."""
        return self.path.metadata.nobs

    @property
    def llf(self) -> float:
        """The log-likelihood; for a Cox model, the partial one."""
        return self.record.log_likelihood

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means of the rows that were used; for a Cox model, their relative risks."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted mean; for a Cox model, the martingale residuals."""
        family, link = self.path.rows("resid").sample.family, self.predict(type="link")
        return pd.Series(family.residuals(link.to_numpy()), link.index)

    def design(self, data: Any = None) -> pd.DataFrame:
        """The columns that `params` belong to. A Cox model's are centred at their training means."""
        table = self.path.rows("design()").sample.table if data is None else self._table(data)
        raw = self.path.coding.raw(variables_in(self.record.terms), table)
        return pd.DataFrame(self.model.design(raw, len(table)).T, table.index, self.params.index)

    def predict(
        self, data: Any = None, type: str = "response", *, times: Sequence[float] | None = None
    ) -> Any:
        """Predict from raw rows. A row with a missing value in a selected column gets NaN.

        Parameters
        ----------
        data
            Rows with the columns that the selected terms and the offset use. By default, the training rows.
        type
            "response" is the mean, or for a Cox model the risk relative to the average link. "link" is the
            linear predictor. "survival" is a Cox model's chance of surviving past each of `times`.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            With the index of `data`. Survival has a column for each time.
        """
        check_choice("type", type, self.path.family.predictions)
        if (times is None) == (type == "survival"):
            raise HierselError(
                "type='survival' and times= go together, for a Cox model. Give both or neither."
            )
        path = self.path
        if data is None:
            training = path.rows("This")
            table, standard, offset = (
                training.sample.table,
                training.standard,
                training.sample.response.offset,
            )
        else:
            table = self._table(data)
            standard, offset = (
                path.coding.standard(variables_in(self.record.terms), table),
                path.coding.offset(table),
            )
        link = self.model.estimable_link(standard, len(table)) + offset
        if data is not None:
            self._caution(standard, table.index)
        if times is not None:
            return pd.DataFrame(self._survival(link, times), table.index, np.atleast_1d(times))
        return pd.Series(link if type == "link" else path.family.mean(link), table.index)

    def _caution(self, standard: Mapping[int, Floats], index: pd.Index) -> None:
        """Warn of new rows on which the training rows are silent."""
        model, extent = self.model, self.path.extent(self.step)
        for term in model.gappy:
            if len(rows := index[model.coding.in_empty_cell(term, standard)]):
                warn(
                    f"No training row was in the cell of {model.coding.label(term)} that has "
                    f"{rows_named(rows)}, so the prediction is NaN."
                )
        if extent is not None and len(
            rows := index[extent.distances(model.columns(standard, len(index))) > FAR]
        ):
            warn(
                f"The model's columns put {rows_named(rows)} over {FAR} times as far out as any "
                "training row, so "
                "the prediction is an extrapolation. Check for a mistyped value."
            )

    def _table(self, data: Any) -> Table:
        coding = self.path.coding
        used = [*(coding.variables[j] for j in variables_in(self.record.terms)), *coding.offsets]
        return Table.of(data, {name for variable in used for name in columns_of(variable.source)})

    def _survival(self, link: Floats, times: Sequence[float]) -> Floats:
        at = np.atleast_1d(times)
        if at.ndim > 1 or at.dtype.kind not in "fiu" or np.isnan(at).any():
            raise HierselError("times must be numbers, on the scale of the response's time.")
        events, log_hazard = self.path.baseline(self.step)
        log_hazard = np.append(-np.inf, log_hazard)[np.searchsorted(events, at, side="right")]
        return np.exp(-self.path.family.mean(link[:, None] + log_hazard))

    def at(self, step: int) -> Self:
        """The fit at another step of the same path. Negative steps count from the end."""
        count = len(self.path)
        if not isinstance(step, Integral) or not -count <= int(step) < count:
            raise HierselError(f"There is no step {step!r}. The path has steps 0 to {count - 1}.")
        return replace(self, step=int(step) % count)

    def summary(self) -> report.Summary:
        """A report to read. Selection invalidates p-values, so it has none: see `hiersel.infer`."""
        return report.summarise(self.path, self.step, self.criterion)

    def tidy(self) -> pd.DataFrame:
        """A row per coefficient: `term`, `estimate`, `standardised`, and any odds, rate or hazard ratio."""
        return report.tidy(self.path, self.step)

    def glance(self) -> pd.DataFrame:
        """One row on the fit."""
        return report.glance(self.path, self.step, self.criterion)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole path as JSON, without the training rows. `hiersel.load` reads it."""
        saving.write(path, saving.dumps(self.path, self.step, self.criterion))

    def __repr__(self) -> str:
        return report.headline(self.path, self.step, self.criterion)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

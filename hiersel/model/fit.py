"""One model, picked from a path."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from hiersel.arrays import Floats, Ints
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
    def params(self) -> Any:
        """The coefficients on the data's own scale. `design(data) @ params` is the link, less any offset.

        They are a Series, or for a multinomial model a frame, with a column for each class but the first.
        """
        parts = [part.params() for part in self.model.parts()]
        return pd.concat(parts, axis=1, keys=self._classes[1:]) if self.path.family.has_parts else parts[0]

    @property
    def ancillary(self) -> pd.Series:
        """An ordinal model's thresholds, or a negative binomial model's θ."""
        names = self.path.family.name_ancillary(self.path.metadata.classes)
        return pd.Series(self.model.ancillary[: len(names)], names, dtype=float)

    @property
    def _classes(self) -> list[Any]:
        return list(self.path.metadata.classes or ())

    @property
    def formula(self) -> str:
        """The model as a formula that R's `lm`, `glm`, `coxph` and their like refit to the same values."""
        coding = self.path.coding
        parts = r_terms(self.model) + [each.r_code for each in (*coding.offsets, coding.strata) if each]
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
    def fittedvalues(self) -> Any:
        """The fitted means of the rows that were used; for a Cox model, their relative risks."""
        return self.predict()

    @property
    def resid(self) -> Any:
        """The response less the fitted mean; for a Cox model, the martingale residuals."""
        family, (table, _, link) = self.path.rows("resid").sample.family, self._link(None)
        return self._labelled(family.residuals(link), table.index)

    def design(self, data: Any = None) -> pd.DataFrame:
        """The columns that `params` belong to. A Cox model's are centred at their training means.

        Parameters
        ----------
        data
            Rows with the columns that the terms use. By default, the training rows.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> list(fit.design().columns)
        ['Intercept', 'x1', 'x2', 'x3', 'x4', 'x5', 'I(x1^2)']
        """
        table = self.path.rows("design()").sample.table if data is None else self._table(data)
        raw, model = self.path.coding.raw(variables_in(self.record.terms), table), self.model.parts()[0]
        return pd.DataFrame(model.design(raw, len(table)).T, table.index, model.names)

    def predict(
        self,
        data: Any = None,
        type: str = "response",
        *,
        times: Sequence[float] | None = None,
        unseen: str = "error",
    ) -> Any:
        """Predict from raw rows. A row with a missing value in a selected column gets NaN.

        Parameters
        ----------
        data
            Rows with the columns that the selected terms and the offset use. By default, the training rows.
        type
            "response" is the mean, or for a Cox model the risk relative to the average link. "link" is the
            linear predictor. "survival" is a Cox model's chance of surviving past each of `times`.
        unseen
            A level that no training row had is an "error", or is taken at the factor's "average".

        Returns
        -------
        pandas.Series or pandas.DataFrame
            With the index of `data`. Survival has a column for each time, and an ordinal or multinomial
            response the probability of each class.
        """
        check_choice("type", type, self.path.family.predictions)
        check_choice("unseen", unseen, ("error", "average"))
        if (times is None) == (type == "survival"):
            raise HierselError(
                "type='survival' and times= go together, for a Cox model. Give both or neither."
            )
        model, (table, standard, link) = self.model, self._link(data, unseen == "average")
        if data is not None:
            self._caution(standard, table.index)
        if times is not None:
            return pd.DataFrame(self._survival(link, times, data), table.index, np.atleast_1d(times))
        if type == "link" and model.family.has_parts:
            link = np.array([part.estimable_link(standard, len(table)) for part in model.parts()])
        return self._labelled(link if type == "link" else model.mean(link), table.index)

    def _link(self, data: Any, is_lenient: bool = False) -> tuple[Table, Mapping[int, Floats], Floats]:
        """Some rows, their standardised variables, and their linear predictor with the offset."""
        coding = self.path.coding
        if data is None:
            training = self.path.rows("This")
            table, standard, offset = (
                training.sample.table,
                training.standard,
                training.sample.response.offset,
            )
        else:
            table = self._table(data)
            standard = coding.standard(variables_in(self.record.terms), table, is_lenient, fills=False)
            offset = coding.offset(table)
        return table, standard, self.model.estimable_link(standard, len(table)) + offset

    def _labelled(self, values: Floats, index: pd.Index) -> Any:
        """A Series, or a frame with a column for each of the last classes."""
        if values.ndim == 1:
            return pd.Series(values, index)
        return pd.DataFrame(values.T, index, self._classes[-len(values) :])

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

    def _survival(self, link: Floats, times: Sequence[float], data: Any) -> Floats:
        at = np.atleast_1d(times)
        if at.ndim > 1 or at.dtype.kind not in "fiu" or np.isnan(at).any():
            raise HierselError("times must be numbers, on the scale of the response's time.")
        coding = self.path.coding
        strata: Ints = np.zeros(1, dtype=np.intp)
        if coding.strata:
            table = self.path.rows("This").sample.table if data is None else Table.of(data)
            strata = coding.strata.codes(table, coding.functions)
        log_hazard = np.where(strata[:, None] < 0, np.nan, self.path.baseline(self.step).at(strata, at))
        return np.exp(-self.path.family.mean(link[:, None] + log_hazard))

    def at(self, step: int) -> Self:
        """The fit at another step of the same path. Negative steps count from the end.

        Parameters
        ----------
        step
            A row of `path.table`, counted from 0.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> len(fit.at(2).terms)
        2
        """
        count = len(self.path)
        if not isinstance(step, Integral) or not -count <= int(step) < count:
            raise HierselError(f"There is no step {step!r}. The path has steps 0 to {count - 1}.")
        return replace(self, step=int(step) % count)

    def summary(self) -> report.Summary:
        """A report to read. Selection invalidates p-values, so it has none: see `hiersel.infer`.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> "I(x1^2)" in str(fit.summary())
        True
        """
        return report.summarise(self.path, self.step, self.criterion)

    def tidy(self) -> pd.DataFrame:
        """A row per coefficient: `term`, `estimate`, `standardised`, and any odds, rate or hazard ratio.

        The estimate of a term with children `depends_on_coding`: it is the effect where its partners are
        zero. `at_means` is the effect at their averages, and has a ratio of its own.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> fit.tidy().query("depends_on_coding").term.tolist()
        ['x1']
        """
        return report.tidy(self.path, self.step)

    def glance(self) -> pd.DataFrame:
        """One row on the fit.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> fit.glance().nobs.item()
        1000
        """
        return report.glance(self.path, self.step, self.criterion)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole path as JSON, without the training rows. `hiersel.load` reads it."""
        saving.write(path, saving.dumps(self.path, self.step, self.criterion))

    def __repr__(self) -> str:
        return report.headline(self.path, self.step, self.criterion)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

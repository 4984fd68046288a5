"""One model, picked from a path."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.criteria import INFORMATION_CRITERIA, VALIDATION_CRITERIA
from hiersel.errors import HierselError, check_choice, warn
from hiersel.families import FAMILIES
from hiersel.formula.table import Table
from hiersel.results import coefficients, report, saving
from hiersel.results.coding import raw_columns, variables_in
from hiersel.results.path import Path
from hiersel.solvers.problem import Step
from hiersel.terms import in_order, with_ancestors


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The model at one step of a path.

    Attributes
    ----------
    path
        Every step of the search. `path.table` has a row for each.
    step
        This model's step, from 0.
    criterion
        The criterion that picked the step, or that the search used if it was picked with `at`.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 1, "x1:x2": 2}, seed=1)
    >>> fit = hiersel.forward("y ~ .^2", data)
    >>> fit.terms
    ['x1', 'x2', 'x1:x2']
    >>> fit.formula
    'y ~ x1 + x2 + x1:x2'
    >>> fit.at(1).terms
    ['x1']
    """

    path: Path
    step: int
    criterion: str

    @classmethod
    def chosen(cls, path: Path, criterion: str) -> "Fit":
        """The fit that a criterion picks, with a warning if it is separated."""
        fit = cls(path, path.best(criterion), criterion)
        if fit.record.separated:
            warn(report.separation_note(path, fit.step))
        return fit

    @property
    def record(self) -> Step:
        """What the solver recorded at this step."""
        return self.path.steps[self.step]

    @property
    def family(self) -> str:
        return self.path.about.family

    @property
    def terms(self) -> list[str]:
        """The terms in R's spelling, parents first. A factor is one term."""
        return [self.path.coding.label(term) for term in self.record.terms]

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's own scale. `design(data) @ params` is the link, less any offset."""
        return coefficients.params(self.path, self.step)

    @property
    def formula(self) -> str:
        """The model as a formula that R's `lm`, `glm` or `coxph` refits to the same values."""
        return coefficients.r_formula(self.path, self.step)

    @property
    def nobs(self) -> int:
        """The number of rows that were used."""
        return self.path.about.nobs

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
        training = self.path.rows("resid")
        sample, family = training.sample, training.family
        if family.has_intercept:
            return sample.outcome.y - self.fittedvalues
        link = self.predict(type="link")
        return pd.Series(family.slopes(link.to_numpy() - sample.offset)[0] / family.weights, link.index)

    def design(self, data: Any = None) -> pd.DataFrame:
        """The columns that `params` belong to. A Cox model's are centred at their training means."""
        coding = self.path.coding
        table = self.path.rows("design()").sample.table if data is None else Table.of(data)
        terms = in_order(with_ancestors(self.record.terms))
        raw = coding.raw(variables_in(terms), table)
        blocks: list[Floats]
        if self.family == "cox":
            blocks = [raw_columns(term, raw) - coding.centres[term][:, None] for term in terms]
        else:
            blocks = [np.ones((1, len(table))), *(raw_columns(term, raw) for term in terms)]
        values = np.concatenate([np.zeros((0, len(table))), *blocks])
        return pd.DataFrame(values.T, table.index, self.params.index)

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
        check_choice("type", type, ("response", "link", *["survival"] * (self.family == "cox")))
        if (times is None) == (type == "survival"):
            raise HierselError(
                "type='survival' and times= go together, for a Cox model. Give both or neither."
            )
        path = self.path
        if data is None:
            training = path.rows("This")
            table, standard, offset = training.sample.table, training.standard, training.sample.offset
        else:
            table = Table.of(data)
            standard, offset = (
                path.coding.standard(variables_in(self.record.terms), table),
                path.coding.offset(table),
            )
        link = path.links([self.step], standard, len(table))[0] + offset
        if times is not None:
            return pd.DataFrame(self._survival(link, times), table.index, np.atleast_1d(times))
        return pd.Series(link if type == "link" else FAMILIES[self.family].mean(link), table.index)

    def _survival(self, link: Floats, times: Sequence[float]) -> Floats:
        at = np.atleast_1d(times)
        if at.ndim > 1 or at.dtype.kind not in "fiu" or np.isnan(at).any():
            raise HierselError("times must be numbers, on the scale of the response's time.")
        events, log_hazard = self.path.baseline(self.step)
        log_hazard = np.append(-np.inf, log_hazard)[np.searchsorted(events, at, side="right")]
        return np.exp(-FAMILIES["cox"].mean(link[:, None] + log_hazard))

    def at(self, step: int) -> "Fit":
        """The fit at another step of the same path. Negative steps count from the end."""
        count = len(self.path)
        if not isinstance(step, Integral) or not -count <= int(step) < count:
            raise HierselError(f"There is no step {step!r}. The path has steps 0 to {count - 1}.")
        return replace(self, step=int(step) % count)

    def select(self, criterion: str) -> "Fit":
        """The fit that another criterion picks from the same path. "cv" runs the folds if need be."""
        check_choice("criterion", criterion, INFORMATION_CRITERIA + VALIDATION_CRITERIA)
        path = self.path
        if criterion in VALIDATION_CRITERIA and path.validation is None:
            if (validate := path.rows("Cross-validation").validate) is None:
                raise HierselError(
                    f"This path was not cross-validated. Fit again with criterion={criterion!r}."
                )
            path = replace(path, validation=validate(path))
        return Fit.chosen(path, criterion)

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

    # The diagnostics and the explorer load on first use.

    def importance(self) -> Any:
        """Which variables matter, in a sense that no recoding changes, and their partners."""
        from hiersel.diagnostics.importance import importance

        return importance(self)

    def recode(
        self, shift: Mapping[str, float] | None = None, scale: Mapping[str, float] | None = None
    ) -> Any:
        """The same model's `params` when each named variable X becomes scale·(X − shift)."""
        from hiersel.diagnostics.recoding import recode

        return recode(self, shift, scale)

    def heredity(self, shift: Mapping[str, float] | None = None, **options: Any) -> Any:
        """Whether strong or weak heredity holds in a given coding, up to sampling error."""
        from hiersel.diagnostics.heredity import heredity

        return heredity(self, shift, **options)

    def missed(self, data: Any = None, **options: Any) -> Any:
        """The best products that the search never considered, from one scan of the residuals."""
        from hiersel.diagnostics.missed import missed

        return missed(self, data, **options)

    def explore(self, **options: Any) -> Any:
        """The path explorer, as a Jupyter widget."""
        from hiersel.explorer.widget import Explorer

        return Explorer(self, **options)

    def plot(self, kind: str = "path", **options: Any) -> Any:
        """A matplotlib figure: "path", "criterion", "graph" or "effect"."""
        from hiersel.explorer.figures import plot

        return plot(self, kind, **options)

    def to_html(self, path: str | os.PathLike[str], **options: Any) -> Any:
        """Write the explorer as one page that works offline."""
        from hiersel.explorer.page import write_page

        return write_page(self, path, **options)

"""The result that users hold."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pandas as pd

from hiersel.errors import HierselError, check_choice, warn
from hiersel.formula.expressions import Functions
from hiersel.model import contrasts, report
from hiersel.model.path import Path
from hiersel.pipeline.restoring import with_rows
from hiersel.pipeline.tracing import Request
from hiersel.pipeline.validation import cross_validate
from hiersel.prediction.predictor import Predictor
from hiersel.search.criteria import INFORMATION_CRITERIA, VALIDATION_CRITERIA


@dataclass(frozen=True)
class _OnFirstUse:
    """A function of a module that is slow to import, as a method with that function's signature and help."""

    module: str
    name: str

    def __get__(self, fit: Any, owner: type | None = None) -> Any:
        return getattr(import_module(f"hiersel.{self.module}"), self.name).__get__(fit, owner)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Predictor):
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

    @classmethod
    def chosen(cls, path: Path, criterion: str, request: Request | None = None) -> "Fit":
        """The fit that a criterion picks, with a warning if it is separated."""
        fit = cls(path, path.best(criterion), criterion, request)
        if fit.record.separated:
            warn(report.separation_note(path, fit.step))
        return fit

    def select(self, criterion: str) -> "Fit":
        """The fit that another criterion picks from the same path. "cv" runs the folds if need be.

        Parameters
        ----------
        criterion
            "ebic", "bic", "aic", "gic", "cv" or "cv1se".

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> set(fit.select("aic").terms) >= set(fit.terms)
        True
        """
        check_choice("criterion", criterion, INFORMATION_CRITERIA + VALIDATION_CRITERIA)
        path = self.path
        if criterion in VALIDATION_CRITERIA and path.validation is None:
            path.rows("Cross-validation")
            if self._request is None:
                raise HierselError(
                    f"This path was not cross-validated. Fit again with criterion={criterion!r}."
                )
            path = replace(path, validation=cross_validate(self._request, path))
        return Fit.chosen(path, criterion, self._request)

    def effects(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        versus: Any = None,
        scale: str = "link",
        data: Any = None,
    ) -> pd.DataFrame:
        """The slope of a number, or the contrasts of a factor's levels with its first.

        Whatever `by` and `at` do not set is averaged over the rows. Selection invalidates intervals, so there
        are none: the result of `hiersel.infer` has the same method, with them.

        Parameters
        ----------
        variable
            A column's name. Every term that reads the column counts, such as its curve or ``log(x)``.
        by
            One or more columns, each to be set at its levels, or at its 10th, 50th and 90th percentiles.
        at
            The values to set some columns at, such as ``{"age": [40, 60]}``. The variable may be among them.
        versus
            The level to compare with. For a number, a value to compare those in `at` with.
        scale
            "link"; "ratio" for odds, rate or hazard ratios; or "response" for differences in the mean.
        data
            The rows to average over. By default, the training rows with their weights.

        Returns
        -------
        pandas.DataFrame
            A row per effect: the columns that were set, the `contrast`, and its `estimate`.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(2000, 5, {"x1": 2, "x2": 1, "x1:x2": 2}, seed=1)
        >>> hiersel.forward("y ~ .^2", data).effects("x1", at={"x2": [0, 1]}).round()
           x2 contrast  estimate
        0   0    slope       2.0
        1   1    slope       4.0
        """
        sample = self.path.training.sample if self.path.training else None
        options = {"versus": versus, "scale": scale, "data": data, "classes": self.path.metadata.classes}
        return contrasts.effects(self.model, sample, variable, by, at, **options)

    def to_statsmodels(self) -> Any:
        """The same model as a fitted statsmodels result, on the same rows, weights and bases.

        Its p-values and intervals ignore the selection: see `hiersel.infer`.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 1, "x1:x2": 2}, seed=1)
        >>> hiersel.forward("y ~ .^2", data).to_statsmodels().params.index.tolist()
        ['Intercept', 'x1', 'x2', 'x1:x2']
        """
        from hiersel.model.export import to_statsmodels

        return to_statsmodels(self)

    def explore(
        self, *, stability: Any = None, inference: Any = None, evidence: bool = True, theme: str = "auto"
    ) -> Any:
        """The findings and the path, as a Jupyter widget. Its `fit` is the model at the slider's `step`.

        The parameters are those of `to_html`.

        Examples
        --------
        >>> import hiersel
        >>> explorer = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data).explore()
        >>> explorer.step = 2
        >>> len(explorer.fit.terms)
        2
        """
        from hiersel.explorer.widget import Explorer

        return Explorer(self, stability=stability, inference=inference, evidence=evidence, theme=theme)

    importance = _OnFirstUse("diagnostics.importance", "importance")
    recode = _OnFirstUse("diagnostics.recoding", "recode")
    heredity = _OnFirstUse("diagnostics.heredity", "heredity")
    evidence = _OnFirstUse("diagnostics.evidence", "evidence")
    missed = _OnFirstUse("diagnostics.missed", "missed")
    plot = _OnFirstUse("explorer.figures", "plot")
    to_html = _OnFirstUse("explorer.page", "write_page")


def load(
    path: str | os.PathLike[str],
    data: Any = None,
    *,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    functions: Functions | None = None,
) -> Any:
    """Open the `Fit`, or the model of `shrink`, that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path
        The file.
    data
        The training rows, which the file does not hold. Residuals and some diagnostics need them.
    weights, counts, groups
        With `data`, these options if they were given as vectors.
    functions
        By name, the functions of your own that the formula calls.

    Examples
    --------
    >>> import tempfile, hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 1, "x1:x2": 2}, seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     hiersel.forward("y ~ .^2", data).save(f"{folder}/model.json")
    ...     hiersel.load(f"{folder}/model.json").terms
    ['x1', 'x2', 'x1:x2']
    """
    from hiersel.prediction.saving import loads

    fit = loads(pathlib.Path(path).read_bytes(), functions, Fit)
    given = {"weights": weights, "counts": counts, "groups": groups}
    return fit if data is None else with_rows(fit, data, given, functions)

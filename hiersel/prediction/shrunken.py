"""`shrink`, and the model that it returns."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

import pandas as pd

from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.errors import HierselError, counted, rows_named, warn
from hiersel.explorer.pictured import Pictured
from hiersel.model import contrasts
from hiersel.model.fit import FAR
from hiersel.model.printout import Summary
from hiersel.model.schema import Json
from hiersel.pipeline.options import (
    Options,
    check_options,
    make_request,
    plain_options,
    read_sample,
    with_clear_options,
)
from hiersel.pipeline.tracing import Request
from hiersel.prediction import report, schema
from hiersel.prediction.fitting import fit_path
from hiersel.prediction.model import KINDS, ShrunkenPath
from hiersel.prediction.predictor import Predictor

_TITLE = "Main effects, curves and products, each shrunk by an amount learnt from the data"
_LEADING = {"hierarchy": "strong", "criterion": "ebic", "lookahead": "auto", "prune": True}
_LEADING_SEARCH: Options = _LEADING | {"two_stage": False, "max_terms": None, "folds": 10}


class _Lacking(HierselError, AttributeError):
    """An attribute of a selected model, which a shrunken one has not."""


@dataclass(frozen=True, eq=False, repr=False)
class Shrunken(Pictured, Predictor):
    """The model that `hiersel.shrink` fits. It predicts, and its terms are not findings.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(300, 5, {"x1": 2, "x2": 1, "x1:x2": 3})
    >>> fit = hiersel.shrink("y ~ .^2", data)
    >>> fit.terms[:3]
    ['x1:x2', 'x1', 'x2']
    >>> fit.shares.idxmax()
    'interaction'
    """

    path: ShrunkenPath

    @property
    def terms(self) -> list[str]:
        """Every term, the largest first."""
        return self.tidy()["term"].tolist()

    @property
    def shares(self) -> pd.Series:
        """How much of the link's variation is linear, curved and interaction. A factor counts as linear."""
        return pd.Series(self.path.shares, pd.Index(KINDS, name="kind"), name="share")

    def tidy(self) -> pd.DataFrame:
        """A row per term, the largest first: its `kind`, its part's `sd`, its `share` and its `df`.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> fit.tidy().term[0]
        'x1'
        """
        return report.tidy(self.path)

    def glance(self) -> pd.DataFrame:
        """One row on the fit.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> fit.glance().nobs.item()
        300
        """
        return report.glance(self.path)

    def importance(self) -> pd.Series:
        """Each variable's share of the terms' variances. A product's is split evenly among its variables.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> fit.importance().idxmax()
        'x1'
        """
        return report.importance(self.path)

    def summary(self) -> Summary:
        """How much of the variation is linear, curved and interaction, and the largest terms.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> "linear" in str(fit.summary())
        True
        """
        return report.summarise(self.path)

    def effects(self, variable: str, by: Any = None, at: Any = None, **options: Any) -> pd.DataFrame:
        """The slope of a number, or the contrasts of a factor's levels.

        The parameters are those of `hiersel.Fit.effects`.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> fit.effects("x1", at={"x2": 0}).estimate.round().item()
        2.0
        """
        check_options("effects", options, ("by", "at", "versus", "scale", "data"))
        sample = self.path.training.sample if self.path.training else None
        classes = self.path.metadata.classes
        return contrasts.effects(self.model, sample, variable, by, at, classes=classes, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, ready to give intervals and without the training rows.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> import hiersel
        >>> import tempfile
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/model.json")
        ...     hiersel.load(f"{folder}/model.json").terms == fit.terms
        True
        """
        if self._has_intervals and self.path.training:
            with suppress(HierselError):  # there are too few rows for folds, as `predict` would say
                self._calibration()
        super().save(path)

    def __repr__(self) -> str:
        metadata, shares = self.path.metadata, report.shares_in_words(self.path)
        return f"<Shrunken: {metadata.response} from {counted(len(self.record.terms), 'term')} ({shares})>"

    def _lacks(self, name: str) -> NoReturn:
        raise _Lacking(
            f"A shrunken model has no {name}, since it is no ordinary regression. Read its summary(), "
            "tidy() or effects(), or select a model with hiersel.forward."
        )

    @property
    def params(self) -> NoReturn:
        self._lacks("params")

    @property
    def formula(self) -> NoReturn:
        self._lacks("formula to refit")

    def design(self, data: Any = None) -> NoReturn:
        self._lacks("design")

    def _caution(self, standard: Mapping[int, Floats], index: pd.Index) -> None:
        if len(rows := index[self.path.coding.distances(standard, len(index)) > FAR]):
            warn(
                f"The model's columns put {rows_named(rows)} over {FAR} times as far out as any training "
                "row, so the prediction is an extrapolation. Check for a mistyped value."
            )

    def _rebuilt(self) -> Request:
        return _request_for(
            self.path.rows("This").sample, {**self.path.metadata.options, "n_jobs": None, "progress": None}
        )

    def _document(self) -> Json:
        return schema.write_shrunken(self.path)


@with_clear_options
def shrink(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    power: float = 1.5,
    ties: Literal["efron", "breslow"] = "efron",
    squares: bool = True,
    curves: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: Literal["available", "drop"] = "available",
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Shrunken:
    """Fit the model to predict with: every main effect, curve and product, shrunk as the data suggest.

    Each kind of term, and each variable, has a ridge penalty that is learnt by marginal likelihood. Nothing
    is selected, and nothing needs tuning.

    The other parameters are those of `hiersel.forward`.

    Parameters
    ----------
    formula
        As in R, such as ``"y ~ .^2"``. It names the variables and their products.
    curves
        Give each numeric predictor a smooth curve. If False, only the formula's squares bend.
    squares
        If False, there are only the curves and squares that the formula names.
    force
        Terms that are not shrunk, with their parents.
    groups
        A column's name or a label for each row. The fit allows for a random intercept in each group, and
        predicts for new groups.
    missing
        "available" keeps every row that has a response, and fills its gaps. "drop" leaves out the
        incomplete rows.
    seed
        Fixes the folds behind `predict(interval=)`. The fit itself draws nothing at random.

    Returns
    -------
    Shrunken

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(400, 8, {"x1": 2, "x2": 1, "x1:x2": 2})
    >>> fit = hiersel.shrink("y ~ .^2", data[:300])
    >>> fit.predict(data[300:], interval=0.9).shape
    (100, 3)
    """
    return run(request(**locals()))


def request(formula: str, data: Any, reserved: tuple[Any, ...] = (), **options: Any) -> Request:
    """What `shrink` with these options would fit. The dot also leaves out the columns in `reserved`."""
    defaults = shrink.__wrapped__.__kwdefaults__  # type: ignore[attr-defined]
    check_options("shrink", options, defaults)
    options = defaults | options
    return _request_for(read_sample(formula, data, options | {"hierarchy": "strong"}, reserved), options)


def _request_for(sample: Sample, options: Options) -> Request:
    """Its solver is the forward search, which finds the leading terms of wide data."""
    search = make_request("forward", sample, {**options, **_LEADING_SEARCH})
    recorded = plain_options({**options, "hierarchy": "strong"})
    return replace(search, method="shrink", title=_TITLE, options=recorded, notes=())


def run(request: Request) -> Shrunken:
    path = fit_path(request)
    if not path.steps[0].converged:
        warn("The fit did not converge. Look for outliers, and for forced terms that separate the outcome.")
    if not (sample := request.sample).is_resample:
        sample = replace(sample, table=sample.table.detached(), imputations=())
    path = replace(path, training=replace(path.rows("This"), sample=sample))
    return Shrunken(path, 0, "ebic", replace(request, sample=sample))

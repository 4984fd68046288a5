"""What every fitted model adds to its point predictions: intervals."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hiersel.errors import HierselError
from hiersel.model import saving, schema
from hiersel.model.fit import BaseFit
from hiersel.pipeline.options import check_share, make_request
from hiersel.pipeline.tracing import Request

if TYPE_CHECKING:
    from hiersel.prediction.intervals import Calibration

_LIMITS = {"log": (0, np.inf), "logit": (0, 1)}


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(BaseFit):
    """A fit that can repeat itself on folds. It keeps, by step, what they showed of its errors."""

    _request: Request | None = None
    _calibrations: "dict[int, Calibration]" = field(default_factory=dict)

    def predict(
        self,
        data: Any = None,
        type: str = "response",
        *,
        interval: float | None = None,
        times: Sequence[float] | None = None,
        unseen: str = "error",
    ) -> Any:
        """Predict from raw rows.

        A row that lacks a value which a selected model needs gets NaN, whereas `shrink` fills the gap.
        Rows far outside the training data are named in a warning.

        Parameters
        ----------
        data
            Rows with the columns that the terms and the offset use. By default, the training rows.
        type
            "response" is the mean, or for a Cox model the risk relative to the average link. "link" is the
            linear predictor. "survival" is a Cox model's chance of surviving past each of `times`.
        interval
            The share of new responses that an interval should cover, such as 0.9. The first call repeats the
            whole fit on five folds, so the interval allows for the selection.
            It is wider where the noise is greater.
        times
            For ``type="survival"``, the times, on the scale of the response.
        unseen
            A level that no training row had is an "error", or is taken at the factor's "average".

        Returns
        -------
        pandas.Series or pandas.DataFrame
            With the index of `data`. With `interval` the columns are `prediction`, `lower` and `upper`.
            Survival has a column for each time, and an ordinal or multinomial response one for each class.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 1, "x1:x2": 2})
        >>> list(hiersel.forward("y ~ .^2", data).predict(data[:3], interval=0.9))
        ['prediction', 'lower', 'upper']
        """
        if interval is None:
            return super().predict(data, type, times=times, unseen=unseen)
        level, path = check_share("interval", interval), self.path
        if not self._has_intervals:
            instead = (
                "predict() gives the chance of each class" if path.metadata.classes else "use type='survival'"
            )
            raise HierselError(
                f"An interval is for a response that is a number, and a {self.family} one is not. For the "
                f"uncertainty of its outcome, {instead}."
            )
        if type != "response":
            raise HierselError("An interval is for a new response, on its own scale. Leave out type=.")
        link, calibration = super().predict(data, "link", times=times, unseen=unseen), self._calibration()
        table = path.rows("This").sample.table if data is None else self._table(data)
        standard = path.coding.standard(calibration.variables, table, lenient=True)
        mean = path.family.mean(link.to_numpy())
        ends = mean + calibration.errors(level, link.to_numpy(), standard)
        lower, upper = np.clip(ends, *_LIMITS.get(path.family.link, (-np.inf, np.inf)))
        return pd.DataFrame({"prediction": mean, "lower": lower, "upper": upper}, link.index)

    @property
    def _has_intervals(self) -> bool:
        return not self.path.metadata.classes and "survival" not in self.path.family.predictions

    def _calibration(self) -> "Calibration":
        from hiersel.prediction.intervals import calibrate

        if self.step not in self._calibrations:
            if self.path.training is None:
                raise HierselError(
                    "This model was saved before it had given an interval, and a first one needs the "
                    "training rows. Give them with hiersel.load(path, data=...), or call "
                    "predict(interval=...) before saving."
                )
            request = self._request or self._rebuilt()
            self._calibrations[self.step] = calibrate(request, self.path, self.step, self.criterion)
        return self._calibrations[self.step]

    def _rebuilt(self) -> Request:
        """The call, from its record."""
        metadata = self.path.metadata
        if metadata.method not in ("forward", "lasso", "convex"):
            raise HierselError(
                f"An interval needs the search to be repeated, and one by {metadata.method} cannot be. "
                "Use one of hiersel's own methods."
            )
        options = {"curves": False, **metadata.options, "n_jobs": None, "progress": None}
        options["folds"] = options["folds"] if type(options["folds"]) is int else 10
        sample = replace(self.path.rows("This").sample, imputations=())
        return make_request(metadata.method, sample, options)

    def _document(self) -> schema.Json:
        return schema.write_path(self.path, self.step, self.criterion)

    def dumps(self) -> str:
        """The text that `save` writes.

        Examples
        --------
        >>> import hiersel
        >>> import json
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> type(json.loads(fit.dumps()))
        <class 'dict'>
        """
        calibration = self._calibrations.get(self.step)
        return saving.wrap(self._document() | ({"intervals": vars(calibration)} if calibration else {}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, without the training rows. `hiersel.load` reads it.

        The file can give intervals if this fit has given one.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> import hiersel
        >>> import tempfile
        >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/model.json")
        ...     hiersel.load(f"{folder}/model.json").terms == fit.terms
        True
        """
        saving.write(path, self.dumps())

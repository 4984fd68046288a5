"""Any saved model, selected or shrunken, from the text of its file."""

from typing import TypeVar

from hiersel.formula.expressions import Functions
from hiersel.model import saving
from hiersel.model.path import Path
from hiersel.model.schema import Json, require
from hiersel.prediction.intervals import Calibration
from hiersel.prediction.predictor import Predictor
from hiersel.prediction.schema import numbers, read_shrunken
from hiersel.prediction.shrunken import Shrunken
from hiersel.terms.marginality import variables_in

Selected = TypeVar("Selected", bound=Predictor)


def loads(text: str | bytes, functions: Functions | None, selected: type[Selected]) -> Selected | Shrunken:
    """A selected model is given the class `selected`."""
    with saving.opened(text, functions) as (model, path):
        fit: Selected | Shrunken = selected(path, model["step"], model["criterion"])
        if "shrink" in model:
            fit = Shrunken(read_shrunken(model["shrink"], path), 0, model["criterion"])
        if "intervals" in model:
            fit._calibrations[fit.step] = _read_calibration(model["intervals"], fit.path, fit.step)
        return fit


def _read_calibration(saved: Json, path: Path, step: int) -> Calibration:
    variables = list(saved["variables"])
    require(
        set(variables) <= set(variables_in(path.steps[step].terms)), "its intervals name another variable"
    )
    count = 4 + 2 * sum(path.coding.bases[j,].rank for j in variables)
    return Calibration(
        variables, numbers(saved["links"], 4), numbers(saved["coefs"], count), numbers(saved["scores"], -1)
    )

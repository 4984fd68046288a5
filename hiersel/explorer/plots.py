"""Effect plots as plain JSON, on the scale of the linear predictor. The page draws them on either scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats
from hiersel.model.effects import Effect, Effects, Trace

Payload = dict[str, Any]


def rounded(values: Floats, digits: int = 5, spread: float = 0) -> Any:
    """To so many digits of their spread, with None for NaN."""
    known = values[np.isfinite(values)]
    spread = spread or float(np.ptp(known) or np.abs(known).max() if known.size else 0) or 1
    decimals = digits - 1 - math.floor(math.log10(spread))
    return np.where(np.isfinite(values), values.round(decimals).astype(object), np.array(None)).tolist()


def whole(values: Sequence[float]) -> list[float]:
    """JSON writes 1 more briefly than 1.0."""
    return [int(value) if float(value).is_integer() else float(value) for value in values]


def scales(effects: Effects) -> Payload:
    """The vertical axis, bent by the `link` and plain."""
    outcome = effects.outcome
    return {"link": outcome.link, "views": [outcome.view(scale)._asdict() for scale in ("link", "response")]}


def frame(effects: Effects, j: int) -> Payload:
    """A variable's axis with its `count` of places, its `marks`, and its rug, with three numbers a bar."""
    setting = effects.setting(j)
    axis, rug = setting.axis, effects.support.rug(setting) if effects.support else []
    return {
        "axis": axis.label,
        "scale": axis.scale,
        "limits": whole(axis.limits),
        "ticks": whole(axis.ticks),
        "names": axis.names,
        "count": 0 if axis.discrete else len(setting.x),
        "marks": [mark.label for mark in setting.marks],
        "rug": [number for bar in rug for number in bar],
    } | ({"nominal": True} if axis.nominal else {})


def runs(reach: Bools) -> list[int]:
    """The places at which a line starts and stops, in turn."""
    return np.flatnonzero(np.diff(reach, prepend=False, append=False)).tolist()


def bins(effect: Effect, trace: Trace) -> Payload:
    along = effect.settings[0]
    spread = 0 if along.axis.scale == "linear" else along.x[1] - along.x[0]
    x = rounded(trace.bins.x, 3, spread or float(np.ptp(along.x)) / 10)
    return {"x": whole(x), "link": rounded(trace.points, 4), "rows": trace.bins.rows.tolist()}


def plot(effects: Effects, effect: Effect) -> Payload:
    return {
        "frames": [frame(effects, j) for j in effect.roles],
        "lines": [
            {"marks": list(trace.marks), "link": rounded(trace.link), "bins": bins(effect, trace)}
            | ({} if trace.band is None else {"band": rounded(trace.band, 4)})
            for trace in effect.traces
        ],
        "thresholds": effects.outcome.thresholds,
        "note": effects.note(effect.roles),
    }

"""The functions that a formula may call, with R's meaning.

These are the only functions that a loaded model calls. One that learns from the data takes `_state`, a
dictionary of plain values that it fills on the training rows and reads on new ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import poly as orthogonal_polynomials

from hiersel.arrays import Floats

State = dict[str, Any]
MAX_BASIS = 100


@dataclass(frozen=True)
class Survival:
    """The value of `Surv(time, event)`."""

    time: Any
    event: Any


def _numbers(x: Any) -> Floats:
    return np.asarray(x, dtype=float)


def _check_width(width: float) -> None:
    if not 1 <= width <= MAX_BASIS:
        raise ValueError(f"a basis has from 1 to {MAX_BASIS} columns, not {width:,}")


def scale(x: Any, center: Any = True, scale: Any = True, *, _state: State) -> Floats:
    x = _numbers(x)
    if not _state:
        _state["center"] = float(x.mean() if center is True else center)
        spread = np.sqrt(np.sum((x - _state["center"]) ** 2) / (len(x) - 1))
        _state["scale"] = float(spread if scale is True else scale) or 1.0
    return (x - _state["center"]) / _state["scale"]


def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: State) -> Floats:
    _check_width(degree)
    x, learnt = _numbers(x), dict(_state)
    if not _state and not raw and len(np.unique(x)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values")
    basis = np.asarray(orthogonal_polynomials(x, degree, raw, _state=learnt))
    _state.update({key: [float(values[k]) for k in range(len(values))] for key, values in learnt.items()})
    return basis


def _splines(x: Floats, inner: int, knots: Any, boundary: Any, degree: int, state: State) -> Any:
    """Every B-spline on the knots, as one function that continues its end pieces."""
    from scipy.interpolate import BSpline

    if not state:
        _check_width(max(inner, 0) + degree)
        low, high = (x.min(), x.max()) if boundary is None else sorted(boundary)
        if knots is None:
            knots = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, max(inner, 0) + 2)[1:-1])
            # Ties can put a quantile on the boundary. R then moves it an eighth of the way to the next knot.
            within = knots[(low < knots) & (knots < high)]
            if len(within):
                knots = np.clip(knots, low + (within[0] - low) / 8, high - (high - within[-1]) / 8)
            else:
                knots = within
        state["knots"] = np.sort([*[low, high] * (degree + 1), *np.atleast_1d(knots)]).astype(float).tolist()
    return BSpline(state["knots"], np.eye(len(state["knots"]) - degree - 1), degree)


def bs(
    x: Any, df: int = 0, knots: Any = None, degree: int = 3, Boundary_knots: Any = None, *, _state: State
) -> Floats:
    x = _numbers(x)
    return _splines(x, df - degree, knots, Boundary_knots, degree, _state)(x)[:, 1:]


def ns(x: Any, df: int = 1, knots: Any = None, Boundary_knots: Any = None, *, _state: State) -> Floats:
    x = _numbers(x)
    splines = _splines(x, df - 1, knots, Boundary_knots, 3, _state)
    ends = _state["knots"][0], _state["knots"][-1]
    inside = np.clip(x, *ends)
    basis = splines(inside) + splines(inside, nu=1) * (x - inside)[:, None]
    # Natural splines are the combinations without curvature at either end.
    straight = np.linalg.qr(splines(ends, nu=2)[:, 1:].T, mode="complete")[0][:, 2:]
    return basis[:, 1:] @ straight


def as_factor(x: Any) -> pd.Categorical:
    """Values as a factor. Text is in dictionary order, as in R, and a categorical keeps its own order."""
    if isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(x)
    codes, values = pd.factorize(pd.Series(x))
    keys = [(v.casefold(), v.swapcase()) if isinstance(v, str) else v for v in values.tolist()]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return pd.Categorical.from_codes(np.append(np.argsort(order), -1)[codes], values[order])


def factor(x: Any, levels: Any = None, labels: Any = None) -> pd.Categorical:
    values = as_factor(x) if levels is None else as_factor(x).set_categories(list(levels))
    return values if labels is None else values.rename_categories(list(labels))


def relevel(x: Any, ref: Any, *, _state: State) -> pd.Categorical:
    values = as_factor(x)
    first = [level for level in values.categories if ref in (level, str(level).removesuffix(".0"))]
    if not first and not _state:
        raise ValueError(f"{ref!r} is not one of its levels")
    _state["checked"] = True
    return values.reorder_categories(first + [level for level in values.categories if level not in first])


def C(x: Any, reference: Any = None, levels: Any = None, *, _state: State) -> pd.Categorical:
    values = factor(x, levels)
    return values if reference is None else relevel(values, reference, _state=_state)


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    _state: State,
) -> pd.Categorical:
    x = _numbers(x)
    if not _state:
        if np.size(breaks) == 1:
            _check_width(breaks)
            breaks = np.linspace(x.min(), x.max(), int(breaks) + 1)
            breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
        _state["breaks"] = [repr(edge) for edge in sorted(_numbers(breaks).tolist())]  # JSON has no Inf
    edges = _numbers(_state["breaks"])
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    shape = "({},{}]" if right else "[{},{})"
    digits = next(d for d in range(3, 18) if len({f"{edge:.{d}g}" for edge in edges}) == len(set(edges)))
    names = [shape.format(f"{a:.{digits}g}", f"{b:.{digits}g}") for a, b in pairwise(edges)]
    codes[codes == len(names)] = -1
    return pd.Categorical.from_codes(codes, names if labels is None else list(labels))


def as_numeric(x: Any, *, _state: State) -> Floats:
    """Numbers from text, or the number of each level of a factor."""
    if not isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        return _numbers(x)
    levels = _state.setdefault("levels", pd.Categorical(x).categories.tolist())
    codes = pd.Categorical(x).set_categories(levels).codes
    return np.where(codes < 0, np.nan, codes + 1.0)


def Surv(time: Any, event: Any = None, *more: Any) -> Survival:
    if more:
        raise ValueError("only right-censored times are supported: write Surv(time, event)")
    return Survival(time, np.ones(len(time)) if event is None else event)


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*map(_numbers, arguments))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: _elementwise(getattr(np, name))
    for name in (
        *("abs", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "tanh"),
        *(
            "sign",
            "floor",
            "ceil",
            "square",
            "power",
            "minimum",
            "maximum",
            "clip",
            "arcsin",
            "arctan",
            "arcsinh",
        ),
    )
}

_SUMMARIES: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ["mean", "median", "min", "max", "sum", "quantile"]
}

TRANSFORMS: dict[str, Callable[..., Any]] = {
    **_ELEMENTWISE,
    **_SUMMARIES,
    **{f"np.{name}": function for name, function in (_ELEMENTWISE | _SUMMARIES).items()},
    **{function.__name__: function for function in (scale, poly, bs, ns, factor, relevel, C, cut, Surv)},
    **{name: _ELEMENTWISE[twin] for name, twin in {"pmin": "minimum", "pmax": "maximum"}.items()},
    **{name: _ELEMENTWISE["arc" + name[1:]] for name in ("asin", "atan", "asinh")},
    "I": lambda x: x,
    "offset": lambda x: x,
    "c": lambda *values: list(values),
    "cbind": lambda *columns: np.column_stack([_numbers(column) for column in columns]),
    "log": lambda x, base=np.e: np.log(_numbers(x)) / np.log(base),
    "ceiling": _ELEMENTWISE["ceil"],
    "round": lambda x, digits=0: np.round(_numbers(x), digits),
    "ifelse": np.where,
    "np.where": np.where,
    "sd": lambda x: np.std(x, ddof=1),
    "np.std": np.std,
    "center": lambda x, *, _state: scale(x, scale=False, _state=_state),
    "as.factor": factor,
    "as.numeric": as_numeric,
    "Treatment": lambda reference=None: reference,
}

STATEFUL = frozenset({"scale", "center", "poly", "bs", "ns", "relevel", "C", "cut", "as.numeric"})

"""The functions that a formula may call, with R's meaning.

These are the only functions that a loaded model calls. One that learns from the data takes `_state`, a
dictionary of plain values that it fills on the training rows and reads on new ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import poly as orthogonal_polynomials

from hiersel.arrays import Floats
from hiersel.errors import counted
from hiersel.formula.dates import as_days
from hiersel.formula.gaps import as_logical, with_gaps
from hiersel.splines import b_splines, natural_splines

State = dict[str, Any]
MAX_BASIS = 100
MAX_LEVELS = 1000
_IN_A_DAY = {"secs": 86_400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}


@dataclass(frozen=True)
class Survival:
    """The value of `Surv(time, event)`, or of `Surv(entry, time, event)`."""

    time: Any
    event: Any
    entry: Any = None

    @property
    def parts(self) -> list[Any]:
        return [self.time, self.event] + [self.entry] * (self.entry is not None)


def _numbers(x: Any) -> Floats:
    return np.asarray(as_days(x), dtype=float)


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


def poly(x: Any, *more: Any, degree: int = 1, raw: bool = False, _state: State) -> Floats:
    """Of several variables, it has every product of their polynomials up to the total degree."""
    if more and np.ndim(more[-1]) == 0:
        more, degree = more[:-1], more[-1]
    if not more:
        return _polynomials(x, degree, raw, _state)
    _check_width(math.comb(degree + len(more) + 1, degree) - 1)
    bases = [
        _polynomials(each, degree, raw, _state.setdefault(str(i), {})) for i, each in enumerate((x, *more))
    ]
    powers: list[tuple[int, ...]] = [()]
    for _ in bases:  # the first variable's power varies fastest
        powers = [(*rest, k) for k, rest in product(range(degree + 1), powers) if k + sum(rest) <= degree]
    columns = [[basis[:, k - 1] for basis, k in zip(bases, each) if k] for each in powers[1:]]
    return np.column_stack([np.prod(each, axis=0) for each in columns])


def _polynomials(x: Any, degree: int, raw: bool, _state: State) -> Floats:
    _check_width(degree)
    x, learnt = _numbers(x), dict(_state)
    if not _state and not raw and len(np.unique(x)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values")
    basis = np.asarray(orthogonal_polynomials(x, degree, raw, _state=learnt))
    _state.update({key: [float(values[k]) for k in range(len(values))] for key, values in learnt.items()})
    return basis


def _knots(x: Floats, inner: int, knots: Any, boundary: Any, degree: int, state: State) -> list[float]:
    """The knots with both ends. The state repeats each end as a B-spline of this degree does."""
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
    return state["knots"][degree : len(state["knots"]) - degree]


def _check_no_intercept(intercept: bool) -> None:
    if intercept:
        raise ValueError("the model has its own intercept, so leave out intercept = TRUE")


def bs(
    x: Any,
    df: int = 0,
    knots: Any = None,
    degree: int = 3,
    Boundary_knots: Any = None,
    *,
    intercept: bool = False,
    _state: State,
) -> Floats:
    _check_no_intercept(intercept)
    x = _numbers(x)
    return b_splines(_knots(x, df - degree, knots, Boundary_knots, degree, _state), degree)(x)[:, 1:]


def ns(
    x: Any,
    df: int = 1,
    knots: Any = None,
    Boundary_knots: Any = None,
    *,
    intercept: bool = False,
    _state: State,
) -> Floats:
    _check_no_intercept(intercept)
    x = _numbers(x)
    return natural_splines(x, _knots(x, df - 1, knots, Boundary_knots, 3, _state))


def as_factor(x: Any) -> pd.Categorical:
    """Values as a factor. Text is in dictionary order, as in R, and a categorical keeps its own order."""
    if isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(x)
    codes, values = pd.factorize(pd.Series(x))
    if len(values) > MAX_LEVELS and values.dtype.kind == "O":  # it will be refused, so spare the sort
        return pd.Categorical.from_codes(codes, values)
    keys = [(v.casefold(), v.swapcase()) if isinstance(v, str) else v for v in values.tolist()]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return pd.Categorical.from_codes(np.append(np.argsort(order), -1)[codes], values[order])


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> pd.Categorical:
    values = as_factor(x) if levels is None else as_factor(x).set_categories(list(levels))
    values = values.as_ordered() if ordered else values
    return values if labels is None else values.rename_categories(list(labels))


def relevel(x: Any, ref: Any, *, _state: State) -> pd.Categorical:
    """As in R, text names a level and a number counts them from 1."""
    if not _state and not isinstance(ref, str | bool):
        levels = as_factor(x).categories
        if ref not in range(1, len(levels) + 1):
            raise ValueError(
                f"a number counts the {len(levels)} levels, so name the level in quotes: '{ref}'"
            )
        ref = str(levels[int(ref) - 1])
    return _put_first(as_factor(x), ref, _state)


def _put_first(values: pd.Categorical, reference: Any, state: State) -> pd.Categorical:
    name = state.get("reference", str(reference).removesuffix(".0"))
    first = [level for level in values.categories if str(level).removesuffix(".0") == name]
    if not first and not state:
        raise ValueError(f"{reference!r} is not one of its levels")
    state["reference"] = name
    return values.reorder_categories(first + [level for level in values.categories if level not in first])


def C(x: Any, reference: Any = None, levels: Any = None, *, _state: State) -> pd.Categorical:
    values = factor(x, levels)
    return values if reference is None else _put_first(values, reference, _state)


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    _state: State,
) -> pd.Categorical | Floats:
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
    digits = next(
        d for d in range(dig_lab, 18) if len({f"{edge:.{d}g}" for edge in edges}) == len(set(edges))
    )
    names = [shape.format(f"{a:.{digits}g}", f"{b:.{digits}g}") for a, b in pairwise(edges)]
    codes[codes == len(names)] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    return pd.Categorical.from_codes(codes, names if labels is None else list(labels))


def seq(
    from_: float = 1, to: float | None = None, by: float | None = None, length_out: int | None = None
) -> list[float]:
    if length_out is None:
        from_, to = (1, from_) if to is None else (from_, to)
        by = math.copysign(1, to - from_) if by is None else by
        length_out = math.floor((to - from_) / by + 1e-10) + 1
    elif by is None:
        by = 1 if to is None else (to - from_) / max(length_out - 1, 1)
    if not 1 <= length_out <= MAX_LEVELS:
        raise ValueError(f"a sequence has from 1 to {MAX_LEVELS:,} values, not {length_out:,}")
    values = from_ + by * np.arange(length_out, dtype=float)
    if to is not None and math.isclose(values[-1], to):
        values[-1] = to
    return values.tolist()


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """Missing where the test is, or the value that it picks."""
    test, branches = as_logical(test), (as_days(each) if np.ndim(each) else each for each in (yes, no))
    yes, no = (each.astype(float) if getattr(each, "dtype", "") == "boolean" else each for each in branches)
    if (known := np.asarray(pd.notna(test))).all():
        return np.where(test, yes, no)
    return with_gaps(np.where(test.fillna(False).astype(bool), yes, no)[known], known)


def as_numeric(x: Any, units: str = "days", *, _state: State) -> Floats:
    """Numbers from text, days from dates and durations, or the number of each level of a factor."""
    if units not in _IN_A_DAY:
        raise ValueError(f"the units are one of {', '.join(_IN_A_DAY)}")
    if not isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        return _numbers(x) * _IN_A_DAY[units]
    levels = _state.setdefault("levels", pd.Categorical(x).categories.tolist())
    codes = pd.Categorical(x).set_categories(levels).codes
    return np.where(codes < 0, np.nan, codes + 1.0)


def as_utc(x: Any, tz: str = "UTC") -> Floats:
    if tz != "UTC":
        raise ValueError("text without a zone is read as UTC, so convert the column first")
    return _numbers(x)


def Surv(time: Any, time2: Any = None, event: Any = None, type: str | None = None) -> Survival:
    """As in R, the second of two arguments is the event."""
    if type not in (None, "right", "counting"):
        raise ValueError("only right-censored times are supported: write Surv(time, event)")
    if time2 is not None and event is not None:
        return Survival(time2, event, time)
    event = time2 if event is None else event
    return Survival(time, np.ones(len(time)) if event is None else event)


def strata(*columns: Any) -> pd.Series:
    """A label for each combination of values, whatever their storage, or a gap where any has one."""
    labels = []
    for factor in map(as_factor, columns):
        names = [f"{v:.15g}" if isinstance(v, float) else str(v) for v in factor.categories.tolist()]
        labels.append(pd.Series(np.array([*names, None], dtype=object)[factor.codes]))
    return reduce(lambda left, right: left + ", " + right, labels)


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if len(arguments) > (most := getattr(function, "nin", 3)):  # numpy would write to the next one
            raise ValueError(f"{function.__name__} takes {counted(most, 'argument')}")
        return function(*map(_numbers, arguments))

    return call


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

# `na.rm` is accepted and has nothing to do: a summary sees only the observed values.
_SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": lambda x, *, na_rm=True: np.mean(_numbers(x)),
    "median": lambda x, *, na_rm=True: np.median(_numbers(x)),
    "sd": lambda x, *, na_rm=True: np.std(_numbers(x), ddof=1),
    "min": lambda *values, na_rm=True: np.hstack(values, dtype=float).min(),
    "max": lambda *values, na_rm=True: np.hstack(values, dtype=float).max(),
    "sum": lambda *values, na_rm=True: np.hstack(values, dtype=float).sum(),
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1), *, na_rm=True: np.quantile(_numbers(x), probs),
}

TRANSFORMS: dict[str, Callable[..., Any]] = {
    **_ELEMENTWISE,
    **_SUMMARIES,
    **{f"np.{name}": function for name, function in (_ELEMENTWISE | _SUMMARIES).items() if name != "sd"},
    **{function.__name__: function for function in (scale, poly, bs, ns, factor, relevel, C, cut, seq, Surv)},
    "pmin": lambda *values: reduce(np.minimum, map(_numbers, values)),
    "pmax": lambda *values: reduce(np.maximum, map(_numbers, values)),
    **{name: _ELEMENTWISE["arc" + name[1:]] for name in ("asin", "atan", "asinh")},
    "I": lambda x: x,
    "offset": lambda x: x,
    "cluster": lambda x: x,
    "strata": strata,
    "c": lambda *values: list(values),
    "cbind": lambda *columns: np.column_stack([_numbers(column) for column in columns]),
    "log": lambda x, base=np.e: np.log(_numbers(x)) / np.log(base),
    "ceiling": _ELEMENTWISE["ceil"],
    "round": lambda x, digits=0: np.round(_numbers(x), digits),
    "ifelse": ifelse,
    "np.where": ifelse,
    "is.na": pd.isna,
    "as.Date": lambda x: np.floor(_numbers(x)),
    "as.POSIXct": as_utc,
    "julian": _numbers,
    "np.std": np.std,
    "center": lambda x, *, _state: scale(x, scale=False, _state=_state),
    "as.factor": factor,
    "ordered": lambda x, levels=None, labels=None: factor(x, levels, labels, ordered=True),
    "as.numeric": as_numeric,
    "as.integer": lambda x, *, _state: np.trunc(as_numeric(x, _state=_state)),
    "Treatment": lambda reference=None: reference,
    "contr.treatment": lambda base=None: base,
}

STATEFUL = frozenset(
    {"scale", "center", "poly", "bs", "ns", "relevel", "C", "cut", "as.numeric", "as.integer"}
)

"""Several methods on the same rows and the same folds."""

import textwrap
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from hiersel import selection
from hiersel.arrays import Floats, Ints
from hiersel.errors import HierselError, HierselWarning, check_choice, counted, warn
from hiersel.model.printout import WIDTH
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.folds import held_out_rows, other_rows
from hiersel.pipeline.options import check_count, read_folds, read_sample, with_clear_options
from hiersel.pipeline.tracing import Request
from hiersel.pipeline.validation import held_out_losses, pool_losses
from hiersel.prediction import shrunken
from hiersel.prediction.predictor import Predictor
from hiersel.terms.marginality import count_products, is_admitted

METHODS = ("forward", "lasso", "convex", "shrink", "glmnet", "hierNet")
_SHARED = ("family", "power", "ties", "force", "weights", "counts", "groups", "missing")
"""The options that settle the rows and their loss, which no method may have to itself."""
_NO_HIERARCHY = ("shrink", "glmnet")
_MOST_TERMS_SHOWN = 20
_KEY = (
    "loss is held out, and se is its standard error over the folds. lacking_parent counts the products "
    "without all their parents."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    table
        A row per method. `loss` is the held-out mean squared error or mean deviance, and `se` its standard
        error over the folds. `terms`, `interactions` (squares included), `lacking_parent` and `seconds`
        describe the fit to all rows, tuning included.
    terms
        A row per term that some method chose, most often chosen first, with True under those that did.
        shrink chooses none, and has no column.
    fits
        Each method's fit to all rows.
    unavailable
        Why each of the other methods was not run.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> hiersel.compare("y ~ .^2", data, methods=["forward", "lasso"]).table["terms"].to_dict()
    {'forward': 3, 'lasso': 3}
    """

    table: pd.DataFrame
    terms: pd.DataFrame
    fits: Mapping[str, Any]
    unavailable: Mapping[str, str]
    heading: str

    def _shown(self) -> list[pd.DataFrame]:
        formats: dict[str, Any] = {"loss": partial(_rounded, 4), "se": partial(_rounded, 2)}
        formats["seconds"] = "{:.3f}".format
        table = self.table.assign(**{name: self.table[name].map(f) for name, f in formats.items()})
        marks = self.terms.head(_MOST_TERMS_SHOWN).map(lambda is_chosen: "x" if is_chosen else ".")
        return [part.rename_axis(None) for part in (table, marks) if len(part)]

    def _notes(self) -> list[str]:
        hidden = len(self.terms) - _MOST_TERMS_SHOWN
        notes = [_KEY + " x marks a term that the method selected." * bool(len(self.terms))]
        notes += ["shrink keeps every term, and selects none."] * ("shrink" in self.fits)
        notes += [f"Not shown: {counted(hidden, 'more term')}."] * (hidden > 0)
        return notes + [f"{method} was not run. {why}" for method, why in self.unavailable.items()]

    def __repr__(self) -> str:
        notes = "\n".join(textwrap.fill(note, WIDTH) for note in self._notes())
        return "\n\n".join([self.heading, *(part.to_string() for part in self._shown()), notes]).strip()

    def _repr_html_(self) -> str:
        tables = "".join(part.to_html(border=0) for part in self._shown())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(self.heading)}</strong></p>'
            f"{tables}<p><small>{'<br>'.join(map(escape, self._notes()))}</small></p></div>"
        )


def _rounded(digits: int, value: float) -> str:
    """To so many significant digits, with commas between the thousands."""
    return f"{Decimal(f'{value:.{digits}g}'):,f}"


@with_clear_options
def compare(
    formula: str,
    data: Any,
    *,
    methods: Sequence[str] | None = None,
    folds: Any = 5,
    family: str = "gaussian",
    power: float = 1.5,
    ties: selection.Ties = "efron",
    hierarchy: str | None = None,
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    missing: selection.Missing = "available",
    options: Mapping[str, Mapping[str, Any]] | None = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Compare hiersel's methods with R's glmnet and hierNet, by held-out loss and by what they select.

    Every method gets the same folds, and repeats its whole search and tuning inside each.

    The other parameters are those of `hiersel.forward`.

    Parameters
    ----------
    methods
        Some of "forward", "lasso", "convex", "shrink", "glmnet" and "hierNet". By default, all that are
        installed and can take this problem; the result says why the others were not run.
    folds
        A count, a column's name, or a fold label for each row. With `groups`, folds keep them whole.
    hierarchy
        For all but glmnet and shrink. By default each has its own: weak for hierNet, strong for the rest.
    options
        Further options for single methods, such as ``{"glmnet": {"criterion": "cv1se"}}``.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> result = hiersel.compare("y ~ .^2", data, methods=["forward", "lasso"])
    >>> result.terms.loc["x1:x2"].to_dict()
    {'forward': True, 'lasso': True}
    """
    given = dict(locals())
    chosen, options = _read_methods(methods, options or {})
    shared = {name: given[name] for name in (*_SHARED, "squares")}
    # Here every fault in the formula or the data is raised, and every warning about them given, once.
    sample = read_sample(formula, data, shared | {"hierarchy": hierarchy or "strong"}, (folds,))
    sample = sample if counts is None else sample.repeated()
    held = held_out_rows(
        sample, read_folds(sample, folds), None if seed is None else check_count("seed", seed, 0)
    )

    fits, rows, unavailable, warned = {}, {}, {}, dict.fromkeys(sample.dropped, False)
    for method in chosen:
        own: dict[str, Any] = {"hierarchy": hierarchy} if hierarchy and method not in _NO_HIERARCHY else {}
        own = {**shared, "seed": seed, **own, **options.get(method, {})}
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", HierselWarning)
                request, jobs = _plan(method, formula, data, (folds,), own, n_jobs)
                bar = Progress(progress, method, "fold", len(held))
                losses, said = zip(*run_tasks(_fold, request.repeated(), held, jobs, bar))
                start = time.perf_counter()  # after the folds, so that loading code is not counted
                fits[method] = _run(request)
                seconds = time.perf_counter() - start
        except HierselError as error:
            if methods is not None or method in options or not fits:
                raise
            unavailable[method] = str(error)
            continue
        warned = {str(each.message): True for each in caught} | warned
        if unsaid := [message for each in said for message in each if message not in warned]:
            warned[f"Within a fold of {method}: {unsaid[0]}"] = True
        loss, se = pool_losses(sample, held, np.array(losses))
        rows[method] = {"loss": loss[0], "se": se[0], **_counts(fits[method]), "seconds": seconds}
    for message in filter(warned.get, warned):
        warn(message)

    heading = f"Held-out {sample.family.loss} on {len(held)} shared folds, "
    heading += f"and the fits to all {counted(len(sample), 'row')}"
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    return Comparison(table, _who_chose(fits), fits, unavailable, heading)


def _read_methods(
    methods: Sequence[str] | None, options: Mapping[str, Mapping[str, Any]]
) -> tuple[list[str], Mapping[str, Mapping[str, Any]]]:
    names = METHODS if methods is None else [methods] if isinstance(methods, str) else methods
    chosen = list(dict.fromkeys("hierNet" if name == "hiernet" else name for name in names))
    for method in chosen or [""]:
        check_choice("methods", method, METHODS)
    for method, own in options.items():
        check_choice("options", method, chosen)
        if not isinstance(own, Mapping) or own.keys() & _SHARED:
            raise HierselError(
                f"options[{method!r}] must be a dict of that method's own options. Give {', '.join(_SHARED)} "
                "to compare itself, since all methods share them."
            )
    return chosen, options


def _plan(
    method: str,
    formula: str,
    data: Any,
    reserved: tuple[Any, ...],
    options: dict[str, Any],
    n_jobs: int | None,
) -> tuple[Request, int | None]:
    """The request, and on how many workers its folds may run."""
    if method == "shrink" or method in selection.CALLS:
        request = shrunken.request if method == "shrink" else partial(selection.request, method)
        return request(formula, data, reserved, **{"progress": False, **options}), n_jobs
    from hiersel.r import calls, session

    return calls.request(method, formula, data, reserved, **options), 1 if session.calling_r else n_jobs


def _run(request: Request) -> Predictor:
    return shrunken.run(request) if request.method == "shrink" else selection.run(request)


def _fold(request: Request, held: Ints) -> tuple[Floats, list[str]]:
    """The loss of the held rows, and the warnings of the fit without them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HierselWarning)
        fit = _run(request.take(other_rows(request.sample, held)))
    return held_out_losses(request.sample, held, fit.path, [fit.step]), [str(each.message) for each in caught]


def _counts(fit: Predictor) -> dict[str, int]:
    model = frozenset(fit.record.terms)
    return {
        "terms": len(model),
        "interactions": count_products(model),
        "lacking_parent": sum(not is_admitted(term, model, "strong") for term in model),
    }


def _who_chose(fits: Mapping[str, Predictor]) -> pd.DataFrame:
    fits = {method: fit for method, fit in fits.items() if method != "shrink"}
    places = {
        label: (len(term), -len(set(term)), tuple(term))
        for fit in fits.values()
        for label, term in zip(fit.terms, fit.record.terms)
    }
    labels = pd.Index(sorted(places, key=places.__getitem__), name="term")
    table = pd.DataFrame({method: labels.isin(fit.terms) for method, fit in fits.items()}, labels)
    return table.iloc[np.argsort(-table.to_numpy().sum(axis=1), kind="stable")]

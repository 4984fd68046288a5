"""What the R package calls through reticulate. Plain values go back, and errors go back as text."""

import atexit
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from hiersel import selection, simulate
from hiersel.diagnostics.graph import term_graph
from hiersel.errors import HierselError, HierselWarning
from hiersel.fit import Fit
from hiersel.model import saving
from hiersel.model.effects import effects
from hiersel.model.formulas import r_coefficients
from hiersel.pipeline.restoring import with_rows
from hiersel.r import calls, session
from hiersel.resampling.comparison import compare
from hiersel.resampling.inference import infer
from hiersel.resampling.stability import stability
from hiersel.rpackage.convert import Speller, read_data, read_option
from hiersel.rpackage.penalty import at_lambda

Values = dict[str, Any]

_ANALYSES: dict[str, Callable[..., Any]] = {
    "infer": infer,
    "stability": stability,
    "check_two_stage": selection.check_two_stage,
}
_FOR_PRINTING = ("facts", "notes", "models")


def connect(run_script: Callable[[str, str, Values], Values]) -> None:
    """Have the calling R session run glmnet and hierNet."""
    session.calling_r = lambda *request: {
        name: np.atleast_1d(value) for name, value in run_script(*request).items()
    }


def stop_workers() -> None:
    """R exits without finalising Python, which would leave the processes of `n_jobs` running."""
    if "joblib" in sys.modules:
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        atexit._run_exitfuncs()  # joblib's temporary folders and locks


def answer(name: str, arguments: Values, spelling: Values) -> Values:
    """The `value` of one of `Calls`'s methods or else its `error`, and its `warnings`."""
    speller, result = Speller(spelling or {}), {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HierselWarning)
        try:
            if "data" in arguments:
                sent = arguments["data"]
                arguments["data"] = (
                    [read_data(**each) for each in sent]
                    if isinstance(sent, list)
                    else sent and read_data(**sent)
                )
            if "options" in arguments:
                arguments["options"] = read_option(arguments["options"] or {})
            result["value"] = getattr(Calls(speller), name)(**arguments)
        except Exception as error:
            cause = str(error) if isinstance(error, HierselError) else f"{type(error).__name__}: {error}"
            result["error"] = speller.text(cause)
    return result | {"warnings": list(dict.fromkeys(speller.text(str(each.message)) for each in caught))}


class Calls:
    """The calls. `spell` rewrites their text for R."""

    def __init__(self, spell: Speller) -> None:
        self.spell = spell

    def fit(self, method: str, formula: str, data: Any, options: Values) -> Values:
        if method in ("glmnet", "hierNet"):
            return self.describe(selection.run(calls.request(method, formula, data, **options)))
        return self.describe(selection.run(selection.request(method, formula, data, **options)))

    def describe(self, fit: Fit) -> Values:
        """All that the R object holds. `saved` is a saved file's text, and `formula` has Python's names."""
        training = fit.path.rows("This")
        rows, link = training.sample.table.rows, fit.predict(type="link").to_numpy()
        return {
            "handle": fit,
            "saved": saving.dumps(fit.path, fit.step, fit.criterion),
            "formula": fit.formula,
            "terms": list(map(self.spell.name, fit.terms)),
            "rows": np.arange(len(link)) + 1.0 if rows is None else rows + 1.0,
            "link": link,
            "fitted": fit.path.family.mean(link),
            "residuals": fit.resid.to_numpy(),
            "y": training.sample.response.y,
            "weights": training.sample.response.prior_weights,
            "n": fit.path.metadata.n,
            "is_refitted": fit.record.refitted,
            "is_separated": bool(fit.record.separated),
            "glance": self.spell.table(fit.glance()),
            "path": self.spell.table(fit.path.table),
        }

    def coefficients(self, fit: Fit, contrasts: Values) -> list[Any]:
        """The intercept, and the coefficients of each term of `fit.formula` under R's `contrasts`.

        Those have the `levels` of each factor or logical column, and a `matrix` with a row for each.
        """
        coding, bases = fit.path.coding, dict(fit.path.coding.bases)
        for j, variable in coding.variables.items():
            if own := (contrasts or {}).get(str(variable.source)):
                order = [own["levels"].index(str(level)) for level in variable.levels or ("FALSE", "TRUE")]
                bases[j,] = coding.bases[j,].recoded(own["matrix"][order])
        return [r_coefficients(fit.model, replace(coding, bases=bases))]

    def restore(self, saved: str, data: Any) -> Fit:
        with warnings.catch_warnings(action="ignore", category=HierselWarning):  # the fit gave them
            return with_rows(Fit(*saving.loads(saved)), data, {})

    def at(self, fit: Fit, options: Values) -> Values:
        if "s" in options:
            return self.describe(at_lambda(fit, options["s"]))
        return self.describe(
            fit.at(options["step"]) if "step" in options else fit.select(options["criterion"])
        )

    def predict(self, fit: Fit, data: Any, options: Values) -> Any:
        return fit.predict(data, **options).to_numpy()

    def summary(self, fit: Fit, estimates: Values) -> Values:
        return {"text": self.spell.text(self._as_written(fit).summary())}

    def _as_written(self, fit: Fit) -> Fit:
        """A long formula is cut short for display, and could not be respelt after that."""
        metadata = fit.path.metadata
        written = replace(metadata, formula=self.spell.spelling.get(metadata.formula, metadata.formula))
        return replace(fit, path=replace(fit.path, metadata=written))

    def page(self, fit: Fit, file: str, frequencies: Values | None, options: Values) -> None:
        if frequencies is not None:
            table = pd.DataFrame({"frequency": pd.Series(frequencies or {}, dtype=float)})
            options["stability"] = SimpleNamespace(table=table)
        path = self._as_written(fit).to_html(file, **options)
        path.write_text(self.spell.page(path.read_text(encoding="utf-8")), encoding="utf-8")

    def drawing(self, fit: Fit) -> Values:
        """What the path, the criterion and the graph are drawn from. `sizes` is (steps, terms)."""
        from hiersel.explorer.payload import payload

        data = payload(fit)
        sizes = np.zeros((len(data["steps"]), len(data["terms"])))
        for k, step in enumerate(data["steps"]):
            sizes[k, step["terms"]] = step["sizes"]
        criterion = data["criterion"]
        return {
            "sizes": sizes,
            "terms": [term | {"label": self.spell.name(term["label"])} for term in data["terms"]],
            "variables": self.spell.table(pd.DataFrame(data["variables"], columns=["label", "angle"])),
            "criterion": criterion["name"],
            "values": np.array(criterion["values"], dtype=float),
            "errors": np.array(criterion["errors"] or [], dtype=float),
        }

    def effects(self, fit: Fit, options: Values) -> list[Values]:
        response = self.spell.name(
            fit.path.family.axis(fit.path.metadata.response, fit.path.metadata.classes)
        )
        return [
            vars(each) | {"response": response}
            for each in effects(fit.model, spell=self.spell.name, **options)
        ]

    def diagnose(self, fit: Fit, name: str, options: Values) -> Values:
        """One of the fit's diagnostics."""
        return self._report(getattr(fit, name)(**options))

    def analyse(self, name: str, formula: str, data: Any, options: Values) -> Values:
        """One of the calls that take a formula and return a report."""
        return self._report(_ANALYSES[name](formula, data, **options))

    def _report(self, result: Any) -> Values:
        """Its printed text, its tables, and its other plain values."""
        tables = {}
        report: Values = {"text": self.spell.text(repr(result))}
        names = ["table"] if isinstance(result, pd.DataFrame | pd.Series) else dir(result)
        for name in (name for name in names if name[0] != "_" and name not in _FOR_PRINTING):
            value = getattr(result, name)
            if isinstance(value, pd.DataFrame):
                tables[name] = self.spell.table(value)
            elif isinstance(value, bool | np.bool_):
                report[name] = bool(value)
            elif isinstance(value, list | pd.Index):
                report[name] = [self.spell.name(str(each)) for each in value]
        if "frequency" in result.table:  # under Python's own labels, for the explorer
            report["frequencies"] = result.table["frequency"].to_dict()
        return report | {"tables": tables}

    def compare(self, formula: str, data: Any, options: Values) -> Values:
        comparison = compare(formula, data, **options)
        fits = {method: self.describe(fit) for method, fit in comparison.fits.items()}
        unavailable = {method: self.spell.text(why) for method, why in comparison.unavailable.items()}
        return self._report(comparison) | {"fits": fits, "unavailable": unavailable}

    def term_graph(self, formula: str, data: Any, squares: bool, ask: str, options: Values) -> Any:
        """An attribute of the graph, or what one of its methods returns."""
        found = getattr(term_graph(formula, data, squares), ask)
        return self._spelt(found(**options) if callable(found) else found)

    def _spelt(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._spelt, value))
        return (
            self.spell.text(value)
            if isinstance(value, str)
            else value
            if isinstance(value, bool)
            else float(value)
        )

    def simulate(self, name: str, options: Values) -> Values:
        data, truth = getattr(simulate, name)(**options)
        return {"data": self.spell.table(data), "truth": truth}

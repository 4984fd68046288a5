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
from hiersel.formula.syntax import columns_of
from hiersel.model import contrasts
from hiersel.model.printout import Summary
from hiersel.pipeline.restoring import with_rows
from hiersel.prediction import saving, shrunken
from hiersel.prediction.predictor import Predictor
from hiersel.r import calls, session
from hiersel.resampling.comparison import compare
from hiersel.resampling.findings import Inference
from hiersel.resampling.inference import infer
from hiersel.resampling.modifiers import modifiers
from hiersel.resampling.stability import stability
from hiersel.rpackage import coefficients, reports
from hiersel.rpackage.convert import Speller, read_data, read_option
from hiersel.rpackage.penalty import at_lambda
from hiersel.rpackage.replays import Replays
from hiersel.terms.marginality import variables_in

Values = dict[str, Any]

_ANALYSES: dict[str, Callable[..., Any]] = {
    "infer": infer,
    "modifiers": modifiers,
    "stability": stability,
    "check_two_stage": selection.check_two_stage,
}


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
        if method == "shrink":
            return self.describe(shrunken.run(shrunken.request(formula, data, **options)))
        return self.describe(selection.run(selection.request(method, formula, data, **options)))

    def describe(self, fit: Predictor) -> Values:
        """All that the R object holds. `saved` is a saved file's text, and `formula` has Python's names."""
        sample, coding = fit.path.rows("This").sample, fit.path.coding
        used = [*(coding.variables[j] for j in variables_in(fit.record.terms)), *coding.offsets]
        clusters = sample.specification.specials.get("cluster")
        found = {
            "handle": fit,
            "saved": fit.dumps(),
            "terms": list(map(self.spell.name, fit.terms)),
            "needed": list(dict.fromkeys(name for each in used for name in columns_of(each.source))),
            "strata": list(columns_of(coding.strata.source)) if coding.strata else [],
            "cluster": list(columns_of(clusters)) if clusters else [],
            "rows": sample.table.places + 1.0,
            "link": fit.predict(type="link").to_numpy(),
            "fitted": fit.fittedvalues.to_numpy(),
            "residuals": fit.resid.to_numpy(),
            "y": sample.response.y,
            "weights": sample.response.prior_weights,
            "offset": sample.response.offset if sample.offsets else None,
            "classes": [self.spell.cell(str(each)) for each in fit.path.metadata.classes or ()],
            "ancillary": fit.ancillary.to_numpy(),
            "n": fit.path.metadata.n,
            "is_refitted": fit.record.refitted,
            "is_separated": bool(fit.record.separated),
            "glance": self.spell.table(fit.glance()),
        }
        if isinstance(fit, Fit):
            return found | {"formula": fit.formula, "path": self.spell.table(fit.path.table)}
        return found | {"tidy": self.spell.table(fit.tidy())}

    def coefficients(self, fit: Fit, contrasts: Values) -> list[Values]:
        return coefficients.under_contrasts(fit, contrasts or {})

    def restore(self, saved: str, data: Any) -> Predictor:
        with warnings.catch_warnings(action="ignore", category=HierselWarning):  # the fit gave them
            return with_rows(saving.loads(saved, None, Fit), data, {})

    def at(self, fit: Fit, options: Values) -> Values:
        if "s" in options:
            return self.describe(at_lambda(fit, options["s"]))
        return self.describe(
            fit.at(options["step"]) if "step" in options else fit.select(options["criterion"])
        )

    def predict(self, fit: Predictor, data: Any, options: Values) -> Any:
        return fit.predict(data, **options).to_numpy()

    def summary(self, fit: Fit, estimates: Values | None) -> Values:
        """`estimates` are R's own coefficients, if the model has any."""
        first, *others = map(self.spell.section, fit.summary().sections)
        parts = [coefficients.with_estimates(first, fit, estimates) if estimates else first, *others]
        return {"text": str(Summary.of(*parts)), "sections": [part._asdict() for part in parts]}

    def page(self, fit: Fit, file: str, frequencies: Values | None, options: Values) -> None:
        if frequencies is not None:
            table = pd.DataFrame({"frequency": pd.Series(frequencies or {}, dtype=float)})
            options["stability"] = SimpleNamespace(table=table)
        written = replace(fit.path, metadata=replace(fit.path.metadata, formula=self.spell.formula))
        path = replace(fit, path=written).to_html(file, **options)
        path.write_text(self.spell.page(path.read_text(encoding="utf-8")), encoding="utf-8")

    def drawing(self, fit: Fit) -> Values:
        return reports.drawing(fit, self.spell)

    def panels(self, fit: Predictor | Inference, options: Values) -> list[Values]:
        return reports.panels(fit, self.spell, options)

    def effects(self, fit: Any, replays: Values | None, data: Any, options: Values) -> Values:
        """Of a fit or an inference. `replays` lets R compute its own calls again."""
        if not replays:
            table = fit.effects(data=data, **options)
        elif isinstance(fit, Inference):
            table = replace(fit, _fits=Replays(**replays).of_inference(fit._fits)).effects(
                data=data, **options
            )
        else:
            model, sample = Replays(**replays).of_fit(fit)
            table = contrasts.effects(model, sample, data=data, classes=fit.path.metadata.classes, **options)
        return self.spell.table(table)

    def shares(self, fit: shrunken.Shrunken) -> Values:
        return self.spell.table(fit.importance().to_frame())

    def diagnose(self, fit: Fit, name: str, options: Values) -> Values:
        """One of the fit's diagnostics."""
        return reports.report(getattr(fit, name)(**options), self.spell)

    def analyse(self, name: str, formula: str, data: Any, options: Values) -> Values:
        """One of the calls that take a formula and return a report. R asks more of an inference later."""
        result = _ANALYSES[name](formula, data, **options)
        return reports.report(result, self.spell) | ({"handle": result} if name == "infer" else {})

    def compare(self, formula: str, data: Any, options: Values) -> Values:
        comparison = compare(formula, data, **options)
        fits = {method: self.describe(fit) for method, fit in comparison.fits.items()}
        unavailable = {method: self.spell.text(why) for method, why in comparison.unavailable.items()}
        return reports.report(comparison, self.spell) | {"fits": fits, "unavailable": unavailable}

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

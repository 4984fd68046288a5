"""The findings of each kind of result: a selected model, one that `infer` estimated, or a shrunken one."""

import re
from collections.abc import Iterator
from typing import Any

from hiersel.diagnostics.evidence import evidence
from hiersel.errors import HierselError, check_choice, counted
from hiersel.explorer.findings import Findings, Verdict, largest, sifted
from hiersel.formula.spelling import spell_term
from hiersel.model.effects import Effects
from hiersel.model.fit import BaseFit
from hiersel.model.path import Metadata
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.terms.marginality import is_interaction

_NO_ROWS = "A saved model has no rows, so no residuals or verdicts. Load it with data= to see them."


def has_path(result: Any) -> bool:
    return isinstance(result, BaseFit) and not hasattr(result, "shares")


def findings_of(result: Any, is_tested: bool = True, inference: Any = None) -> Findings:
    check_choice("evidence", is_tested, (True, False))
    effects = Effects.of(result)
    if has_path(result):
        banded = None if inference is None else _banded(inference, effects)
        notes = list(_notes(result, banded is not None))
        return sifted(effects, _verdicts(result, is_tested), why_chosen(result), notes, banded)
    if hasattr(result, "shares"):
        shares = ", ".join(f"{share:.0%} {kind}" for kind, share in result.shares.items())
        reason = "Every term is kept and shrunk, for prediction. None has been tested, so none is a finding."
        return largest(effects, f"The model is {shares}.", reason, [_NO_ROWS] * (not effects.training))
    verdicts = {}
    for term in (term for term in effects.terms if len(term) > 1):
        p = result.table.loc[label := effects.model.coding.label(term), "p_value"]
        holds = bool(p < 1 - result.level)
        verdicts[label] = Verdict(f"{'holds, with' if holds else 'has'} p = {p:.2g}", holds)
    reason = "The terms were selected on some rows, and are estimated and drawn on the others."
    return sifted(effects, verdicts, reason, ["The p-values are not adjusted for multiple tests."], None)


def caption(result: Any) -> tuple[str, str]:
    """The formula, and a line on the method and the data."""
    if isinstance(result, BaseFit):
        formula, facts = result.path.metadata.formula, list(_facts(result.path.metadata))
    else:
        sample = result._sample
        formula = sample.specification.formula
        facts = ["Inference after selection", sample.family.name, counted(len(sample), "held-out row")]
    return formula if len(formula) <= 300 else f"{formula[:300]}…", " · ".join(facts)


def _facts(metadata: Metadata) -> Iterator[str]:
    yield from (metadata.title, metadata.family)
    yield counted(metadata.nobs, "row") + (
        f" in {counted(metadata.groups, 'group')}" if metadata.groups else ""
    )
    yield counted(sum(metadata.offered), "term") + " offered"


def _banded(inference: Any, effects: Effects) -> Effects | None:
    if isinstance(inference, BaseFit) or not hasattr(inference, "held_out"):
        raise HierselError(f"inference must be the result of hiersel.infer, not {type(inference).__name__}.")
    if effects.model.family.has_parts:
        raise HierselError("infer gives a multinomial model's lines no intervals. See its effects() instead.")
    if inference.held_out is not None and inference.model is None:  # its split selected nothing
        return None
    banded = Effects.of(inference)
    if (banded.outcome.response, banded.model.family) != (effects.outcome.response, effects.model.family):
        raise HierselError(
            "inference is of another response or family. Call hiersel.infer as the fit was called."
        )
    return banded


def _notes(fit: BaseFit, has_bands: bool) -> Iterator[str]:
    record = fit.record
    if fit.path.training is None:
        yield _NO_ROWS
    if has_bands:
        yield "A plot with bands shows infer's model, on rows that its selection did not see."
    if fit.path.metadata.groups:
        yield (
            f"The tests allow for a correlation of {record.correlation:.2f} within groups, and the effects "
            "are averaged over the population."
        )
    if not record.refitted:
        yield "The effects are shrunk by the penalty."
    if record.separated:
        yield "The outcome is perfectly separated, so the sizes of these effects are not to be relied on."
    if not record.converged:
        yield "This step did not converge."


def _verdicts(fit: BaseFit, is_tested: bool) -> dict[str, Verdict]:
    """Those of `evidence()`, the most tempting product first; or else what the search recorded."""
    path = fit.path
    if not is_tested or path.training is None:
        sure = set(fit.record.terms).difference(path.metadata.forced) if fit.record.holds else set()
        return {path.coding.label(term): Verdict("holds", True) for term in sure if is_interaction(term)}
    table = evidence(fit).sort_values("alone", ascending=False, kind="stable")
    labels = path.training.sample.specification.labels
    others = {spell_term(term, labels) for term in path.metadata.rejected if not is_interaction(term)}
    return {
        label: Verdict(_without_rows(text), bool(holds))
        for label, text, holds in zip(table.index, table["verdict"], table["holds"])
        if label not in others
    }


def _without_rows(verdict: str) -> str:
    """A row's label could be a person's name, and the page is for sharing."""
    rows = re.match(r"rests on row(s?) .*?(; it is aliased .*)?$", verdict, re.DOTALL)
    return f"rests on {'a few rows' if rows[1] else 'one row'}{rows[2] or ''}" if rows else verdict


def criterion_name(fit: BaseFit) -> str:
    if fit.criterion not in VALIDATION_CRITERIA:
        return fit.criterion.upper()
    return "CV error" if fit.path.family.is_quadratic else "CV deviance"


def why_chosen(fit: BaseFit) -> str:
    """One sentence on the step that the criterion picks."""
    path, name = fit.path, criterion_name(fit)
    chosen, values = path.best(fit.criterion), path.values(fit.criterion)
    eligible = [k for k, step in enumerate(path.steps) if step.eligible]
    lowest, passed = min(eligible, key=values.__getitem__), len(path) - len(eligible)
    if fit.criterion == "cv1se" and lowest != chosen:
        why = f"it is the simplest model within one standard error of the lowest {name}, at step {lowest}"
    else:
        why = f"it has the lowest {name} on the path"
    if passed:
        why += f", leaving aside {counted(passed, 'step')} with more terms than max_terms allows"
    shown = "" if fit.step == chosen else f"This is step {fit.step}. "
    return f"{shown}Step {chosen} was chosen because {why}."

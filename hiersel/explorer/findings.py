"""What a model found, and how far to believe it: the first thing that the explorer shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hiersel.diagnostics.evidence import evidence
from hiersel.errors import check_choice, counted, listing
from hiersel.explorer.sentences import describe
from hiersel.model.effects import Effect, Effects
from hiersel.model.fit import BaseFit
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.terms.marginality import Term, is_interaction, nominal

MOST_CARDS = 9
MAIN_CARDS = 3


class Verdict(NamedTuple):
    """`holds` is None for a product that was not tested."""

    text: str
    holds: bool | None


class Card(NamedTuple):
    label: str
    verdict: Verdict | None
    sentence: str
    effects: Effects
    effect: Effect


class Group(NamedTuple):
    """`more` names the terms that have no card."""

    title: str
    cards: list[Card]
    more: str


@dataclass(frozen=True, eq=False)
class Findings:
    """`rejected` has a product's name and its verdict."""

    headline: str
    reason: str
    groups: list[Group]
    rejected: list[tuple[str, str]]
    notes: list[str]


def spelling_key(label: object) -> str:
    """b:a in one formula is a:b in another."""
    return ":".join(sorted(str(label).split(":")))


def verdicts_of(fit: BaseFit, is_tested: bool) -> dict[str, Verdict]:
    """Those of `evidence()`, or without the rows what the search recorded."""
    path = fit.path
    if is_tested and path.training is not None:
        table = evidence(fit).sort_values("alone", ascending=False, kind="stable")
        return {
            # A row's label could be a person's name, and the page is for sharing.
            label: Verdict(re.sub(r"^rests on row(s?) .*", _few_rows, text, flags=re.DOTALL), bool(holds))
            for label, text, holds in zip(table.index, table["verdict"], table["holds"])
            if _is_product(label, fit)
        }
    sure = set(fit.record.terms).difference(path.metadata.forced) if fit.record.holds else set()
    return {path.coding.label(term): Verdict("holds", True) for term in sure if is_interaction(term)}


def _few_rows(match: re.Match[str]) -> str:
    return "rests on a few rows" if match[1] else "rests on one row"


def _is_product(label: str, fit: BaseFit) -> bool:
    labels = fit.path.rows("This").sample.specification.labels
    return ":" in label and not any(
        label in (own, f"s({own})", f"I({own}^2)") for own in labels if ":" in own
    )


def find(
    effects: Effects,
    verdicts: Mapping[str, Verdict],
    reason: str,
    notes: Sequence[str],
    banded: Effects | None,
) -> Findings:
    """`banded` are effects with intervals, which are drawn for each term that they have too."""
    label, untested = effects.model.coding.label, Verdict("not tested", None)
    products = {term: verdicts.get(label(term), untested) for term in effects.terms if is_interaction(term)}
    kept = [term for term, verdict in products.items() if verdict.holds is not False]
    curves = list(
        {term[0]: term for term in effects.terms[::-1] if term not in products and term[1:]}.values()
    )
    curves.sort(key=effects.terms.index)
    drawn = {j for term in (*kept, *curves) for j in term}
    mains: list[Term] = [term for term in effects.terms if len(term) == 1 and term[0] not in drawn]
    twins = {spelling_key(banded.model.coding.label(term)): term for term in banded.terms} if banded else {}

    def card(term: Term) -> Card:
        own, same = effects, twins.get(spelling_key(label(nominal(term))))
        if banded and same:
            own = banded
        effect = own.effect(own.order(same or term))
        return Card(label(term), products.get(term), describe(own, effect), own, effect)

    def group(title: str, terms: list[Term], most: int) -> Group:
        rest = listing(list(map(label, terms[most:])), 30)
        return Group(title, list(map(card, terms[:most])), rest and f"{'Also ' * bool(most)}{rest}.")

    held = sum(products[term].holds is True for term in kept)
    groups = [
        group("Interactions that hold" if held == len(kept) else "Interactions", kept, MOST_CARDS),
        group("Curves", curves, MOST_CARDS),
        group("Other main effects" if drawn else "Main effects", mains, 0 if drawn else MAIN_CARDS),
    ]
    selected, shown = set(map(label, products)), set(map(label, kept))
    rejected = [
        (name, f"in this model, but {verdict.text}" if name in selected else verdict.text)
        for name, verdict in verdicts.items()
        if name not in shown
    ]
    headline = " ".join(_headline(held, len(kept) - held, len(curves), len(rejected), bool(effects.terms)))
    return Findings(headline, reason, [g for g in groups if g.cards or g.more], rejected, list(notes))


def _headline(held: int, untested: int, curves: int, rejected: int, has_terms: bool) -> Iterator[str]:
    if held:
        yield f"{counted(held, 'interaction')} hold{'s' * (held == 1)}."
    if untested:
        yield f"{counted(untested, 'interaction')} {'is' if untested == 1 else 'are'} in the model, untested."
    if not held + untested:
        yield "No interaction was found." if has_terms else "This model has no terms."
    if curves:
        yield f"{counted(curves, 'effect')} {'is' if curves == 1 else 'are'} curved."
    if rejected:
        yield f"{counted(rejected, 'product')} {'was' if rejected == 1 else 'were'} rejected."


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


def findings_of(fit: BaseFit, is_tested: bool = True, inference: Any = None) -> Findings:
    check_choice("evidence", is_tested, (True, False))
    path, record, notes = fit.path, fit.record, []
    banded = None if inference is None else Effects.of(inference)
    if path.training is None:
        notes.append(
            "A saved model has no rows, so no residuals or verdicts. Load it with data= to see them."
        )
    if banded:
        notes.append(
            "A plot with bands is of infer's model, estimated on rows that the selection did not see."
        )
    if not record.refitted:
        notes.append("The effects are shrunk by the penalty.")
    if record.separated:
        notes.append(
            "The outcome is perfectly separated, so the sizes of these effects are not to be relied on."
        )
    if not record.converged:
        notes.append("This step did not converge.")
    return find(Effects.of(fit), verdicts_of(fit, is_tested), why_chosen(fit), notes, banded)

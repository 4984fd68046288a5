"""What a model found, and how far to believe it: the first thing that the explorer shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hiersel.errors import listing
from hiersel.explorer.sentences import describe
from hiersel.model.effects import Effect, Effects
from hiersel.terms.marginality import Term, is_interaction, variables_in

MOST_CARDS, FEW_CARDS, MOST_NAMED = 8, 4, 20
UNSOUND = "Products in the model that do not hold"
OMITTED, REJECTED = "Products that hold, but were not selected", "Rejected products"
_HEADLINES = (
    ("1 interaction holds.", "{:,} interactions hold."),
    ("1 interaction is in the model, untested.", "{:,} interactions are in the model, untested."),
    ("1 product in the model does not hold.", "{:,} products in the model do not hold."),
    ("The model has no interaction.",),
    ("1 product outside the model holds.", "{:,} products outside the model hold."),
    ("1 effect is curved.", "{:,} effects are curved."),
    ("1 product was rejected.", "{:,} products were rejected."),
)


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
    """Under each title `lists` has products' names and verdicts. `effects` has the key to the plots."""

    headline: str
    reason: str
    groups: list[Group]
    lists: dict[str, list[tuple[str, str]]]
    notes: list[str]
    effects: Effects


def spelling_key(label: object) -> str:
    """b:a in one formula is a:b in another."""
    return ":".join(sorted(str(label).split(":")))


def _curves(effects: Effects) -> list[Term]:
    """Each curved variable's largest square or curve."""
    found: dict[int, Term] = {}
    for term in effects.terms:
        if len(term) > 1 and not is_interaction(term):
            found.setdefault(term[0], term)
    return list(found.values())


def _groups(
    effects: Effects,
    terms: Mapping[str, tuple[list[Term], int]],
    verdicts: Mapping[Term, Verdict],
    banded: Effects | None = None,
) -> list[Group]:
    """Under each title, cards for so many of its terms. Those that `banded` has too are drawn from that."""
    label = effects.model.coding.label
    twins = {spelling_key(banded.model.coding.label(term)): term for term in banded.terms} if banded else {}

    def card(term: Term) -> Card:
        twin = twins.get(spelling_key(label(term)))
        own = banded if banded and twin else effects
        effect = own.effect(own.order(twin or term))
        return Card(label(term), verdicts.get(term), describe(own, effect), own, effect)

    def group(title: str, own: list[Term], most: int) -> Group:
        rest = listing(list(map(label, own[most:])), MOST_NAMED)
        return Group(title, list(map(card, own[:most])), rest and f"{'Also ' * bool(most)}{rest}.")

    return [group(title, own, most) for title, (own, most) in terms.items() if own]


def sifted(
    effects: Effects, verdicts: Mapping[str, Verdict], reason: str, notes: list[str], banded: Effects | None
) -> Findings:
    """Of a selected model. A main effect has a card only if nothing else has."""
    label, untested = effects.model.coding.label, Verdict("not tested", None)
    products = {term: verdicts.get(label(term), untested) for term in effects.terms if is_interaction(term)}
    kept, curves = (
        [term for term, verdict in products.items() if verdict.holds is not False],
        _curves(effects),
    )
    drawn, held = variables_in([*kept, *curves]), sum(products[term].holds is True for term in kept)
    mains: list[Term] = [term for term in effects.terms if len(term) == 1 and term[0] not in drawn]
    terms = {
        "Interactions that hold" if held == len(kept) else "Interactions": (kept, MOST_CARDS),
        "Curves": (curves, MOST_CARDS),
        "Other main effects" if drawn else "Main effects": (mains, 0 if drawn else FEW_CARDS),
    }
    selected, shown = set(map(label, products)), set(map(label, [*kept, *curves]))
    lists: dict[str, list[tuple[str, str]]] = {UNSOUND: [], OMITTED: [], REJECTED: []}
    for name, (text, holds) in verdicts.items():
        if name not in shown:
            lists[UNSOUND if name in selected else OMITTED if holds else REJECTED].append((name, text))
    counts = (held, len(kept) - held, len(lists[UNSOUND]), not products, len(lists[OMITTED]), len(curves))
    sentences = zip(_HEADLINES, (*counts, len(lists[REJECTED])))
    headline = " ".join(forms[count > 1].format(count) for forms, count in sentences if count)
    headline = headline if effects.terms else "This model has no terms."
    judged = products | {term: verdicts[label(term)] for term in curves if label(term) in verdicts}
    groups, lists = (
        _groups(effects, terms, judged, banded),
        {title: own for title, own in lists.items() if own},
    )
    return Findings(headline, reason, groups, lists, notes, banded or effects)


def largest(effects: Effects, headline: str, reason: str, notes: list[str]) -> Findings:
    """Of a model that keeps every term."""
    shapes = {term[0]: term[:1] for term in effects.terms if not is_interaction(term)}
    terms = {
        "The largest effects of one variable": (list(shapes.values()), MOST_CARDS),
        "The largest products": (list(filter(is_interaction, effects.terms)), FEW_CARDS),
    }
    return Findings(headline, reason, _groups(effects, terms, {}), {}, notes, effects)

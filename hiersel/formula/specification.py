"""What a formula asks for, given only the names of the columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

from hiersel.errors import HierselError, listing
from hiersel.formula.expansion import expand
from hiersel.formula.expressions import Expression, Functions
from hiersel.formula.relatives import Relatives, find_relatives
from hiersel.formula.spelling import spell_name, spell_term
from hiersel.formula.syntax import Source, Square, Syntax, columns_of, label_of, parse
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Curve, Hierarchy, TermSet, in_order, with_ancestors

MAX_FORCED = 5000
ROW_NUMBERS = "Unnamed: 0"


@dataclass(frozen=True)
class Unusable:
    """Why a column is no predictor. The dot leaves it out as its `kind`; by name it gets the `refusal`."""

    kind: str
    refusal: str = ""
    advice: str = ""


class Schema(Protocol):
    """All that a formula needs of the data."""

    @property
    def position(self) -> Mapping[Any, int]: ...
    @property
    def origins(self) -> Mapping[str, frozenset[str]]: ...
    def require(self, names: Iterable[str]) -> None: ...
    def unusable(self, names: Collection[str]) -> dict[str, Unusable]: ...
    def has_row_numbers(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Specification:
    """The response, the offsets, the variables (`sources[j]` is variable j) and their term graph.

    `written` is the graph as the formula wrote it, and `graph` adds the parents that the hierarchy needs.
    `curved` are the variables whose curves are asked for by name, and `uncurved` those whose curves are
    removed. `notes` say, in sentences, what the formula wrote and is not offered. `specials` are
    the calls to `strata` and `cluster`, and `dot` the columns that the dot stands for.
    """

    formula: str
    response: Source | None
    offsets: tuple[Expression, ...]
    sources: list[Source]
    squared: list[Source]
    written: TermGraph
    graph: TermGraph
    forced: TermSet
    hierarchy: Hierarchy
    functions: dict[str, Callable[..., Any]]
    curved: frozenset[int] = frozenset()
    uncurved: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()
    specials: Mapping[str, Expression] = field(default_factory=dict)
    dot: Sequence[str] = ()

    @cached_property
    def labels(self) -> list[str]:
        return [label_of(source) for source in self.sources]

    @cached_property
    def columns(self) -> list[str]:
        """Every column that the formula reads."""
        sources = [*([] if self.response is None else [self.response]), *self.offsets, *self.sources]
        sources += self.specials.values()
        calls = [source for source in sources if not isinstance(source, str)]
        names = dict.fromkeys(sources) | dict.fromkeys(name for call in calls for name in call.columns)
        return [name for name in names if isinstance(name, str)]

    @cached_property
    def added(self) -> TermGraph:
        """The terms that the hierarchy added."""
        return TermGraph(self.graph.classes, self.graph.patterns - self.written.patterns)

    def added_parents(self, most: int) -> list[str]:
        """The first few terms that the hierarchy added."""
        return [spell_term(term, self.labels) for term in in_order(islice(self.added.terms(), most))]


def specify(
    formula: str,
    table: Schema | None,
    *,
    hierarchy: Hierarchy = "strong",
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    reserved: Collection[str] = (),
    scope: Functions | None = None,
) -> Specification:
    """Read a formula. The dot leaves out the `reserved` columns, and functions are looked for in `scope`."""
    names = None if table is None else table.position
    syntax, forcing = parse(formula, names), _parse_force(force, names)
    atoms = [atom for leaf in syntax.leaves + forcing.leaves for atom in leaf.atoms]
    mentioned = [atom.of if isinstance(atom, Square) else atom for atom in atoms if atom is not None]
    outcome = [*([] if syntax.response is None else [syntax.response]), *syntax.offsets]
    outcome += syntax.specials.values()

    dot: list[str] = []
    faults: dict[str, Unusable] = {}
    if table is not None:
        table.require(name for source in outcome + mentioned for name in columns_of(source))
        table.require(name for source in syntax.curves for name in columns_of(source))
        taken = {name for source in outcome for name in columns_of(source)}.union(reserved)
        dot = [name for name in table.position if name not in taken] if len(mentioned) < len(atoms) else []
        faults = table.unusable({*dot, *(source for source in mentioned if isinstance(source, str))})
        if ROW_NUMBERS in dot[:1] and ROW_NUMBERS not in mentioned and table.has_row_numbers():
            faults.setdefault(ROW_NUMBERS, Unusable("row numbers"))
        dot = [name for name in dot if name not in faults] if faults else dot
    elif len(mentioned) < len(atoms):
        raise HierselError("The dot stands for the other columns of the data. Pass the data, or name them.")

    expansion = expand(syntax, forcing, dot, squares)
    if syntax.response in expansion.sources:
        raise HierselError(
            f"The response {label_of(syntax.response)} is also a predictor. Remove it from the right of ~."
        )
    if refused := [name for name in (expansion.sources if faults else ()) if name in faults]:
        raise HierselError(faults[str(refused[0])].refusal)
    if expansion.forced.size > MAX_FORCED:
        raise HierselError(f"force names {expansion.forced.size:,} terms, and the limit is {MAX_FORCED:,}.")
    functions = {}
    for source in outcome + expansion.sources if table is not None else ():
        if isinstance(source, Expression):
            functions.update(source.find_functions(scope or {}))
    forced = expansion.forced.closed("strong")
    graph = expansion.offered.including(forced.patterns).closed(hierarchy)
    # A square that nobody asked for must not bring in a main effect that the formula leaves out.
    automatic = {
        square
        for square in expansion.automatic.patterns
        if hierarchy == "none" or ((square[0][0], 1),) in graph.patterns
    }
    sources, graph = expansion.sources, graph.including(automatic)
    curves = syntax.curves | {source: True for source, is_added in forcing.curves.items() if is_added}
    named = {j: source for j, source in enumerate(sources if curves else ()) if source in curves}
    curved = frozenset(j for j, source in named.items() if curves[source] and graph.mains[j])
    forced_curves = [Curve(j) for j in curved if forcing.curves.get(sources[j])]
    relatives = _relatives(sources, graph, forced, {} if table is None else table.origins)
    written = {name for source in (mentioned if faults else ()) for name in columns_of(source)}
    left_out = {name: fault for name, fault in faults.items() if name not in written}
    return Specification(
        formula,
        syntax.response,
        tuple(syntax.offsets),
        sources,
        expansion.squared,
        relatives.apart(expansion.offered.including(automatic), forced),
        relatives.apart(graph, forced),
        with_ancestors([*forced.terms(), *forced_curves]),
        hierarchy,
        functions,
        curved,
        frozenset(j for j, source in named.items() if not curves[source]),
        tuple(_notes(left_out, sources, relatives)),
        syntax.specials,
        dot,
    )


def _relatives(
    sources: list[Source], graph: TermGraph, forced: TermGraph, origins: Mapping[str, frozenset[str]]
) -> Relatives:
    def reads(source: Source) -> frozenset[str]:
        each = [origins.get(name, {name}) for name in columns_of(source)]
        return frozenset[str]().union(*each) if all(each) else frozenset()

    computed = {each: reads(each) for each in sources if not isinstance(each, str) or each in origins}
    among = set[Source](computed).union(*computed.values())
    variables = [j for j, source in enumerate(sources if among else ()) if source in among]
    return find_relatives(graph, forced, variables, lambda j: reads(sources[j]))


def _notes(left_out: Mapping[str, Unusable], sources: list[Source], relatives: Relatives) -> Iterator[str]:
    for kind, advice in {fault.kind: fault.advice for fault in left_out.values()}.items():
        names = [spell_name(name) for name, fault in left_out.items() if fault.kind == kind]
        yield f"Left out as {kind}: {listing(names, 20)}.{advice}"
    if groups := [" with ".join(label_of(sources[j]) for j in group) for group in relatives.groups]:
        yield f"Not crossed unless forced, since they are functions of the same columns: {listing(groups)}."


def _parse_force(force: str | Sequence[str] | None, names: Collection[str] | None) -> Syntax:
    if isinstance(force, Collection) and not isinstance(force, str):
        terms = sorted(force, key=str) if isinstance(force, Set) else force
        force = " + ".join(spell_name(term) if term in (names or ()) else term for term in map(str, terms))
    if not isinstance(force, str | None):
        raise HierselError(f"force must be terms as text, such as 'age + sex', not {type(force).__name__}.")
    syntax = parse(force, names) if force and force.strip() else Syntax()
    if syntax.response is not None or syntax.offsets or syntax.specials:
        raise HierselError("force takes terms alone, such as 'age + sex'. The rest belongs in the formula.")
    return syntax

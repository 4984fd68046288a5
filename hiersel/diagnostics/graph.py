"""The terms that a formula offers, by name: their parents, their children, and the models they admit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Ints
from hiersel.data.table import Table
from hiersel.data.variables import evaluate, is_factor
from hiersel.errors import HierselError, check_choice, counted, listing
from hiersel.formula.dates import as_days
from hiersel.formula.specification import Specification, specify
from hiersel.formula.spelling import spell_term
from hiersel.formula.syntax import columns_of
from hiersel.model.printout import shortened
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Curve, Hierarchy, Term, TermSet, in_order, parents

MAX_LISTED = 1_000_000
MAX_SUBMODELS = 100_000
_MOST_LETTERS = 120
"""In a row of the picture, which then fits a notebook's cell."""


def term_graph(formula: str, data: Any = None, squares: bool = True) -> "FormulaGraph":
    """The terms that a formula offers under strong hierarchy, without fitting or listing them.

    Parameters
    ----------
    formula : str
        A formula, or only its right-hand side.
    data : DataFrame, optional
        Needed for the dot. With it, factors and two-valued columns get no square. Without it, every
        variable is taken to be a number.
    squares : bool
        Whether each crossed variable also has its square. With False the terms are R's.

    Returns
    -------
    FormulaGraph
        In a notebook it is shown as a picture.

    Examples
    --------
    >>> term_graph("y ~ (x1 + ... + x5000)^2").size
    12507500
    >>> term_graph("y ~ a * b", squares=False).submodels()
    [[], ['a'], ['b'], ['a', 'b'], ['a', 'b', 'a:b']]
    >>> term_graph("y ~ a + a:b").missing_parents()
    ['b']
    """
    check_choice("squares", squares, (True, False))
    table = None if data is None else Table.of(data)
    specification = specify(formula, table, squares=squares)
    graph = specification.graph
    if table is not None and graph.squares.any():
        curved = _can_curve(specification, table).astype(np.intp)
        graph = graph.restricted(curved, lambda parts: all(kind or power == 1 for kind, power in parts))
    return FormulaGraph(specification, graph, table)


@dataclass(frozen=True, eq=False, repr=False)
class FormulaGraph:
    """A formula's terms, each a child of the terms one order lower. `hiersel.term_graph` makes one.

    A term may be written in any order: ``"b:a" in graph``.

    Examples
    --------
    >>> graph = term_graph("y ~ a * b")
    >>> graph.size, "b:a" in graph
    (5, True)
    """

    _specification: Specification
    _graph: TermGraph
    _table: Table | None

    @property
    def size(self) -> int:
        """How many terms there are, without the intercept."""
        return self._graph.size + len(self._curves)

    @property
    def variables(self) -> list[str]:
        """The main effects."""
        return list(self._specification.labels)

    @property
    def terms(self) -> list[str]:
        """Every term, parents first, if there are at most a million."""
        return self._spell(self._terms)

    def __len__(self) -> int:
        return self.size

    def __contains__(self, term: str) -> bool:
        return self._find(term) is not None

    def parents(self, term: str) -> list[str]:
        """The terms one order lower.

        Parameters
        ----------
        term
            One term of the formula, such as ``"a:b"``.

        Examples
        --------
        >>> term_graph("y ~ a * b * c").parents("a:b:c")
        ['a:b', 'a:c', 'b:c']
        """
        return self._spell(in_order(parents(self._require(term))))

    def children(self, term: str) -> list[str]:
        """The offered terms one order higher.

        Parameters
        ----------
        term
            One term of the formula, such as ``"a:b"``.

        Examples
        --------
        >>> term_graph("y ~ a * (b + c)").children("a")
        ['a:b', 'a:c', 'I(a^2)']
        """
        parent = self._require(term)
        curves = [curve for curve in self._curves if parent in parents(curve)]
        return self._spell([] if isinstance(parent, Curve) else self._graph.children(parent) + curves)

    def missing_parents(
        self, terms: str | Sequence[str] | None = None, hierarchy: Hierarchy = "strong"
    ) -> list[str]:
        """The parents that a model lacks, with their own missing parents.

        Parameters
        ----------
        terms : str or list of str, optional
            A formula or a list of terms, such as ``fit.terms``. By default, this formula as it was written.
        hierarchy : {"strong", "weak"}
            Under "weak" only a product with no parent at all counts, and any one of its parents would do.

        Examples
        --------
        >>> term_graph("y ~ a * b * c").missing_parents(["a", "a:b", "I(c^2)"])
        ['b', 'c']
        """
        model = self._read(terms, hierarchy)
        return [spell_term(term, model.labels) for term in _listed(model.added)]

    def is_hierarchical(
        self, terms: str | Sequence[str] | None = None, hierarchy: Hierarchy = "strong"
    ) -> bool:
        """Whether a model has the parents of its products.

        The parameters are those of `missing_parents`.

        Examples
        --------
        >>> graph = term_graph("y ~ a + a:b")
        >>> graph.is_hierarchical(), graph.is_hierarchical(hierarchy="weak")
        (False, True)
        """
        return not self._read(terms, hierarchy).added.size

    def submodels(self, hierarchy: Hierarchy = "strong") -> list[list[str]]:
        """Every set of terms that keeps the hierarchy, smallest first, if there are at most 100,000.

        Parameters
        ----------
        hierarchy
            Whether a product needs every parent ("strong"), one ("weak"), or none.

        Examples
        --------
        >>> graph = term_graph("y ~ a * b", squares=False)
        >>> [len(graph.submodels(hierarchy)) for hierarchy in ("strong", "weak", "none")]
        [5, 7, 8]
        """
        check_choice("hierarchy", hierarchy, ("strong", "weak", "none"))
        refusal = HierselError(
            f"The {self.size:,} terms admit more than {MAX_SUBMODELS:,} sub-models, which is the limit for "
            "a list. Use a smaller formula, or test one model with is_hierarchical()."
        )
        if len(self._graph.classes) > np.log2(MAX_SUBMODELS):
            raise refusal
        terms = self._terms
        number = {term: i for i, term in enumerate(terms)}
        models: list[tuple[int, ...]] = [()]
        for i, term in enumerate(terms):
            needs = {number[parent] for parent in parents(term)}
            fewest = {"strong": len(needs), "weak": min(len(needs), 1), "none": 0}[hierarchy]
            fewest = 1 if isinstance(term, Curve) else fewest
            models += [(*model, i) for model in models if len(needs.intersection(model)) >= fewest]
            if len(models) > MAX_SUBMODELS:
                raise refusal
        names = self._spell(terms)
        return [[names[i] for i in model] for model in sorted(models, key=lambda each: (len(each), each))]

    @property
    def _curves(self) -> list[Term]:
        return [Curve(j) for j in sorted(self._specification.curved)]

    @property
    def _terms(self) -> tuple[Term, ...]:
        return in_order([*_listed(self._graph), *self._curves])

    def _spell(self, terms: Iterable[Term]) -> list[str]:
        return [spell_term(term, self._specification.labels) for term in terms]

    def _read(self, terms: str | Sequence[str] | None, hierarchy: Hierarchy) -> Specification:
        check_choice("hierarchy", hierarchy, ("strong", "weak", "none"))
        if terms is None:
            terms = self._specification.formula
        elif isinstance(terms, Iterable) and not isinstance(terms, str):
            terms = " + ".join(["1", *map(str, terms)])
        return specify(terms, self._table, hierarchy=hierarchy, squares=False)

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return {source: j for j, source in enumerate(self._specification.sources)}

    def _find(self, text: str) -> Term | None:
        written = specify(text, None, hierarchy="none", squares=False)
        if len(written.sources) > 1 and not written.graph.size:  # a variable with a function of itself
            return None
        if written.graph.size != 1:
            raise HierselError(f"{text!r} is not one term. Write one such as 'a', 'a:b' or 'I(a^2)'.")
        if not all(source in self._numbers for source in written.sources):
            return None
        term = tuple(sorted(self._numbers[written.sources[j]] for j in next(written.graph.terms())))
        if written.curved:
            return Curve(term[0]) if term[0] in self._specification.curved else None
        return term if term in self._graph else None

    def _require(self, text: str) -> Term:
        if (term := self._find(text)) is None:
            raise HierselError(f"The formula does not offer {text}. It has {listing(self.variables)}.")
        return term

    @property
    def _census(self) -> str:
        counts, squares = self._graph.counts, int(self._graph.squares.sum())
        kinds = {"main effect": counts[1], "pair": counts[2] - squares, "square": squares}
        kinds["curve"] = len(self._curves)
        kinds |= {f"{order}-way product": counts[order] for order in sorted(counts) if order > 2}
        parts = ", ".join(counted(count, kind) for kind, count in kinds.items() if count)
        return f"{counted(self.size, 'term')}: {parts or 'only the intercept'}"

    def __repr__(self) -> str:
        lines = [f"Term graph of {_shorten(self._specification.formula, 80)}", self._census]
        if self.size <= 40:
            lines += [f"  {', '.join(self._spell(row))}" for row in _rows(self._graph, self.size)]
            lines += [f"  {', '.join(self._spell(self._curves))}"] if self._curves else []
        if added := self._specification.added.size:
            names = ", ".join(self._specification.added_parents(6)) + (", ..." if added > 6 else "")
            lines.append(f"Not hierarchical as written. Strong hierarchy adds {names}.")
        return "\n".join([*lines, *self._specification.notes])

    def _letters(self, row: Sequence[Term]) -> int:
        return sum(len(name) + 3 for name in shortened(self._spell(row), 36).values())

    def _repr_svg_(self) -> str:
        p, shown = len(self._graph.classes), 0
        while shown < p and max(map(self._letters, _rows(self._graph, shown + 1))) <= _MOST_LETTERS:
            shown += 1
        rows = _rows(self._graph, shown)
        added = frozenset(term for row in rows for term in row if term in self._specification.added)
        notes = [self._census]
        notes += [f"Shown: the terms of the first {shown} of {p:,} variables"] if shown < p else []
        notes += ["Dashed: a parent that the formula leaves out"] if added else []
        return _draw([dict(zip(row, self._spell(row))) for row in rows], added, notes)


def _listed(graph: TermGraph) -> tuple[Term, ...]:
    if graph.size > MAX_LISTED:
        raise HierselError(
            f"There are {graph.size:,} terms, and the limit for a list is {MAX_LISTED:,}. "
            "Ask for size, parents(term) or children(term)."
        )
    return in_order(graph.terms())


def _can_curve(specification: Specification, table: Table) -> Bools:
    """Whether each variable is one column of numbers with more than two values."""
    columns = table.numeric_columns(specification.sources)
    curved = np.zeros(len(columns), dtype=bool)
    curved[columns >= 0] = _has_three_values(table, columns[columns >= 0])
    for j in np.flatnonzero(columns < 0).tolist():
        source = specification.sources[j]
        rows = table.take(np.flatnonzero(table.complete(columns_of(source))))
        values = as_days(evaluate(source, rows, {}, specification.functions))
        curved[j] = np.size(values) == len(rows) and not is_factor(values) and len(np.unique(values)) > 2
    return curved


def _has_three_values(table: Table, columns: Ints) -> Bools:
    low, high = np.full((2, len(columns), 1), np.nan)
    between = np.zeros(len(columns), dtype=bool)
    for piece, _, tile in table.tiles(columns):
        seen = np.hstack([tile, low[piece], high[piece]])
        low[piece, 0], high[piece, 0] = np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)
        between[piece] |= ((low[piece] < seen) & (seen < high[piece])).any(axis=1)
    return between


def _rows(graph: TermGraph, variables: int) -> list[tuple[Term, ...]]:
    """The terms of the first few variables, an order to a row."""
    variables = min(variables, len(graph.classes))
    rows: list[tuple[Term, ...]] = [((),)]
    while rows[-1]:
        grown = {tuple(sorted((*term, j))) for term in rows[-1] for j in range(variables)}
        rows.append(in_order(term for term in grown if term in graph))
    return rows[1:-1]


def _shorten(text: str, most: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def _draw(rows: list[dict[Term, str]], added: TermSet, notes: list[str]) -> str:
    """Boxes in rows, parents above their children."""
    margin, gap, tall, pitch, letter = 14, 8, 24, 76, 7.3
    short = shortened((name for row in rows for name in row.values()), 36)
    labels = {term: _shorten(short[name], len(name)) for row in rows for term, name in row.items()}
    wide = {term: len(label) * letter + 16 for term, label in labels.items()}
    widths = [sum(wide[term] + gap for term in row) for row in rows]
    inner = max(*widths, *(len(note) * letter for note in notes), 0)
    middle: dict[Term, float] = {}
    lines, boxes = [], []
    for level, (row, width) in enumerate(zip(rows, widths)):
        left, top, slack = float(margin), margin + level * pitch, (inner - width) / len(row) + gap
        for term in sorted(row, key=lambda term: (np.mean(term), term)):  # beneath its parents
            x = middle[term] = left + (slack + wide[term]) / 2
            left += slack + wide[term]
            lines += [f"M{middle[up]:.0f} {top - pitch + tall}L{x:.0f} {top}" for up in parents(term)]
            look = 'fill="#fff" stroke-dasharray="4 3"' if term in added else 'fill="#e8f0fa"'
            boxes.append(
                f'<rect x="{x - wide[term] / 2:.0f}" y="{top}" width="{wide[term]:.0f}" height="{tall}" '
                f'rx="5" stroke="#3b6ea5" {look}/><text x="{x:.0f}" y="{top + 16}" text-anchor="middle" '
                f'fill="#1a1a1a">{escape(labels[term])}</text>'
            )
    below = 2 * margin + max((len(rows) - 1) * pitch + tall, 0)
    texts = [
        f'<text x="{margin}" y="{below + 12 + 17 * i}" fill="#555">{note}</text>'
        for i, note in enumerate(notes)
    ]
    width, height = round(inner) + 2 * margin, below + 17 * len(notes) + margin
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="monospace" font-size="12">'
        f'<title>Term graph. {notes[0]}</title><rect width="100%" height="100%" fill="#fff"/>'
        f'<path d="{"".join(lines)}" stroke="#9fb3c8" fill="none"/>{"".join(boxes + texts)}</svg>'
    )

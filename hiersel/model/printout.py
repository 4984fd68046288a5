"""Reports, in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

WIDTH = 100


class Section(NamedTuple):
    """A title, named facts, a table whose first row is its header, and notes. All are plain text."""

    title: str
    facts: list[tuple[str, str]]
    rows: list[list[str]]
    notes: list[str]


class Printed(ABC):
    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def __repr__(self) -> str:
        return "\n\n".join(as_text(*section) for section in self._sections())

    def _repr_html_(self) -> str:
        return "".join(as_html(*section) for section in self._sections())


class Summary(str):
    """Text that shows as itself in a terminal, and as a table in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def as_text(title: str, facts: list[tuple[str, str]], rows: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    table = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]
    heading = [textwrap.fill(f"{name:<10}{text}", WIDTH, subsequent_indent=" " * 10) for name, text in facts]
    sections = (
        [title],
        heading,
        table if len(rows) > 1 else [],
        [textwrap.fill(note, WIDTH) for note in notes],
    )
    return "\n\n".join("\n".join(section) for section in sections if section)


def as_html(title: str, facts: list[tuple[str, str]], rows: list[list[str]], notes: list[str]) -> str:
    def line(cells: Sequence[str], tag: str, others: str) -> str:
        styles = ["left;white-space:pre", *[others] * (len(cells) - 1)]
        inner = (f'<{tag} style="text-align:{s}">{html.escape(c)}</{tag}>' for c, s in zip(cells, styles))
        return f"<tr>{''.join(inner)}</tr>"

    # The classes keep MathJax from reading a $ in a column's name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(title)}</strong></p>'
        f"<table>{''.join(line(fact, 'td', 'left') for fact in facts)}</table>"
        f"<table><thead>{line(rows[0], 'th', 'right')}</thead>"
        f"<tbody>{''.join(line(row, 'td', 'right') for row in rows[1:])}</tbody></table>"
        f"<p><small>{'<br>'.join(map(html.escape, notes))}</small></p></div>"
    )

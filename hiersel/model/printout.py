"""Reports, in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

WIDTH = 100
MOST_LISTED = 500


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
    sections: list[Section]

    @classmethod
    def of(cls, *sections: Section) -> "Summary":
        summary = cls("\n\n".join(as_text(*section) for section in sections))
        summary.html, summary.sections = "".join(as_html(*section) for section in sections), list(sections)
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class Listing(pd.DataFrame):
    """A data frame that shows all its rows, and its names as they are. What is made from it is plain."""

    def __repr__(self) -> str:
        with pd.option_context("display.max_rows", MOST_LISTED):
            return super().__repr__()

    def _repr_html_(self) -> str:
        table = self.to_html(max_rows=MOST_LISTED, border=0, notebook=True)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


def shortened(names: Iterable[str], most: int) -> dict[str, str]:
    """Each name with its middle cut to leave `most` letters, or as many more as tell it from the others."""

    def cut(name: str, most: int) -> str:
        return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"

    short = {name: cut(name, most) for name in names}
    while alike := {text for text, count in Counter(short.values()).items() if count > 1}:
        most += 4
        short |= {name: cut(name, most) for name, text in short.items() if text in alike}
    return short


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

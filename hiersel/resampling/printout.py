"""A result that prints as a report, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from hiersel.results.report import as_html, as_text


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

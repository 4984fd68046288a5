"""R's spelling of names, values and terms, and the reading of it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from hiersel.terms.marginality import Curve, Term

QUOTED = r"""`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
"""A name in backticks, or a string."""

WORD = r"[\w.]|[^\x00-\x7f\s]"
"""One character of a bare name. Accents that combine with a letter are not word characters to `re`."""

_RESERVED = {
    *("if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE", "NULL"),
    *("Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_", "True", "False", "None"),
}
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
_UNESCAPES = {letter: character for character, letter in _ESCAPES.items()}
_BARE = re.compile(r"(?:[^\W\d_]|\.+[^\W\d])[\w.]*")


def _enclose(text: str, mark: str) -> str:
    return mark + re.sub(rf"[\\{mark}\n\r\t]", lambda m: "\\" + _ESCAPES.get(m[0], m[0]), text) + mark


def unquote(text: str) -> str:
    """The name or string between the quotes."""
    return re.sub(r"\\(.)", lambda m: _UNESCAPES.get(m[1], m[1]), text[1:-1], flags=re.DOTALL)


def backticked(name: str) -> str:
    return _enclose(name, "`")


def spell_name(name: str) -> str:
    """A column's name, in backticks unless R reads it bare and no table could take it for the intercept."""
    bare = _BARE.fullmatch(name) and (name.isascii() or all(c.isascii() or c.isalpha() for c in name))
    return name if bare and name not in _RESERVED and name != "Intercept" else backticked(name)


def spell_value(value: object) -> str:
    """A level or a number as an R literal."""
    if isinstance(value, bool):
        return str(value).upper()
    return _enclose(value, '"') if isinstance(value, str) else repr(value)


def spell_term(term: Term, labels: Sequence[str] | Mapping[int, str]) -> str:
    """A term as R labels it: `a`, `a:b`, `I(a^2)`, `s(a)`."""
    if len(term) == 1:
        return labels[term[0]]
    if isinstance(term, Curve):
        return f"s({labels[term[0]]})"
    return ":".join(labels[j] if k == 1 else f"I({labels[j]}^{k})" for j, k in Counter(term).items())

"""A formula's text to a tree of sums and crossings, by formulaic's parser.

formulaic would go on to list every term. Here its syntax tree is only tidied: a run of variables joined
by `+` becomes one leaf, however long it is.
"""

import re
from collections.abc import Container, Generator, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from hiersel.errors import HierselError
from hiersel.formula.expressions import Expression, parse_expression
from hiersel.formula.spelling import QUOTED, WORD, backticked, spell_name, unquote
from hiersel.formula.unsupported import check_supported, refuse_bar, refuse_curve

MAX_RANGE = 1_000_000
SPECIALS = ("strata", "cluster")

Source = str | Expression
"""A column by its name, or a call."""


def label_of(source: Source) -> str:
    return spell_name(source) if isinstance(source, str) else source.label


def columns_of(source: Source) -> tuple[str, ...]:
    return (source,) if isinstance(source, str) else source.columns


@dataclass(frozen=True)
class Square:
    """`I(a^2)`, which is a child of `a` rather than a variable of its own."""

    of: Source


Atom = Source | Square


@dataclass(eq=False)
class Leaf:
    """A sum of variables. None stands for the dot."""

    atoms: list[Atom | None]


@dataclass(frozen=True)
class Sum:
    """Parts added (True) or removed (False), from left to right."""

    parts: list[tuple[bool, "Node"]]


@dataclass(frozen=True)
class Crossing:
    """`left * right`, `left : right`, `left / right` or `left %in% right`."""

    sign: str
    left: "Node"
    right: "Node"


@dataclass(frozen=True)
class Power:
    base: "Node"
    exponent: int


Node = Leaf | Sum | Crossing | Power


@dataclass
class Syntax:
    """A parsed formula. `leaves` are in the order written.

    `s(x)` stands in the tree as `x`, and `curves` says whether it was last added or removed. `specials`
    has the call to each of `SPECIALS` that the formula makes.
    """

    response: Source | None = None
    tree: Node = field(default_factory=lambda: Sum([]))
    leaves: list[Leaf] = field(default_factory=list)
    offsets: list[Expression] = field(default_factory=list)
    curves: dict[Source, bool] = field(default_factory=dict)
    specials: dict[str, Expression] = field(default_factory=dict)


class _Role(Enum):
    """What becomes of a part of the formula."""

    ADDED = auto()
    REMOVED = auto()
    IN_REMOVED_PRODUCT = auto()


class _ROperators(OperatorResolver):
    """R's operators. formulaic's own bind `%in%` no tighter than `*`, and read `a:--b` as `a + b`."""

    @property
    def operators(self) -> list[Operator]:
        binary = {"+": 1, "-": 1, "*": 2, "/": 2, "in": 3, ":": 4, "^": 5, "**": 5}
        return [
            *(
                Operator(sign, arity=2, precedence=rank, associativity="left")
                for sign, rank in binary.items()
            ),
            *(Operator(sign, arity=1, precedence=1, associativity="right", fixity="prefix") for sign in "+-"),
        ]

    def resolve(self, token: Token) -> Generator[tuple[Token, Iterable[Operator]], None, None]:
        sign = token.token if token.token.strip("+") else "+"  # pasted formulas have `a + + b`
        if sign not in self.operator_table:
            raise HierselError(
                f"The formula has a '{sign}' that hiersel has no use for. Join terms with +, * or :, and "
                "put arithmetic inside I() and a name with such signs in backticks."
            )
        yield token, self.operator_table[sign]


_RESOLVER = _ROperators()
_WORD = re.compile(f"{WORD}|\x00")
_HIDDEN = re.compile("\x00(\\d+)\x00")
_SQUARE = re.compile(r"I\((.+)\^2\)|poly\((.+), (?:degree = )?2(?:, raw = \w+)?\)", re.DOTALL)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)
_MISSING_OPERATOR = (
    "two names have no operator between them. Put a name with spaces in backticks: `my column`."
)
_NO_INTERCEPT = (
    "The formula removes the intercept. Without one, the selection would change whenever a predictor is "
    "shifted or a factor gets another reference level. Leave out the '- 1' or '+ 0'."
)


def parse(formula: str, columns: Container[str] | None) -> Syntax:
    """Read a formula, or only its right-hand side."""
    if not isinstance(formula, str):
        raise HierselError(f"The formula must be text, such as 'y ~ .^2', not {type(formula).__name__}.")
    try:
        return _Reader(formula, columns).read()
    except FormulaicError as error:
        cause = str(error).splitlines()[0] if "Missing operator" not in str(error) else _MISSING_OPERATOR
        raise HierselError(f"The formula could not be read: {cause}") from None
    except RecursionError:
        raise HierselError("The formula nests too deeply. Write it with fewer brackets.") from None


def parse_response(formula: str) -> Source:
    """Read only the left-hand side."""
    reader = _Reader(formula, None)
    return reader.response(reader.text.rpartition("~")[0].strip())


def _check_balance(text: str) -> None:
    awaited: list[str] = []
    for bracket in re.findall(r"[][(){}]", text):
        if bracket in _CLOSING:
            awaited.append(_CLOSING[bracket])
        elif not awaited or awaited.pop() != bracket:
            raise HierselError(f"The formula has a {bracket} that closes nothing. Check its brackets.")
    if awaited:
        raise HierselError(f"The formula lacks a closing {awaited[-1]}. Check its brackets.")


class _Reader:
    def __init__(self, formula: str, columns: Container[str] | None) -> None:
        self.columns, self.syntax = columns, Syntax()
        # formulaic's tokenizer takes brackets inside strings for syntax, so quoted text is set aside.
        self.quoted: list[str] = []
        self.crossings = 0
        self.text = re.sub(f"{QUOTED}|\x00", self._hide, formula, flags=re.DOTALL)
        self.text = re.sub(r"\b(?:splines|survival|stats)::", "", self.text.replace("…", "..."))
        self.text = re.sub(r"(?<![\w.])Q\((\x00\d+\x00)\)", self._requote, self.text)
        self.text = re.sub(r"(?<=\w) +\(", "(", self.text)

    def _hide(self, match: re.Match[str]) -> str:
        self.quoted.append(match[0])
        return f"\x00{len(self.quoted) - 1}\x00"

    def _requote(self, match: re.Match[str]) -> str:
        """patsy's `Q("body mass")` is a name."""
        self.quoted[int(match[1][1:-1])] = backticked(unquote(self._restore(match[1])))
        return match[1]

    def _restore(self, text: str) -> str:
        return _HIDDEN.sub(lambda m: self.quoted[int(m[1])], text) if "\x00" in text else text

    def read(self) -> Syntax:
        if stray := re.search("[`'\"]", self.text):
            raise HierselError(f"The formula has a {stray[0]} that is never closed. Add its partner.")
        _check_balance(self.text)
        left, _, right = self.text.rpartition("~")
        if "~" in left:
            raise HierselError("The formula has more than one ~. Write it as 'response ~ terms'.")
        if not right.strip():
            raise HierselError("The formula has no terms. Write one such as 'y ~ .^2'.")
        if left.strip():
            self.syntax.response = self.response(left.strip())
        tokens = list(tokenize(right, word_chars=_WORD))
        if any(token.kind is Token.Kind.OPERATOR and "|" in token.token for token in tokens):
            raise refuse_bar(self._restore(right))
        root = tokens_to_ast(tokens, _RESOLVER)
        if root is None:
            raise HierselError("The formula has only empty brackets. Write one such as 'y ~ .^2'.")
        self.syntax.tree = self._node(root, _Role.ADDED)
        return self.syntax

    def response(self, text: str) -> Source:
        """The left-hand side is arithmetic, as in R: `y / n ~ x` is a ratio."""
        if _HIDDEN.fullmatch(text) or re.fullmatch(f"(?:{WORD})+", text):
            return self._variable(Token(text))
        return parse_expression(self._restore(text), self.columns)

    def _variable(self, token: Token) -> Source:
        text = self._restore(token.token)
        if token.kind is Token.Kind.PYTHON:
            is_call = re.match(rf"(?:{WORD})+\(", text) and not token.source.startswith(
                "{", token.source_start
            )
            return parse_expression(text if is_call else f"I({text})", self.columns)
        if _HIDDEN.fullmatch(token.token):
            if text[0] != "`":
                raise HierselError(f"The formula has the string {text}. Put a column's name in backticks.")
            return unquote(text)
        return text

    def _node(self, node: ASTNode | Token, role: _Role) -> Node:
        if isinstance(node, Token) or node.operator.symbol in ("+", "-"):
            return self._sum(node, role)
        role = role if role is _Role.ADDED else _Role.IN_REMOVED_PRODUCT
        sign = node.operator.symbol
        if sign in ("^", "**"):
            exponent = node.args[1].token if isinstance(node.args[1], Token) else ""
            if not re.fullmatch("[1-9][0-9]{0,5}", exponent):
                raise HierselError(
                    "After ^ comes a whole number, as in (a + b)^2. For a power, write I(a^0.5)."
                )
            return Power(self._crossed(node.args[0], role), int(exponent))
        return Crossing(sign, *(self._crossed(side, role) for side in node.args))

    def _crossed(self, node: ASTNode | Token, role: _Role) -> Node:
        self.crossings += 1
        crossed = self._node(node, role)
        self.crossings -= 1
        return crossed

    def _sum(self, node: ASTNode | Token, role: _Role) -> Node:
        chain: list[tuple[bool, ASTNode | Token]] = []
        while isinstance(node, ASTNode) and node.operator.symbol in ("+", "-"):  # a loop: chains are long
            chain.append((node.operator.symbol == "+", node.args[-1]))
            if len(node.args) == 1:
                break
            node = node.args[0]
        else:
            chain.append((True, node))
        chain.reverse()

        parts: list[tuple[bool, Node]] = []
        run: Leaf | None = None
        for i, (added, item) in enumerate(chain):
            own = _Role.REMOVED if role is _Role.ADDED and not added else role
            if isinstance(item, ASTNode):
                parts.append((added, self._node(item, own)))
                run = None
                continue
            if run is None or parts[-1][0] != added:
                run = Leaf([])
                parts.append((added, run))
                self.syntax.leaves.append(run)
            if item.token == "...":
                run.atoms += self._range([end for _, end in chain[max(i - 1, 0) : i + 2 : 2]])
            elif item.token.startswith("s("):
                run.atoms += self._curve(self._restore(item.token), own)
            else:
                run.atoms += self._atoms(item, added)
        return parts[0][1] if len(parts) == 1 and parts[0][0] else Sum(parts)

    def _curve(self, text: str, role: _Role) -> list[Atom | None]:
        """`s(x)` is added and crossed as `x`, but removing it leaves `x`."""
        if not text.endswith(")") or (base := self._single(text[2:-1])) is None:
            raise refuse_curve(text)
        if role is not _Role.IN_REMOVED_PRODUCT:
            self.syntax.curves[base] = role is _Role.ADDED
        return [] if role is _Role.REMOVED else [base]

    def _atoms(self, token: Token, added: bool) -> list[Atom | None]:
        if token.token == ".":
            return [None]
        if token.token in ("0", "1"):
            if added == (token.token == "0"):
                raise HierselError(_NO_INTERCEPT)
            return []
        if token.kind is Token.Kind.VALUE:
            raise HierselError(
                f"The formula has the number {token.token} as a term. For a column of that name write "
                f"`{token.token}`, and put arithmetic inside I()."
            )
        if token.kind is Token.Kind.PYTHON:
            check_supported(self._restore(token.token))
        variable = self._variable(token)
        if isinstance(variable, str):
            return [variable]
        if variable.label.startswith("offset("):
            if not added:
                raise HierselError(f"An offset cannot be subtracted. Write + offset(-{variable.label[6:]}).")
            self.syntax.offsets += [variable] if variable not in self.syntax.offsets else []
            return []
        if (name := variable.label.partition("(")[0]) in SPECIALS:
            if self.crossings or not added or self.syntax.specials.setdefault(name, variable) != variable:
                raise HierselError(
                    f"{variable.label} can only be added to the formula, once and outside any product. "
                    "Several columns go in one call, as in strata(a, b)."
                )
            return []
        square = _SQUARE.fullmatch(variable.label)
        if square and (base := self._single(square[1] or square[2])) is not None:
            return [Square(base)] if square[1] else [base, Square(base)]
        return [variable]

    def _single(self, text: str) -> Source | None:
        """The one name or call that the text consists of, if it does."""
        hidden = re.sub(QUOTED, self._hide, text, flags=re.DOTALL)
        tokens = list(tokenize(hidden, word_chars=_WORD))
        if len(tokens) != 1 or tokens[0].kind not in (Token.Kind.NAME, Token.Kind.PYTHON):
            return None
        variable = self._restore(tokens[0].token)
        if tokens[0].kind is Token.Kind.PYTHON:
            return parse_expression(variable, self.columns)
        return unquote(variable) if variable[0] == "`" else variable

    def _range(self, ends: list[ASTNode | Token]) -> list[Atom | None]:
        """The names strictly between the ends of `x1 + ... + x500`."""
        names = [self._variable(end) for end in ends if isinstance(end, Token)]
        matches = [m for name in names if isinstance(name, str) and (m := _NUMBERED.fullmatch(name))]
        if len(matches) == 2 and matches[0].group(1, 3) == matches[1].group(1, 3):
            (stem, first, tail), last = matches[0].groups(), int(matches[1][2])
            if last - int(first) > MAX_RANGE:
                raise HierselError(
                    f"The range has {last - int(first):,} names, and the limit is {MAX_RANGE:,}."
                )
            if last > int(first):
                return [f"{stem}{k:0{len(first)}}{tail}" for k in range(int(first) + 1, last)]
        raise HierselError("'...' stands between two names that differ by a rising number: x1 + ... + x500.")

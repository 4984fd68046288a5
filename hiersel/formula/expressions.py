"""A call inside a formula, such as `log(dose + 1)`: its label, its columns, and its value.

The text is Python that also understands R's `^`, `&`, `|`, `!`, `%in%`, `TRUE`, backticks and dotted
names. Column names and strings are swapped for placeholders before Python reads it, so neither is ever
evaluated. Only a name that is *called* is looked for outside the data.
"""

import ast
import builtins
import keyword
import operator
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import HierselError
from hiersel.formula.dates import as_days
from hiersel.formula.gaps import SEE_GAPS, as_logical, on_observed
from hiersel.formula.spelling import QUOTED, WORD, spell_name, spell_value, unquote
from hiersel.formula.transforms import STATEFUL, TRANSFORMS, State

Functions = Mapping[str, Any]
"""Functions and modules by name, beyond the listed transforms."""

_TOKEN = re.compile(
    rf"(?P<quoted>{QUOTED})|(?<!\[)(?P<range>\d{{1,4}}:\d{{1,4}})(?!{WORD})"
    rf"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?(?!{WORD})"
    rf"|(?P<name>(?:splines::|survival::|stats::)?(?:{WORD})+)|(?P<sign>%in%|%/%|%%|\*\*|//|[<>=!]=|\S)",
    re.DOTALL,
)
_CONSTANTS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "NULL": None, "None": None}
_UNLESS_A_COLUMN = {"T": True, "F": False, "pi": np.pi, "np.pi": np.pi, "Inf": np.inf, "np.inf": np.inf}
_R_SIGNS = {"**": "^", "%": "%%", "//": "%/%", "and": "&", "or": "|", "not": "!", "in": "%in%"}
_PYTHON_SIGNS = {r_sign: f" {sign} " for sign, r_sign in _R_SIGNS.items()}
_SPACED = frozenset(["+", "-", "*", "=", "==", "!=", "<", ">", "<=", ">=", "&", "|", "%in%"])
_R_FUNCTIONS = {
    **{f"np.{name}": name for name in TRANSFORMS},
    **{
        "np.where": "ifelse",
        "np.minimum": "pmin",
        "np.maximum": "pmax",
        "np.ceil": "ceiling",
        "np.power": "`^`",
        "C": "factor",
    },
    **{f"np.arc{name}": f"a{name}" for name in ("sin", "tan", "sinh")},
}


@dataclass(frozen=True)
class Expression:
    """A parsed call. Two calls with the same label are the same variable."""

    label: str
    r_code: str = field(compare=False)
    code: str = field(compare=False)
    columns: tuple[str, ...] = field(compare=False)
    constants: tuple[Any, ...] = field(compare=False)
    called: tuple[str, ...] = field(compare=False)

    @property
    def is_plain(self) -> bool:
        """Whether it does nothing but arithmetic and calls of functions by name."""
        return _compile(self.code)[1]

    @property
    def is_listed(self) -> bool:
        """Whether it does nothing but arithmetic and the listed transforms."""
        return all(name in TRANSFORMS for name in self.called) and self.is_plain

    def find_functions(self, scope: Functions) -> dict[str, Callable[..., Any]]:
        """The functions that it calls and that are not listed transforms, looked up in `scope`."""
        found = {}
        for name in set(self.called) - TRANSFORMS.keys():
            head, *attributes = [name] if name in scope else name.split(".")
            try:
                found[name] = reduce(getattr, attributes, scope[head])
            except (KeyError, AttributeError):
                raise HierselError(
                    f"{self.label} calls {name}(), which is not defined. Define or import it first, "
                    "or add the result to the data as a column."
                ) from None
        return found

    def evaluate(self, columns: Mapping[str, Any], state: dict[str, State], functions: Functions) -> Any:
        """Its value on some rows. What the calls learn from the first rows they see is kept in `state`."""
        n = max(map(len, columns.values()), default=0)

        def call(key: str, name: str | None, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if "value" in state.get(key, ()):
                return state[key]["value"]
            if getattr(function, "__name__", "") not in SEE_GAPS and name not in SEE_GAPS:
                function = partial(on_observed, n, function)
            if name in STATEFUL:
                return function(*arguments, **keywords, _state=state.setdefault(key, {}))
            value = function(*arguments, **keywords)
            if (isinstance(value, float | int | np.number) or name in ("quantile", "np.quantile")) and np.all(
                np.isfinite(value)
            ):  # a summary of the column, such as mean(x): new rows must get the training value
                state[key] = {"value": np.asarray(value).tolist()}
            return value

        names = {
            **_OPERATORS,
            "_call": call,
            "_compare": lambda sign, a, b: on_observed(n, getattr(operator, sign), *_comparable(a, b)),
            **{f"_column{i}": columns[name] for i, name in enumerate(self.columns)},
            **{f"_constant{i}": value for i, value in enumerate(self.constants)},
            **{f"_function{i}": TRANSFORMS.get(f) or functions[f] for i, f in enumerate(self.called)},
            "_called": self.called,
        }
        try:
            with np.errstate(all="ignore"):  # the caller names the row of a value that is not finite
                return eval(_compile(self.code)[0], {"__builtins__": {"__import__": __import__}}, names)
        except Exception as error:
            raise HierselError(f"{self.label} could not be computed: {error}. Correct the call.") from error


def parse_expression(text: str, columns: Container[str] | None) -> Expression:
    """Read a call. `columns` decides whether `x.clip(0, 1)` is a method; None means that there is no data."""
    tokens = [(m.lastgroup, m[m.lastgroup or 0]) for m in _TOKEN.finditer(text)]
    _check_brackets(text, [_R_SIGNS.get(token, token) for _, token in tokens])
    found: dict[str, list[Any]] = {"_column": [], "_constant": [], "_function": []}
    label, r_code, code = [], [], []

    def placeholder(kind: str, value: Any) -> str:
        if kind == "_constant" or value not in found[kind]:
            found[kind].append(value)
            return f" {kind}{len(found[kind]) - 1}"
        return f" {kind}{found[kind].index(value)}"

    for i, (kind, token) in enumerate(tokens):
        before = tokens[i - 1] if i else ("sign", "(")
        after = tokens[i + 1][1] if i + 1 < len(tokens) else ""
        follows_value = before[0] != "sign" or before[1] in ")]"
        is_column = columns is not None and token in columns
        head, _, method = token.partition(".")
        shown = in_r = token
        if kind == "quoted" and token[0] == "`":
            shown, python = spell_name(unquote(token)), placeholder("_column", unquote(token))
        elif kind == "quoted":
            shown, python = spell_value(unquote(token)), placeholder("_constant", unquote(token))
        elif kind == "range":
            first, last = map(int, token.split(":"))
            if before[1] in ("-", "^", "**"):
                raise HierselError(f"{text} has a sign before {token}. List the values with c().")
            step = 1 if first <= last else -1
            python = f" {list(range(first, last + step, step))}"
        elif kind == "number":
            python = f" {token}"
        elif kind == "sign" or (token in _R_SIGNS and not is_column):
            sign = _R_SIGNS.get(token, token)
            python = "[..." if (sign, after) == ("[", ",") else _PYTHON_SIGNS.get(sign, f" {sign}")
            shown = ", " if sign == "," else f" {sign} " if sign in _SPACED and follows_value else sign
        elif after == "=":
            python = token.replace(".", "_") + "_" * keyword.iskeyword(token)
        elif not head and follows_value:
            python = token
        elif after == "(" and method and token not in TRANSFORMS and columns is not None and head in columns:
            python = f"{placeholder('_column', head)}.{method}"
        elif after == "(":
            name = token.rpartition("::")[2]
            python, in_r = placeholder("_function", name), _R_FUNCTIONS.get(token, token)
        elif token in _CONSTANTS:
            python = f" {_CONSTANTS[token]}"
            shown = {"True": "TRUE", "False": "FALSE", "None": "NULL"}.get(token, token)
        elif token in _UNLESS_A_COLUMN and not is_column:
            python = placeholder("_constant", _UNLESS_A_COLUMN[token])
        elif token in ("str", "int", "float") and before[1] == "(" and tokens[i - 2][1].endswith("astype"):
            python = placeholder("_constant", getattr(builtins, token))
        else:
            python = placeholder("_column", token)
        label.append(shown)
        r_code.append(shown if in_r == token else in_r)
        code.append(python)

    source = "".join(code).strip().replace(" ,drop = False ]", " ]")  # rows are never dropped here
    try:
        _compile(source)
    except (SyntaxError, ValueError, KeyError) as error:
        raise HierselError(f"{text} is not a valid expression. Check its brackets and operators.") from error
    spelt = "".join(r_code)
    if re.fullmatch(r"_function0 \( _column0 ,.*\)", source) and found["_function"][0] in ("C", "relevel"):
        spelt = f"factor({spell_name(found['_column'][0])})"  # the reference level does not change the fit
    return Expression("".join(label), spelt, source, *map(tuple, found.values()))


def _check_brackets(text: str, tokens: list[str]) -> None:
    """Refuse what R and Python would group differently: `2 * k %% 3` is 2·(k mod 3) only in R."""
    operands: list[set[str]] = [set()]
    for token in tokens:
        if token in ("(", "["):
            operands.append(set())
        elif token in (")", "]") and len(operands) > 1:
            operands.pop()
        elif token in (",", "&", "|", "=", "==", "!=", "<", ">", "<=", ">="):
            operands[-1].clear()
        signs = operands[-1]
        signs.add(token)
        if ("%in%" in signs and signs & set("+-*/")) or (token in ("%%", "%/%") and signs & set("*/")):
            raise HierselError(f"R and Python would group {text} differently. Add brackets.")


def _as_number(value: Any) -> Any:
    """Logical values count as 0 and 1, and no arithmetic is done in integers, which overflow."""
    value = as_days(value)
    if isinstance(value, np.ndarray | pd.Series):
        return value.astype(float) if value.dtype.kind in "biuOU" else value
    return np.asarray(value, dtype=float) if isinstance(value, list | tuple | str) else value


def _comparable(*sides: Any) -> tuple[Any, ...]:
    """Dates and durations are compared as days, unless the other side is a label."""
    days = tuple(map(as_days, sides))
    return days if all(np.asarray(side).dtype.kind in "fiu" for side in days) else sides


def _columns(matrix: Any, index: Any) -> Any:
    """R's `m[, k]`, which counts from 1. Negative numbers leave those columns out."""
    matrix, index = np.asarray(matrix), np.asarray(index).astype(int)
    if np.all(index < 0):
        return np.delete(matrix, -index - 1, axis=1)
    if np.any(index <= 0):
        raise ValueError("columns are counted from 1, and are either all kept or all left out")
    return matrix[:, index - 1]


_OPERATORS = {
    "_columns": _columns,
    "_number": _as_number,
    "_power": np.float_power,
    "_and": lambda *values: reduce(operator.and_, map(as_logical, values)),
    "_or": lambda *values: reduce(operator.or_, map(as_logical, values)),
    "_not": lambda value: ~as_logical(value),
    "_in": lambda x, values: pd.Series(x).isin(np.atleast_1d(values)),
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_PLAIN_NODES = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Subscript, ast.Slice),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


def _apply(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Vectorise(ast.NodeTransformer):
    """Makes logic work on whole columns, and sends each call through `_call`."""

    calls = 0

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _apply("_and" if isinstance(node.op, ast.And) else "_or", *map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not | ast.Invert):
            return _apply("_not", self.visit(node.operand))
        return ast.UnaryOp(node.op, _apply("_number", self.visit(node.operand)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = (_apply("_number", self.visit(side)) for side in (node.left, node.right))
        return (
            _apply("_power", left, right) if isinstance(node.op, ast.Pow) else ast.BinOp(left, node.op, right)
        )

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        tests = [
            _apply("_in", a, b)
            if isinstance(sign, ast.In)
            else _apply("_compare", ast.Constant(_COMPARISONS[type(sign)]), a, b)
            for a, sign, b in zip(sides, node.ops, sides[1:])
        ]
        return _apply("_and", *tests)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        match node.slice:
            case ast.Tuple([ast.Constant(value=first), index]) if first is ...:
                return _apply("_columns", node.value, index)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        self.calls += 1
        name: ast.expr = ast.Constant(None)
        if isinstance(node.func, ast.Name) and node.func.id.startswith("_function"):
            number = ast.Constant(int(node.func.id.removeprefix("_function")))
            name = ast.Subscript(ast.Name("_called", ast.Load()), number, ast.Load())
        wrapped = _apply("_call", ast.Constant(str(self.calls)), name, node.func, *node.args)
        wrapped.keywords = node.keywords
        return wrapped


@lru_cache(maxsize=1024)
def _compile(source: str) -> tuple[CodeType, bool]:
    """The code, and whether it keeps to arithmetic and calls of functions by name."""
    tree = ast.parse(source, mode="eval")
    plain = all(
        isinstance(node, _PLAIN_NODES)
        and (not isinstance(node, ast.Call) or getattr(node.func, "id", "").startswith("_function"))
        for node in ast.walk(tree)
    )
    return compile(ast.fix_missing_locations(_Vectorise().visit(tree)), "<formula>", "eval"), plain

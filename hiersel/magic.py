"""The %hiersel magic: a formula and some options, to a fit and its explorer."""

import ast
import inspect
import re
from typing import Any

from hiersel.errors import HierselError, check_choice, warn
from hiersel.explorer.widget import Explorer
from hiersel.formula.spelling import QUOTED
from hiersel.pipeline.options import PER_ROW
from hiersel.selection import CALLS

HANDLE = "explorer"

_USAGE = "%hiersel y ~ .^2 --data df"
_QUOTED_OR_OPTION = re.compile(rf"{QUOTED}|(?<!\S)--([a-z][\w-]*)=?")
_QUOTED_OR_COMMENT = re.compile(rf"{QUOTED}|(#.*)")
_DISPLAY = ("stability", "inference", "evidence", "theme")
_VARIABLES = ("data", "stability", "inference", "lambdas")
_COLUMNS = ("folds", *PER_ROW)


def register(ipython: Any) -> None:
    """Add %hiersel to a shell. `%load_ext hiersel` calls this."""
    from IPython.core.magic import needs_local_scope, no_var_expand

    @needs_local_scope
    @no_var_expand  # $ and {} may be part of a column's name
    def magic(line: str, local_ns: dict[str, Any]) -> Explorer:
        """Fit a formula and show the explorer, which is left as `explorer` unless you assign it.

            %hiersel y ~ .^2 --data df
            trial = %hiersel died ~ treatment * (.) --data df --method lasso --family binomial

        --method is forward (the default), lasso or convex. Any option of that function, or of
        Fit.explore, follows as --name value. The values of --data, --stability, --inference and --lambdas
        are Python expressions. Those of --folds, --weights, --counts and --groups are a column's name, or
        else an expression. The others are numbers, True, False or text.
        """
        explorer = _run(line, ipython.user_ns | local_ns)
        if not _is_assigned(ipython):
            if isinstance(ipython.user_ns.get(HANDLE, explorer), Explorer):
                ipython.user_ns[HANDLE] = explorer
            else:
                warn(f"The name {HANDLE} is in use. To keep this explorer, write: name = %hiersel ...")
        explorer.show_once(ipython)
        return explorer

    ipython.register_magic_function(magic, "line", "hiersel")


def _is_assigned(ipython: Any) -> bool:
    """Whether the notebook's line has anything before the magic."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals is not ipython.user_global_ns:
        frame = frame.f_back
    lines = frame and inspect.getframeinfo(frame).code_context
    return bool(lines and not lines[0].lstrip().startswith(("%", "get_ipython()")))


def _run(line: str, namespace: dict[str, Any]) -> Explorer:
    formula, texts = _split(line)
    if not formula or not texts.get("data"):
        raise HierselError(f"%hiersel needs a formula and --data, as in: {_USAGE}")
    method = texts.pop("method", "forward")
    check_choice("--method", method, CALLS)
    select = CALLS[method]
    known = [*list(inspect.signature(select).parameters)[1:], *_DISPLAY]
    if unknown := [name for name in texts if name not in known]:
        raise HierselError(f"{method} has no option --{unknown[0]}. It takes --{', --'.join(known)}.")
    data = _value("data", texts.pop("data"), namespace)
    first = data[0] if isinstance(data, list | tuple) and data else data
    columns = list(first if isinstance(first, dict) else getattr(first, "columns", ()))
    options = {
        name: text.strip("`")
        if name in _COLUMNS and text.strip("`") in columns
        else _value(name, text, namespace)
        for name, text in texts.items()
    }
    display: dict[str, Any] = {name: options.pop(name) for name in _DISPLAY if name in options}
    # Called from the notebook's namespace, so that the formula can use the functions defined there.
    call = {"_select": select, "_formula": formula, "_options": options | {"data": data}}
    return Explorer(eval("_select(_formula, **_options)", namespace, call), **display)


def _split(line: str) -> tuple[str, dict[str, str]]:
    """The formula, and the text after each --option. A # or dashes inside quotes or backticks are text."""
    line = _QUOTED_OR_COMMENT.sub(lambda match: "" if match[1] else match[0], line)
    flags = [match for match in _QUOTED_OR_OPTION.finditer(line) if match[1]]
    ends = [*(flag.start() for flag in flags), len(line)]
    texts = {flag[1].replace("-", "_"): line[flag.end() : end].strip() for flag, end in zip(flags, ends[1:])}
    formula = line[: ends[0]].strip()
    is_quoted = formula.startswith(("'", '"')) and re.fullmatch(QUOTED, formula)
    return formula[1:-1] if is_quoted else formula, texts


def _value(name: str, text: str, namespace: dict[str, Any]) -> Any:
    if name in _VARIABLES or name in _COLUMNS:
        try:
            return eval(text, namespace)
        except (NameError, SyntaxError) as error:
            cure = "a column of the data, or " * (name in _COLUMNS)
            raise HierselError(
                f"--{name} {text}: {error}. Give {cure}a variable of this notebook."
            ) from error
    try:
        return ast.literal_eval(text or "True")
    except (ValueError, SyntaxError):
        return text

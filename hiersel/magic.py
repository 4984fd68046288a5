"""The %hiersel magic: a formula and some options, to a fit and its explorer."""

import ast
import inspect
import re
from typing import Any

from hiersel.errors import HierselError, check_choice
from hiersel.explorer.widget import Explorer
from hiersel.formula.spelling import QUOTED
from hiersel.selection import CALLS

_USAGE = "%hiersel y ~ .^2 --data df"
_QUOTED_OR_OPTION = re.compile(rf"{QUOTED}|(?<!\S)--([a-z][\w-]*)=?")
_VARIABLES = ("data", "stability", "lambdas", "folds")


def register(ipython: Any) -> None:
    """Add %hiersel to a shell. `%load_ext hiersel` calls this."""
    from IPython.core.magic import no_var_expand

    @no_var_expand  # $ and {} may be part of a column's name
    def magic(line: str) -> Explorer:
        """Fit a formula and open the explorer.

            %hiersel y ~ .^2 --data df
            explorer = %hiersel died ~ treatment * (.) --data df --method lasso --family binomial

        --method is forward (the default), lasso or convex. Any option of that function, or of
        Fit.explore, follows as --name value. The values of --data, --stability, --lambdas and --folds
        are Python expressions; the others are numbers, True, False or text.
        """
        return _run(line, ipython.user_ns)

    ipython.register_magic_function(magic, "line", "hiersel")


def _run(line: str, namespace: dict[str, Any]) -> Explorer:
    formula, texts = _split(line)
    if not formula or not texts.get("data"):
        raise HierselError(f"%hiersel needs a formula and --data, as in: {_USAGE}")
    method = texts.pop("method", "forward")
    check_choice("--method", method, CALLS)
    select = CALLS[method]
    options = {name: _value(name, text, namespace) for name, text in texts.items()}
    display = {name: options.pop(name) for name in ("stability", "theme") if name in options}
    known = list(inspect.signature(select).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise HierselError(f"{method} has no option --{unknown[0]}. It takes --{', --'.join(known)}.")
    # Called from the notebook's namespace, so that the formula can use the functions defined there.
    fit = eval(
        "select(formula, **options)", namespace, {"select": select, "formula": formula, "options": options}
    )
    return Explorer(fit, **display)


def _split(line: str) -> tuple[str, dict[str, str]]:
    """The formula, and the text after each --option. Dashes inside quotes or backticks are not options."""
    flags = [match for match in _QUOTED_OR_OPTION.finditer(line) if match[1]]
    ends = [*(flag.start() for flag in flags), len(line)]
    texts = {flag[1].replace("-", "_"): line[flag.end() : end].strip() for flag, end in zip(flags, ends[1:])}
    formula = line[: ends[0]].strip()
    is_quoted = formula.startswith(("'", '"')) and re.fullmatch(QUOTED, formula)
    return formula[1:-1] if is_quoted else formula, texts


def _value(name: str, text: str, namespace: dict[str, Any]) -> Any:
    if name in _VARIABLES:
        try:
            return eval(text, namespace)
        except (NameError, SyntaxError) as error:
            raise HierselError(f"--{name} {text}: {error}. Give a variable of this notebook.") from error
    try:
        return ast.literal_eval(text or "True")
    except (ValueError, SyntaxError):
        return text

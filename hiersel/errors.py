"""The one error and the one warning that hiersel raises."""

import sys
import traceback
import warnings
from collections.abc import Collection, Sequence
from types import FrameType


class HierselError(ValueError):
    """A refusal. Its message names the cause and the cure.

    Examples
    --------
    >>> import hiersel
    >>> try:
    ...     hiersel.forward("y ~ dose", {"y": [1, 2, 4], "dosage": [1, 2, 3]})
    ... except hiersel.HierselError as error:
    ...     print("dosage" in str(error))
    True
    """

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the caller's own lines and the message. `%debug` still has every frame."""
        frames = [
            (frame, line)
            for frame, line in traceback.walk_tb(self.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith(("hiersel.", "IPython."))
            and frame.f_code.co_filename != "<string>"
        ]
        lines = traceback.StackSummary.extract(iter(frames))
        return [
            *(f"{_place(each.filename)}, line {each.lineno}\n    {each.line}" for each in lines),
            f"\x1b[31m{type(self).__name__}\x1b[0m: {self}",
        ]


def _place(filename: str) -> str:
    ipython = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return " ".join((ipython and ipython.compile.format_code_name(filename)) or ["File", filename])


class HierselWarning(UserWarning):
    """Something about the data or the fit that the analyst should know.

    Examples
    --------
    >>> import hiersel
    >>> import warnings
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> with warnings.catch_warnings(action="error", category=hiersel.HierselWarning):
    ...     fit = hiersel.forward("y ~ .^2", data)  # any doubt about the data would now stop the program
    """


def caller() -> tuple[FrameType, int]:
    """The frame of the code that called hiersel, and its stack level for the function that asks."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("hiersel."):
        level, frame = level + 1, frame.f_back
    return frame, level


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    warnings.warn(message, HierselWarning, stacklevel=caller()[1])


def listing(items: Sequence[str], most: int = 6) -> str:
    """The first few items of a list, for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun: '1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse an option's value unless it is one of the choices."""
    if not isinstance(value, str | bool) or value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise HierselError(f"{option}={value!r} is not available here. Use one of {allowed}.")


def rows_named(labels: Collection[object]) -> str:
    """Such as 'row 7' or 'rows a, b'."""
    return f"row{'s' * (len(labels) > 1)} {listing(list(map(str, labels)))}"

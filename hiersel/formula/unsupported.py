"""What other packages' formulas can say and hiersel's cannot, with what to write in its place."""

import re

from hiersel.errors import HierselError
from hiersel.formula.spelling import QUOTED

_AS_FACTOR = "To adjust for the groups, add factor(g) for their column g, and force it in."
_SPLINE = "Write s(x) for a curve whose fineness is selected, or ns(x, df) for a spline of df columns."
_CURES = {
    r"(?:strata|cluster|frailty)\(": _AS_FACTOR,
    r"(?:tt|ridge)\(": "Give the variable as a plain term.",
    r"pspline\(": _SPLINE,
    r"C\(.*,\s*(?:\w+\s*=\s*)?(?:Sum|Helmert|Poly|Diff|sum|helmert|poly|contr\.(?!treatment\()\w+)\b": (
        "The contrasts change neither the selection nor the fitted values. Write factor(g), or "
        "relevel(g, 'b') for another reference level."
    ),
}


def check_supported(call: str) -> None:
    """Refuse a call, as it stands in a formula, that has a special meaning elsewhere."""
    for start, cure in _CURES.items():
        if re.match(start, re.sub(QUOTED, "x", call)):
            raise HierselError(f"{call} is not supported. {cure}")


def refuse_bar() -> HierselError:
    return HierselError(f"A | between terms, as in the random effect (1 | g), is not supported. {_AS_FACTOR}")


def refuse_curve(call: str) -> HierselError:
    return HierselError(
        f"{call} is not supported: s() takes one variable, with any arithmetic inside I(). {_SPLINE}"
    )

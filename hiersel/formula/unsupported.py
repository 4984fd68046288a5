"""What other packages' formulas can say and hiersel's cannot, with what to write in its place."""

import re

from hiersel.errors import HierselError
from hiersel.formula.spelling import QUOTED

_AS_GROUPS = "To allow for rows that come in groups, leave it out and give groups={!r}."
_SPLINE = "Write s(x) for a curve whose fineness is selected, or ns(x, df) for a spline of df columns."
_CURES = {
    r"frailty[\w.]*\(": _AS_GROUPS.format("id"),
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


def refuse_bar(formula: str) -> HierselError:
    """The selection under groups= has a random intercept, but its coefficients are not a mixed model's."""
    effects = re.findall(r"\(([^()|]*)\|+([^()|]*)\)", formula)
    if len(effects) == 1 and effects[0][0].strip() == "1" and not re.search("[/:+]", effects[0][1]):
        advice = _AS_GROUPS.format(effects[0][1].strip().strip("`"))
        return HierselError(f"A random intercept is not written in the formula. {advice}")
    return HierselError(
        "A | between terms is not supported, and so neither are random slopes, nor nested or crossed random "
        "effects. Give the outermost grouping as groups=. The selection then also allows for slopes that "
        "vary between those groups."
    )


def refuse_curve(call: str) -> HierselError:
    return HierselError(
        f"{call} is not supported: s() takes one variable, with any arithmetic inside I(). {_SPLINE}"
    )

"""From each format of the saved file to the next. `MIGRATIONS[v]` takes the `model` of a file of format v."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _from_format_1(model: Json) -> Json:
    """Format 1 held R code for the response, and deviances under the weights divided by `unit`.

    It had no curves, and no test of evidence.
    """
    search = model["about"] | {"rejected": [], "aliases": {}}
    unit, family = search.pop("unit"), search["family"]
    del search["response"], search["response_code"]
    steps = [
        step
        | {
            "deviance": -2 * step["log_likelihood"] if family == "cox" else step["deviance"] * unit,
            "holds": False,
            "dispersion": step["dispersion"] * (unit if family == "gaussian" else 1),
        }
        for step in model["steps"]
    ]
    return model | {"search": search, "steps": steps, "knots": [], "pooled": [], "empty": [], "extent": None}


def _from_format_2(model: Json) -> Json:
    """Format 2 had no groups or strata, and no family with further parameters."""
    return model | {
        "search": model["search"] | {"groups": None},
        "strata": None,
        "baseline": model["baseline"] and model["baseline"] | {"strata": None},
        "steps": [step | {"ancillary": [], "correlation": None} for step in model["steps"]],
    }


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _from_format_1, 2: _from_format_2}

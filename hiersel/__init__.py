"""Which main effects and interactions matter: hierarchical selection from a formula."""

from importlib import import_module
from typing import Any

from hiersel import simulate
from hiersel.errors import HierselError, HierselWarning
from hiersel.fit import Fit, load
from hiersel.selection import check_two_stage, convex, forward, lasso

__version__ = "0.2.0"

# These load on first use, so that importing hiersel stays quick.
_MODULES = ("r", "sklearn")
_HOMES = {
    "compare": "resampling.comparison",
    "infer": "resampling.inference",
    "modifiers": "resampling.modifiers",
    "read_plink": "data.plink",
    "shrink": "prediction.shrunken",
    "stability": "resampling.stability",
    "term_graph": "diagnostics.graph",
}

__all__ = [
    "Fit",
    "HierselError",
    "HierselWarning",
    "check_two_stage",
    "convex",
    "forward",
    "lasso",
    "load",
    "simulate",
]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hiersel.{name}")
    if name in _HOMES:
        return getattr(import_module(f"hiersel.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hiersel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext hiersel` adds the `%hiersel` magic."""
    from hiersel.magic import register

    register(ipython)

"""How the few loops that BLAS cannot do are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(signature: str | None) -> Callable[[Function], Function]:
    """Compile for one signature, or for each that it is called with, free to reorder sums.

    The code is kept on disk for later processes.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "nsz"},
    }

    def compile_now(function: Function) -> Any:
        with suppress(RuntimeError):  # numba's refusal when neither the install nor the home is writable
            return njit(signature, cache=True, **options)(function)
        return njit(signature, **options)(function)

    return compile_now

"""Models with a known answer, from Hao and Zhang (2017) and Hao, Feng and Zhang (2018)."""

from collections.abc import Iterable

from hiersel import simulate
from hiersel.simulate import Simulation


def _effects(size: float, terms: Iterable[int | tuple[int, int]]) -> dict[str, float]:
    return {f"x{t}" if isinstance(t, int) else f"x{t[0]}:x{t[1]}": size for t in terms}


_TEN_MAINS = _effects(3, range(1, 6)) | _effects(2, range(6, 11))
EXAMPLE_1 = (
    _TEN_MAINS
    | _effects(2, [(1, 2), (1, 3), (2, 3), (2, 5), (3, 4)])
    | _effects(1, [(6, 8), (6, 10), (7, 8), (7, 9), (9, 10)])
)
EXAMPLE_3 = (
    _TEN_MAINS
    | _effects(2, [(1, 2), (1, 13), (2, 3), (2, 15), (3, 4)])
    | _effects(1, [(6, 10), (6, 18), (7, 9), (7, 18), (10, 19)])
)
NOTE = _effects(2, [1, 3, 5, 7, 9]) | {"x1:x3": 1.5, "x1:x7": 1.7, "x5:x7": 1.9, "x7:x9": 2.1}


def example_2(first: float) -> dict[str, float]:
    return {"x1": first} | _effects(3, [6, 10, (1, 6), (6, 10)])


def correlated(n: int, p: int, effects: dict[str, float], sigma: float, seed: int = 0) -> Simulation:
    """Normal predictors with correlation 0.5^|j − k|."""
    return simulate.quadratic(n, p, effects, rho=0.5, sigma=sigma, seed=seed)

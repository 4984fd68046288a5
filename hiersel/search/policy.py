"""Every constant that decides which model is selected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """The constants. Tolerances, memory limits and block sizes, which change no selection, are not here."""

    # The criterion
    easy_growth: float = 0.5
    """EBIC charges for the search once the terms on offer outnumber n to this power."""
    rare_cell: int = 4
    """A product with a cell of no more rows is not offered."""
    doubt: float = 1.5
    """A product's gain is divided by its ratio of HC3 to classical variance, where that is above this."""

    # Forward selection
    patience: int = 8
    """The moves without a new best model after which the search stops. Cross-validation doubles it."""
    shortlist: int = 40
    """How many of the strongest admitted products are scored exactly, when they are too many to hold."""
    rescored: int = 30
    """How many of the look-ahead's strongest products are scored exactly with their parents."""
    rescan: tuple[float, float] = (0.1, 0.5)
    """The change in the residuals, as 1 − r², that calls for a new scan: after progress, and without."""
    scan_budget: float = 2e11
    """`lookahead="auto"` scans all pairs while n·p² is below this."""

    # Penalised paths
    overgrowth: tuple[int, int] = (2, 20)
    """A path ends at a model with so many times the terms of its best one, and so many more."""
    validated_terms: tuple[int, int] = (50, 200)
    """Under cross-validation it goes on to so many terms at least: refitted, and shrunken."""
    exempt_steps: int = 2
    """For how many steps the lasso's look-ahead lifts the penalty from a term."""
    convex_gain: float = 0.02
    """The convex path goes past hierNet's grid while AICc falls by this much for each row."""
    convex_overgrowth: tuple[int, int] = (3, 400)
    """It ends at a rank of so many times that of its best model by AICc, and at least so much."""


POLICY = Policy()

"""Every constant that decides which model is selected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """The constants. Tolerances, memory limits and block sizes, which change no selection, are not here."""

    # The criterion
    easy_growth: float = 0.5
    """EBIC charges for the search once the terms on offer outnumber n to this power."""
    main_discount: float = 0.5
    """The share of log m! that it takes off the search for m main effects. Products get the whole."""
    small_sample_margin: float = 6.0
    """What it asks of a model with few residual degrees of freedom, beyond the luck of the search."""
    rare_rows: int = 4
    """A level of no more rows, and under a third of the commonest's, has no columns in products."""

    dispersion_level: float = 0.05
    """Counts are overdispersed only if a rich model's residuals show that at this level."""
    events_per_column: float = 5.0
    """That model has every term on offer only if it leaves so many events, over the dispersion, for each."""

    prior_spread: float = 5.0
    """Under separation, a family without Firth's fit has a normal prior of this spread on each orthonormal
    column's coefficient."""

    # Curves
    curve_dfs: tuple[int, ...] = (3, 6, 12, 24, 48)
    """The degrees of freedom of a variable's natural splines, its line included."""
    first_curve_df: int = 6
    """Curves are tried up to this fineness, or to four times that of the variable's present one."""
    rows_per_knot: int = 10
    """A curve needs so many rows for each degree of freedom."""

    # The test of evidence
    level: float = 0.001
    """A product must be significant at this level beside the additive background. The criterion has
    already charged for the search, so it need not allow for the number of products."""
    plain_level: float = 0.15
    """The level where the data show neither curves nor uneven noise, so that little could mimic a product."""
    curvature_level: float = 0.05
    """They show curves if the model has one, or if all the squares together are significant at this level,"""
    retained: float = 0.25
    """or if the product keeps less than this share of its strength, over the number of products."""
    group_level: float = 0.01
    """The level for a term that is constant within groups, by a test with the groups' degrees of freedom.
    A product within groups is judged by their scores if those vary more than its rows' do at this level."""
    uneven: float = 1.5
    """A term is judged by its robust variance where that is over so many times the classical one."""
    residual_limit: float = 3.0
    """Once more terms have failed than `patience`, proposals clip residuals at so many errors."""
    neighbours: int = 20
    """How many variables from outside the model may lend their shapes to it."""

    # Missing values
    joint_rows: float = 0.5
    """Variables with gaps are tried together while that keeps this share of the rarest one's rows."""
    gap_rounds: int = 4
    """How many times the search may propose such variables, or drop them, and start again on their rows."""

    # The warning of stray rows
    few_rows: int = 3
    stray_share: float = 2 / 3
    """So few rows are stray with this share of a column's variance, or half that of the residuals'."""

    # Forward selection
    patience: int = 8
    """The moves without a new best model after which the search stops. Cross-validation doubles it."""
    restarts: int = 3
    """How many times a stalled search may start again from the best model below a large one."""
    restart_level: float = 0.1
    """A large model is searched only if it fits better than the best one at this level."""
    experiment_rows: int = 100
    """With no more rows than this, a restart also tries to do without each term of the best model."""
    experiment_sizes: tuple[float, ...] = (0.5, 1)
    """The shares of the rows' degrees of freedom to which it then grows the model."""
    experiment_rounds: int = 20
    """The most such tries."""
    shortlist: int = 40
    """How many of the strongest admitted products are scored exactly, when they are too many to hold."""
    rescored: int = 30
    """How many of the look-ahead's strongest products are scored exactly with their parents."""
    rescan: tuple[float, float] = (0.1, 0.5)
    """The change in the residuals, as 1 − r², that calls for a new scan: after progress, and without."""
    scan_budget: float = 1e13
    """`lookahead="auto"` scans all pairs on all rows up to this n·p², and beyond it races them on fewer."""
    race_rows: tuple[int, int] = (8, 128)
    """There is a race if the budget allows for so many rows, and it then takes at least so many."""

    # Penalised paths
    overgrowth: tuple[int, int] = (2, 20)
    """A path ends at a model with so many times the terms of its best one, and so many more."""
    validated_terms: tuple[int, int] = (50, 200)
    """Under cross-validation it goes on to so many terms at least: refitted, and shrunken."""
    exempt_steps: int = 2
    """For how many steps the lasso's look-ahead lifts the penalty from a term."""
    still_steps: int = 100
    """After how many steps at one model it looks ahead from there."""
    convex_gain: float = 0.02
    """The convex path goes past hierNet's grid while AICc falls by this much for each row."""
    convex_overgrowth: tuple[int, int] = (3, 400)
    """It ends at a rank of so many times that of its best model by AICc, and at least so much."""


POLICY = Policy()

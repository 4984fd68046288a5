"""Every constant that decides the model of `shrink`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shrinkage:
    """The constants. A variance is that of a term's part of the link, over the response's for a Gaussian."""

    # The columns
    finest_curve: int = 16
    """A curve has 2, 4, 8, ... degrees of freedom up to this, each fineness orthogonal to the coarser."""
    even_share: float = 0.1
    """A curve's size is measured on the rows, and with this share evenly along its range. That keeps it
    from swinging where the rows are sparse."""
    line_margin: float = 0.3
    """A line goes on for this share of its variable's range beyond it, and is then level."""
    curve_margin: float = 0.05
    """The same for a curve. In a product a variable is held within its range."""
    bends: bool = True
    """A product also has each variable times a parabola in the other's rank."""

    # The prior
    linear_variance: float = 0.5
    """What all the main effects together are expected to have, before the data are seen."""
    other_variance: float = 0.015
    """The same for each other kind. A curve's halves with each doubling of its degrees of freedom."""
    kind_spread: float = 2.5
    """How far the log variance of a kind may be from that: the scale of its own prior."""
    variable_spread: float = 0.5
    """The same for a variable's effect on all its terms, on its line, on its curves and on its products."""
    tail_df: float = 3.0
    """Those priors are Student's, so that a few variables can stand far out."""

    # The rows
    wild_residual: float = 4.0
    """A Gaussian row loses weight if its residual is over so many times the mean one. Past 256 rows the limit
    grows as √n, so that a skewed response still has its mean estimated."""

    # The budget, when not every term can be kept
    wide_share: float = 1.0
    """With more terms on offer than so many for each row, as when some find no room, the terms that a forward
    search selects are kinds of their own. If few terms matter, these can then be shrunk much less."""
    trial_rounds: int = 4
    """On such wide data a prior that sets no terms apart is tried for so many rounds, and wins if it is then
    the more likely, once the other has paid for the search."""
    factor_work: float = 1e9
    """The most that min(n, d)²·max(n, d) may be when the d columns outnumber the rows."""
    most_columns: int = 1500
    """The most columns otherwise."""
    gram_work: float = 4e11
    """The most that n·d² may be, summed over the passes through the rows."""
    least_columns: int = 600
    """Room that is left for curves and products however many main effects there are."""


SHRINKAGE = Shrinkage()

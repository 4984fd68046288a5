"""The forest plot of a treatment's effect in subgroups: a table, with a panel for each contrast."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hiersel.errors import HierselError
from hiersel.explorer.canvas import Axes, Figure, finish, inks_of, panels
from hiersel.model.printout import shortened

# isort: split
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, StrMethodFormatter

MOST_LINES, MOST_CONTRASTS, MOST_LETTERS = 150, 4, 40
POINTS = 8
LINE, PANEL, GAP, INDENT, HEAD, FOOT = 0.18, 1.6, 0.16, 0.12, 2.6, 4.2
"""Inches; but the head and the foot are in lines."""

_RATIO_TICKS = ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7), (1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 8, 9))


class _Line(NamedTuple):
    """A covariate's heading has its `tests`. Any other line has `effects`, with a row for each contrast."""

    label: str
    effects: pd.DataFrame | None = None
    tests: tuple[str, str] = ("", "")


def forest(
    overall: pd.DataFrame, subgroups: pd.DataFrame, tests: pd.DataFrame, effect: str, level: float, note: str
) -> Figure:
    """From the tables of `hiersel.modifiers`. `effect` names the axis."""
    lines, contrasts = [_Line("Overall", overall)], overall["contrast"].tolist()
    for covariate, own in subgroups.groupby("covariate", sort=False):
        row = tests.loc[str(covariate)]
        lines.append(_Line(str(covariate), None, (_p(row["p_value"]), _p(row["adjusted_p_value"]))))
        lines += [_Line(str(name), part) for name, part in own.groupby("subgroup", sort=False)]
    if len(lines) > MOST_LINES or len(contrasts) > MOST_CONTRASTS:
        raise HierselError(
            f"This plot would have {len(lines):,} lines and {len(contrasts)} panels, and the limits are "
            f"{MOST_LINES} and {MOST_CONTRASTS}. Name fewer covariates, or merge levels."
        )
    is_ratio = "ratio_low" in overall
    names = list(overall.columns[-3:]) if is_ratio else ["estimate", "conf_low", "conf_high"]
    values = np.array(
        [
            np.full((len(contrasts), 3), np.nan) if each.effects is None else each.effects[names]
            for each in lines
        ]
    )
    counts = np.array([0 if each.effects is None else each.effects["rows"].iloc[0] for each in lines])
    margin = np.nan_to_num(np.min(values[0, :, 2] - values[0, :, 1]), nan=1) or 1
    decimals = max(2 * is_ratio, 1 - math.floor(math.log10(margin)), 0)

    [sheet] = panels(None, (1, 1))
    table, places = _Table(sheet), []
    short = shortened((each.label for each in lines), MOST_LETTERS)
    labels = [short[each.label] for each in lines]
    is_heading = (counts == 0) | (np.arange(len(lines)) == 0)
    table.column("Subgroup", labels, "left", is_heading)
    table.column("Rows", [f"{count:,}" if count else "" for count in counts], "right")
    if "events" in overall:
        events = ["" if each.effects is None else f"{each.effects['events'].iloc[0]:,}" for each in lines]
        table.column("Events", events, "right")
    for k, contrast in enumerate(contrasts):
        places.append(start := table.edge)
        table.edge += PANEL + GAP
        cells = [_interval(row, decimals) if count else "" for row, count in zip(values[:, k], counts)]
        table.column(f"{effect if is_ratio else 'Difference'} ({100 * level:g}% CI)", cells, "right")
        table.span(contrast, start)
    start = table.edge
    for k, name in enumerate(("P", "Adjusted P")):
        table.column(name, [each.tests[k] for each in lines], "right")
    table.span("Interaction", start)

    width, height = table.edge, HEAD + len(lines) + FOOT
    table.close(len(lines), f"{note} Intervals are not. The dashed line is the overall effect.")
    axes, limits = [], _limits(values, is_ratio)
    for k, start in enumerate(places):
        ax = sheet.figure.add_axes((start / width, FOOT / height, PANEL / width, len(lines) / height))
        _draw(ax, values[:, k], counts, limits, is_ratio)
        ax.set_xlabel(effect, fontsize=POINTS, parse_math=False)
        axes.append(ax)
    return finish(axes)


class _Table:
    """Text on a sheet whose x is in inches and whose y is in lines. The next column starts at `edge`."""

    def __init__(self, sheet: Axes) -> None:
        self.sheet, self.edge, self.inks = sheet, GAP, inks_of(sheet)

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"color": self.inks.ink, "fontsize": POINTS, **style}
        self.sheet.text(x, y, text, va="center_baseline", parse_math=False, **style)

    def column(self, title: str, cells: list[str], side: str, bold: Any = None) -> None:
        """Where some cells are `bold`, the others are indented."""
        width = max(_inches(text) + INDENT * (bold is not None) for text in (title, *cells))
        x = self.edge + width * (side == "right")
        self.write(x, -1.1, title, ha=side, weight="bold")
        for y, text in enumerate(cells):
            is_bold = bold is not None and bold[y]
            indent = INDENT * (bold is not None and not is_bold)
            self.write(x + indent, y, text, ha=side, weight="bold" if is_bold else "normal")
        self.edge += width + GAP

    def span(self, title: str, start: float) -> None:
        """A heading over the columns from `start`."""
        self.edge = max(self.edge, start + _inches(title) + GAP)
        self.write((start + self.edge - GAP) / 2, -2.2, title, ha="center", weight="bold")
        self.sheet.plot([start, self.edge - GAP], [-1.7, -1.7], color=self.inks.grey, linewidth=0.4)

    def close(self, count: int, note: str) -> None:
        sheet, figure = self.sheet, self.sheet.get_figure()
        assert isinstance(figure, Figure)
        sheet.plot([GAP, self.edge - GAP], [-0.55, -0.55], color=self.inks.ink, linewidth=0.6)
        self.write(GAP, count + FOOT - 1.2, note, fontsize=POINTS - 1.5, color=self.inks.grey, wrap=True)
        figure.set_layout_engine("none")
        figure.set_size_inches(self.edge, (HEAD + count + FOOT) * LINE)
        sheet.set(position=(0, 0, 1, 1), xlim=(0, self.edge), ylim=(count - 0.5 + FOOT, -0.5 - HEAD))
        sheet.set_axis_off()


def _inches(text: str) -> float:
    """The width of a text if it were bold."""
    if not text.strip():
        return 0.0
    path = TextPath((0, 0), text.replace("$", "S"), POINTS, FontProperties(weight="bold"))
    return float(np.asarray(path.vertices)[:, 0].max()) / 72


def _p(value: float) -> str:
    if np.isnan(value):
        return "–"
    return "<0.001" if value < 0.001 else ">0.99" if value > 0.99 else f"{value:.{2 if value > 0.1 else 3}f}"


def _interval(row: Any, decimals: int) -> str:
    if np.isnan(row[0]):
        return "Not estimable"
    middle, low, high = (f"{value:z,.{decimals}f}" if abs(value) < 1e7 else f"{value:.1e}" for value in row)
    return f"{middle} ({low} to {high})".replace("-", "−")


def _limits(values: Any, is_ratio: bool) -> tuple[float, float]:
    """The range of the axis. An interval far wider than the rest is cut off, and ends in an arrow."""
    known = values[~np.isnan(values[:, :, 0])]
    known = np.log(np.clip(known, 1e-30, 1e30)) if is_ratio else known
    widths = known[:, 2] - known[:, 1]
    usual = known[widths <= 3 * np.median(widths)] if len(known) else np.array([-1.0, 1.0])
    low, high = min(usual.min(), 0), max(usual.max(), 0)
    limits = low - 0.06 * (high - low), high + 0.06 * (high - low)
    return (math.exp(limits[0]), math.exp(limits[1])) if is_ratio else limits


def _draw(ax: Axes, values: Any, counts: Any, limits: tuple[float, float], is_ratio: bool) -> None:
    """A diamond for the overall effect, and for each subgroup a square whose area follows its rows."""
    inks, (least, most) = inks_of(ax), limits
    if is_ratio:
        ax.set_xscale("log")
        powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
        choices = [
            [t for k in powers for m in each if least <= (t := m * 10.0**k) <= most] for each in _RATIO_TICKS
        ]
        ticks = max((each for each in choices if len(each) <= 6), key=len, default=choices[0])
        ax.xaxis.set_major_locator(FixedLocator(ticks, nbins=6))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.set(xlim=limits, ylim=(len(values) - 0.5, -0.5), yticks=[], facecolor="none")
    ax.spines["left"].set_visible(False)
    ax.tick_params(labelsize=POINTS)
    ax.grid(False)
    ax.axvline(int(is_ratio), color=inks.ink, linewidth=0.6)
    middle, low, high = values[0]
    ax.axvline(middle, color=inks.grey, linewidth=0.6, linestyle=(0, (3, 2)))
    ax.fill([low, middle, high, middle], [0, 0.32, 0, -0.32], color=inks.blue, linewidth=0, zorder=3)
    for y, (middle, low, high) in enumerate(values[1:], 1):
        if not np.isnan(middle):
            ax.plot(np.clip([low, high], *limits), [y, y], color=inks.ink, linewidth=0.8)
            ax.plot(middle, y, "s", color=inks.blue, markersize=2 + 4.5 * math.sqrt(counts[y] / counts[0]))
            for is_cut, end, arrow in ((low < least, least, "<"), (high > most, most, ">")):
                if is_cut:
                    ax.plot(end, y, arrow, color=inks.ink, markersize=3.5, clip_on=False)

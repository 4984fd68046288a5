"""An effect plot in matplotlib."""

import textwrap
from typing import Any

import numpy as np

from hiersel.explorer.canvas import Axes, Figure, finish, inks_of, panels, wrapped
from hiersel.model.axes import SCALES, Axis
from hiersel.model.effects import Effects, Panel

RUG_HEIGHT = 0.07
_DASHES = ("-", "--", "-.", ":", "--", "-")
_MARKERS = "os^DvP"


def draw_effect(
    effects: Effects,
    ax: Axes | None = None,
    term: str | None = None,
    along: str | None = None,
    scale: str = "link",
) -> list[Axes]:
    found = effects.panels(term, along, scale)
    names = found[0].x_axis.names
    wide = max(3.2, 0.17 * len(names)) if found[0].x_axis.discrete else 3.2
    across = min(len(found), 2 if len(found) == 4 else 3, max(int(10 // wide), 1))
    tall = 2.8 + 0.06 * min(max(map(len, names), default=0), 30) * _is_crowded(names, wide)
    size = (2.6 + wide * across, 1.1 + tall * -(-len(found) // across))
    axes = panels(ax, size, len(found), across)
    for k, (own, panel) in enumerate(zip(axes, found)):
        draw_panel(own, panel, wide, is_first=k % across == 0)
    add_legend(axes[across - 1], found[0], loc="center left", bbox_to_anchor=(1, 0.5))
    if ax is None:
        caption = textwrap.fill(found[0].note, int(17 * size[0]))
        axes[0].figure.supxlabel(caption, fontsize="x-small", color=inks_of(axes[0]).grey, parse_math=False)
    return axes


def _is_crowded(names: list[str], inches: float) -> bool:
    return len(names) * (2 + max(map(len, names), default=0)) > 13 * inches


def draw_panel(ax: Axes, panel: Panel, inches: float, is_first: bool = True) -> None:
    inks, count, x_axis = inks_of(ax), len(panel.lines), panel.x_axis
    colours = [inks.blue, inks.grey, inks.orange, inks.purple, inks.green, inks.ink]
    colours = [inks.blue, inks.orange] if count == 2 else colours
    for k, (line, colour) in enumerate(zip(panel.lines, colours)):
        shown = np.isfinite(line.y) | x_axis.discrete
        style: dict[str, Any] = {
            "marker": _MARKERS[k],
            "markersize": 4,
            "linewidth": 0.8 * (count > 1 or not x_axis.nominal),
        }
        style = (style if x_axis.discrete else {}) | {"color": colour, "linestyle": _DASHES[k]}
        ax.plot(panel.x[shown], line.y[shown], label=line.label, **style)
        if line.low is not None and line.high is not None and x_axis.discrete:
            ax.vlines(panel.x, line.low, line.high, color=colour, alpha=0.3, linewidth=4)
        elif line.low is not None and line.high is not None:
            ax.fill_between(panel.x, line.low, line.high, color=colour, alpha=0.15, linewidth=0)
        ax.scatter(
            line.bin_x,
            line.bin_y,
            60 if x_axis.discrete else 16,
            "none",
            marker=_MARKERS[k],
            edgecolors=colour,
            linewidths=0.9,
        )
    left, right, height = panel.rug
    foot: dict[str, Any] = {
        "transform": ax.get_xaxis_transform(),
        "color": inks.grey,
        "alpha": 0.35,
        "linewidth": 0,
    }
    ax.bar(left, 0.85 * RUG_HEIGHT * height, right - left, align="edge", **foot)

    _set_axis(ax, "x", x_axis)
    _set_axis(ax, "y", panel.y_axis, RUG_HEIGHT * bool(len(left)))
    if _is_crowded(x_axis.names, inches):
        names = [wrapped(name, 44) for name in x_axis.names]
        turn: dict[str, Any] = {"rotation": 90} if len(names) > 8 else {"rotation": 30, "ha": "right"}
        ax.set_xticks(x_axis.ticks, names, fontsize="small", **turn)
    ax.set_xlabel(wrapped(x_axis.title, 40))
    ax.set_ylabel(wrapped(panel.y_axis.title, 34) * is_first)
    ax.set_title(wrapped(panel.title, 36), fontsize="medium")


def _set_axis(ax: Axes, name: str, axis: Axis, room: float = 0) -> None:
    """`room` is the share of its length to leave below its lower limit."""
    if axis.scale == "sqrt":
        ax.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    else:
        ax.set(**{f"{name}scale": axis.scale})
    own = ax.xaxis if name == "x" else ax.yaxis
    own.set_ticks(axis.ticks, axis.names)
    own.set_ticks([], minor=True)
    low, high = axis.place(axis.limits)
    ax.set(**{f"{name}lim": SCALES[axis.scale][1](np.array([low - room * (high - low), high]))})


def add_legend(ax: Axes, panel: Panel, **place: Any) -> None:
    if panel.by:
        labels = [wrapped(line.label, 26) for line in panel.lines]
        lines = ax.lines[-len(labels) :]
        ax.legend(lines, labels, title=wrapped(panel.by, 24), frameon=False, fontsize="small", **place)


def sheet(plots: list[tuple[str, Panel]], key: str) -> Figure:
    """Several terms' panels. pyplot does not know of the figure, so no notebook shows it unasked."""
    across = 2 if len(plots) == 4 else min(len(plots), 3)
    down, wide = -(-len(plots) // across), 3.5 if across > 1 else 5
    figure = Figure((wide * across, 0.3 + 3.2 * down), layout="constrained")
    for k, (label, panel) in enumerate(plots):
        draw_panel(ax := figure.add_subplot(down, across, k + 1), panel, wide - 0.8)
        ax.set_title(wrapped(", ".join(filter(None, [label, panel.title])), 36), fontsize="medium")
        add_legend(ax, panel, loc="best", title_fontsize="small")
    figure.supxlabel(textwrap.fill(key, int(16 * wide * across)), fontsize="x-small")
    return finish(figure.axes)

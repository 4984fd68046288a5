"""The explorer's four charts as matplotlib figures, for print. They read in grey as well as in colour."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from hiersel.arrays import Floats
from hiersel.errors import HierselError, check_choice
from hiersel.explorer.canvas import Axes, Figure, finish, inks_of, panels, wrapped
from hiersel.explorer.effect_figure import draw_effect
from hiersel.explorer.payload import payload
from hiersel.explorer.plots import Payload
from hiersel.model.effects import Effects
from hiersel.model.fit import BaseFit
from hiersel.model.printout import shortened

# isort: split
from matplotlib.lines import Line2D
from matplotlib.patches import Arc, Circle, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator


def plot(fit: Any, kind: str = "path", **options: Any) -> Figure:
    """Draw a fit's path, criterion, term graph or effect plot.

    Parameters
    ----------
    fit : Fit
        Its step is the one marked or drawn.
    kind : {"path", "criterion", "graph", "effect"}
    ax : Axes, optional
        Draw here and not in a new figure.
    labels : int
        For "path": how many of the step's largest terms to name. The default is 12.
    stability : optional
        For "graph": the result of `hiersel.stability`, whose frequencies are then drawn.
    term, along : str, optional
        For "effect": the term, by default the largest of the highest order; and the variable on the
        horizontal axis. A three-way term gets a panel for each value of its third variable.
    scale : {"link", "response"}
        For "effect": whether the vertical axis is on the scale on which the products hold, such as the
        logarithm of a hazard, or is plain.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import hiersel
    >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
    >>> fit.plot("effect", term="x1").axes[0].get_xlabel()
    'x1'
    """
    check_choice("kind", kind, _KINDS)
    draw = _KINDS[kind]
    known = list(inspect.signature(draw).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise HierselError(f"plot({kind!r}) has no option {unknown[0]!r}. It takes {', '.join(known)}.")
    return finish(draw(Effects.of(fit) if kind == "effect" else fit, **options))


def _styles(ax: Axes) -> dict[str, dict[str, Any]]:
    inks = inks_of(ax)
    return {
        "main effect": {"color": inks.grey, "linestyle": "-", "linewidth": 0.9},
        "positive product": {"color": inks.blue, "linestyle": "-", "linewidth": 1.8},
        "negative product": {"color": inks.orange, "linestyle": (0, (2.5, 0.8)), "linewidth": 1.8},
        "product with no sign": {"color": inks.purple, "linestyle": (0, (1, 1)), "linewidth": 1.8},
    }


def _kind_of(term: Payload, size: float) -> str:
    if len(term["variables"]) == 1:
        return "main effect"
    return (
        "product with no sign"
        if not term["signed"]
        else "negative product"
        if size < 0
        else "positive product"
    )


def _legend(ax: Axes, kinds: list[str], **more: Line2D) -> None:
    keys = {kind: Line2D([], [], **style) for kind, style in _styles(ax).items() if kind in kinds} | more
    if keys:
        place: dict[str, Any] = {
            "loc": "lower center",
            "bbox_to_anchor": (0.5, 1),
            "ncols": 3 if len(keys) == 3 else 2,
        }
        ax.legend(keys.values(), keys.keys(), frameon=False, fontsize="small", columnspacing=1.2, **place)


def _step_axis(ax: Axes, data: Payload) -> Floats:
    """Lay out the horizontal axis, in λ if every step has one, and return the steps' places on it."""
    lambdas = [step["lambda"] for step in data["steps"]]
    if len(lambdas) > 1 and all(lambdas):
        x = -np.log10(lambdas)
        ax.set_xlabel("−log₁₀ λ")
    else:
        x = np.arange(len(lambdas), dtype=float)
        ax.set_xlabel("Step")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.axvline(float(x[data["step"]]), color=inks_of(ax).ink, linewidth=0.7, alpha=0.6)
    return x


def _path(fit: BaseFit, ax: Axes | None = None, labels: int = 12) -> list[Axes]:
    data = payload(fit)
    short = shortened((term["label"] for term in data["terms"]), 28)
    [ax] = panels(ax, (6.4 + 0.07 * max(max(map(len, short.values()), default=0) - 24, 0), 4))
    inks = inks_of(ax)
    x = _step_axis(ax, data)
    sizes = np.zeros((len(data["terms"]), len(x)))
    for k, step in enumerate(data["steps"]):
        sizes[step["terms"], k] = step["sizes"]
    kinds = [_kind_of(term, max(row, key=abs)) for term, row in zip(data["terms"], sizes)]
    inside = data["steps"][data["step"]]["terms"]
    ax.axhline(0, color=inks.grey, linewidth=0.5)
    for i, (term, row) in enumerate(zip(data["terms"], sizes)):
        shown = np.convolve(row != 0, np.ones(3))[1:-1] > 0
        alpha = 1 if i in inside else 0.3
        ax.plot(x, np.where(shown, row, np.nan), label=term["label"], alpha=alpha, **_styles(ax)[kinds[i]])
    ax.set_ylabel("Standardised coefficient")
    ax.margins(x=0.01)
    _legend(ax, kinds)

    # The labels go as near their lines' ends as a line's spacing allows, which is an isotonic regression.
    named = sorted(inside, key=lambda i: -abs(sizes[i, data["step"]]))[:labels]
    named.sort(key=lambda i: sizes[i, -1])
    low, high = ax.get_ylim()
    gap = min(11 * ax.figure.dpi / 72 / ax.bbox.height, 1 / max(len(named), 1))
    rungs = gap * np.arange(len(named))
    heights = isotonic_regression((sizes[named, -1] - low) / (high - low) - rungs).x
    for i, height in zip(named, heights.clip(0, 1 - gap * (len(named) - 1)) + rungs):
        colour = _styles(ax)[kinds[i]]["color"]
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.4, "relpos": (0, 0.5), "shrinkA": 0}
        text: dict[str, Any] = {"color": colour, "fontsize": 8, "va": "center", "arrowprops": leader}
        ax.annotate(
            short[data["terms"][i]["label"]],
            (x[-1], sizes[i, -1]),
            (1.05, height),
            textcoords="axes fraction",
            **text,
        )
    return [ax]


def _criterion(fit: BaseFit, ax: Axes | None = None) -> list[Axes]:
    data = payload(fit)
    [ax] = panels(ax, (5, 3.4))
    inks = inks_of(ax)
    x, criterion, chosen = _step_axis(ax, data), data["criterion"], data["chosen"]
    values = np.array(criterion["values"], dtype=float)
    if criterion["errors"]:
        errors = np.array(criterion["errors"], dtype=float)
        ax.fill_between(
            x, values - errors, values + errors, color=inks.grey, alpha=0.18, linewidth=0, label="± 1 s.e."
        )
    ax.plot(x, values, color=inks.ink, marker="." if len(x) <= 40 else "", linewidth=1.2)
    ax.plot(x[chosen], values[chosen], "o", color=inks.green, fillstyle="none", markersize=10, label="chosen")
    if barred := [k for k, step in enumerate(data["steps"]) if not step["eligible"]]:
        ax.plot(x[barred], values[barred], "x", color=inks.orange, label="passed over")
    ax.set_ylabel(criterion["name"])
    ax.legend(frameon=False, fontsize="small")
    return [ax]


def _graph(fit: BaseFit, ax: Axes | None = None, stability: Any = None) -> list[Axes]:
    data = payload(fit, stability=stability)
    [ax] = panels(ax, (5, 5))
    inks = inks_of(ax)
    step = data["steps"][data["step"]]
    model = [(data["terms"][i], size) for i, size in zip(step["terms"], step["sizes"])]
    inside = sorted(
        {j for term, _ in model for j in term["variables"]}, key=lambda j: data["variables"][j]["angle"]
    )
    angles = dict(zip(inside, np.pi / 2 - np.linspace(0, 2 * np.pi, len(inside), endpoint=False)))
    places = {j: np.array([math.cos(angle), math.sin(angle)]) for j, angle in angles.items()}
    largest = max(map(abs, step["sizes"]), default=0) or 1
    crowding = min(1, 4.5 / math.sqrt(len(model) or 1))
    products = [(term, size) for term, size in model if len(term["variables"]) > 1]

    for term, size in products:
        outline, middle = _outline(
            [places[j] for j in dict.fromkeys(term["variables"])], len(term["variables"])
        )
        style = _styles(ax)[_kind_of(term, size)] | {
            "linewidth": 0.7 + 3.5 * crowding * math.sqrt(abs(size) / largest)
        }
        ax.add_patch(PathPatch(outline, fill=False, label=term["label"], **style))
        if "frequency" in term and len(products) <= 20:
            box = {"facecolor": inks.paper, "linewidth": 0, "pad": 1}
            ax.text(
                middle[0],
                middle[1],
                f"{term['frequency']:.0%}",
                fontsize=7,
                ha="center",
                va="center",
                bbox=box,
            )

    short = shortened((data["variables"][j]["label"] for j in inside), 20)
    mains = {term["variables"][0]: (term, size) for term, size in model if len(term["variables"]) == 1}
    for j, (x, y) in places.items():
        term, size = mains.get(j, ({}, 0))
        radius = crowding * (0.03 + 0.05 * math.sqrt(abs(size) / largest))
        ax.add_patch(
            Circle((x, y), radius, facecolor=inks.grey if term else inks.paper, edgecolor=inks.grey, zorder=3)
        )
        if share := term.get("frequency"):
            width = 2 * radius + 0.05
            ax.add_patch(
                Arc(
                    (x, y), width, width, theta1=90.01 - 360 * share, theta2=90, color=inks.green, linewidth=2
                )
            )
        label, crowded = data["variables"][j]["label"], len(inside) > 14
        _name_node(ax, short[label] if crowded else label, (1.07 + radius) * places[j], crowded)

    if not model:
        ax.text(0, 0, "No terms at this step", ha="center", color=inks.grey)
    ring = {} if stability is None else {"stability": Line2D([], [], color=inks.green, linewidth=2)}
    _legend(ax, [_kind_of(term, size) for term, size in products], **ring)
    longest = max(map(len, short.values()), default=0)
    reach = 1.2 + 0.075 * longest
    height = reach if len(inside) > 14 else 1.3 + 0.5 * (longest >= 20)
    ax.set(xlim=(-reach, reach), ylim=(-height, height), aspect="equal")
    ax.set_axis_off()
    return [ax]


def _outline(ends: list[Floats], order: int) -> tuple[Path, Floats]:
    """A loop, a chord or a star, and a point on it."""
    if len(ends) == 1:
        [end], reach = ends, 0.2 * order + 0.12
        inward, across = (1 - reach) * end, 0.6 * reach * np.array([-end[1], end[0]])
        loop = Path([end, inward + across, inward - across, end], [Path.MOVETO] + 3 * [Path.CURVE4])
        return loop, inward
    mean = np.mean(ends, axis=0)
    if order == 2:
        return Path([ends[0], 0.45 * mean, ends[1]], [Path.MOVETO] + 2 * [Path.CURVE3]), 0.725 * mean
    spokes = [point for end in ends for point in (0.7 * mean, end)]
    return Path(spokes, len(ends) * [Path.MOVETO, Path.LINETO]), 0.7 * mean


def _name_node(ax: Axes, label: str, place: Floats, crowded: bool) -> None:
    x, y = place
    if crowded:
        turn = math.degrees(math.atan2(y, x)) + (180 if x < 0 else 0)
        style: dict[str, Any] = {"rotation": turn, "rotation_mode": "anchor", "va": "center", "fontsize": 7}
        ax.text(x, y, label, ha="right" if x < 0 else "left", **style)
    else:
        ha = "center" if abs(x) < 0.1 else "right" if x < 0 else "left"
        va = "center" if abs(y) < 1 else "top" if y < 0 else "bottom"
        ax.text(x, y, wrapped(label, 20), ha=ha, va=va, fontsize=9)


_KINDS: dict[str, Callable[..., list[Axes]]] = {
    "path": _path,
    "criterion": _criterion,
    "graph": _graph,
    "effect": draw_effect,
}

"""What every matplotlib figure shares: its panels, its colours, and how a notebook shows it."""

import textwrap
from functools import partial
from typing import Any, NamedTuple

from hiersel.errors import HierselError

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure
    from matplotlib.text import Text
except ImportError as error:
    raise HierselError("Figures need matplotlib. Install it with: pip install 'hiersel[plot]'") from error

__all__ = ["Axes", "Figure", "Inks", "finish", "inks_of", "panels", "wrapped"]


class Inks(NamedTuple):
    grey: str
    blue: str
    orange: str
    purple: str
    green: str
    ink: str
    paper: str


LIGHT = Inks("#5a6575", "#0b6fc2", "#c85200", "#a23b8f", "#00805f", "#1c2430", "#ffffff")
DARK = Inks("#a3adbb", "#56b0f5", "#ff9d4d", "#e594d3", "#3fcfa4", "#e6eaf0", "#000000")


def inks_of(ax: Axes) -> Inks:
    """The colours that show on the panel. One that is transparent goes by the style's text."""
    *face, alpha = matplotlib.colors.to_rgba(ax.get_facecolor())
    is_dark = sum(face) < 1.5 if alpha > 0.5 else sum(to_rgb(matplotlib.rcParams["text.color"])) > 1.5
    return DARK if is_dark else LIGHT


def panels(ax: Axes | None, size: tuple[float, float], count: int = 1, across: int = 1) -> list[Axes]:
    """The caller's panel, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
        return [figure.add_subplot(-(-count // across), across, k + 1) for k in range(count)]
    if count > 1:
        raise HierselError(f"This plot needs {count} panels, and ax is one. Leave ax out.")
    return [ax]


def finish(axes: list[Axes]) -> Figure:
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        for text in ax.findobj(Text):  # a name with two $ in it is not mathematics
            if text.get_text().count("$") > 1 and r"\mathdefault" not in text.get_text():
                text.set_parse_math(False)
    figure: Any = axes[0].figure.figure
    figure._repr_mimebundle_ = partial(_release, figure)
    return figure


def _release(figure: Figure, **_: object) -> None:
    """IPython calls this when it shows the figure, which the inline backend would then show again."""
    from matplotlib import pyplot

    if matplotlib.get_backend().endswith("inline"):
        pyplot.close(figure)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, max(width, len(text) // 4 + 8))

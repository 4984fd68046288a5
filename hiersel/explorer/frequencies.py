"""The frequencies of `hiersel.stability` as a matplotlib figure."""

from typing import Any

import pandas as pd

from hiersel.explorer.canvas import finish, inks_of, panels
from hiersel.model.printout import shortened
from hiersel.pipeline.options import check_count


def plot_frequencies(table: pd.DataFrame, resamples: int, top: int, ax: Any) -> Any:
    """A bar for each of the first terms. Products are hatched, so that they show in grey too."""
    shown = table.head(check_count("top", top, 1)).reset_index()
    [ax] = panels(ax, (6, 1.3 + 0.24 * max(len(shown), 3)))
    inks = inks_of(ax)
    for label, rows, style in (
        ("main effect", shown[shown["order"] == 1], {"color": inks.grey}),
        (
            "product or square",
            shown[shown["order"] > 1],
            {"color": inks.blue, "hatch": "//", "edgecolor": inks.paper},
        ),
    ):
        if len(rows):
            bars = ax.barh(rows.index, rows["frequency"], height=0.7, label=label, linewidth=0, **style)
            ax.bar_label(bars, fmt="%.2f", padding=3, fontsize="small")
    ax.set_yticks(shown.index, list(shortened(shown["term"], 28).values()))
    ax.set(xlim=(0, 1.1), ylim=(max(len(shown), 1) - 0.4, -0.6))
    ax.set_xlabel(f"Share of {resamples:,} half-samples that selected the term")
    ax.spines["bottom"].set_bounds(0, 1)
    if len(shown):
        ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    else:
        ax.text(0.5, 0, "No term was ever selected.", ha="center", va="center")
    return finish([ax])

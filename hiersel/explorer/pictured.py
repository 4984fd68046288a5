"""The pictures of a result that has a model and no path. They load on first use."""

import os
from typing import Any

from hiersel.errors import check_choice


class Pictured:
    def plot(self, kind: str = "effect", **options: Any) -> Any:
        """A matplotlib figure of a term's effect, with the options of `Fit.plot`."""
        from hiersel.explorer.figures import plot

        check_choice("kind", kind, ("effect",))
        return plot(self, kind, **options)

    def explore(self, theme: str = "auto") -> Any:
        """The effects as a Jupyter widget: the part of the explorer that comes before the path."""
        from hiersel.explorer.widget import Overview

        return Overview(self, theme=theme)

    def to_html(self, path: str | os.PathLike[str], theme: str = "auto") -> Any:
        """Write what `explore` shows as one page that works offline."""
        from hiersel.explorer.page import write_page

        return write_page(self, path, theme=theme)

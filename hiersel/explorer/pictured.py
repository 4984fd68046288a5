"""The pictures of a result that has a model and no path. They load on first use."""

import os
from typing import Any

from hiersel.errors import check_choice


class Pictured:
    def plot(self, kind: str = "effect", **options: Any) -> Any:
        """A matplotlib figure of a term's effect.

        Parameters
        ----------
        kind
            Only "effect", since there is no path to draw.
        **options
            `term`, `along`, `scale` and `ax`, as for `hiersel.Fit.plot`.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> fit.plot(term="x1").axes[0].get_xlabel()
        'x1'
        """
        from hiersel.explorer.figures import plot

        check_choice("kind", kind, ("effect",))
        return plot(self, kind, **options)

    def explore(self, theme: str = "auto") -> Any:
        """The effects as a Jupyter widget: the part of the explorer that comes before the path.

        Parameters
        ----------
        theme
            "light", "dark", or "auto" to follow the reader's setting.

        Examples
        --------
        >>> import hiersel
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> widget = fit.explore()
        """
        from hiersel.explorer.widget import Overview

        return Overview(self, theme=theme)

    def to_html(self, path: str | os.PathLike[str], theme: str = "auto") -> Any:
        """Write what `explore` shows as one page that works offline.

        Parameters
        ----------
        path
            The file to write.
        theme
            "light", "dark", or "auto" to follow the reader's setting.

        Examples
        --------
        >>> import hiersel
        >>> import tempfile
        >>> fit = hiersel.shrink("y ~ .^2", hiersel.simulate.quadratic(300, 3, {"x1": 2}).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.to_html(f"{folder}/effects.html").name
        'effects.html'
        """
        from hiersel.explorer.page import write_page

        return write_page(self, path, theme=theme)

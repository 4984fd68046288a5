"""The explorer as one HTML page that needs no kernel and no network."""

import html
import json
import os
from pathlib import Path
from typing import Any

from hiersel.errors import HierselError
from hiersel.explorer.assets import SCRIPT, STYLE
from hiersel.explorer.contents import contents
from hiersel.explorer.results import findings_of

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
html {{ color-scheme: {scheme}; background: light-dark(#eef1f5, #0c0e12); }}
body {{ max-width: 1280px; margin: 0 auto; padding: 10px; }}
{style}</style>
<body>
<main></main>
<noscript>The explorer needs JavaScript.</noscript>
<script type="application/json" id="payload">{payload}</script>
<script type="module">
{script}
const data = JSON.parse(document.getElementById("payload").textContent);
mount(document.querySelector("main"), data, data.step);
document.querySelector(".hs-root").focus({{ preventScroll: true, focusVisible: false }});
</script>
</html>
"""


def write_page(
    fit: Any,
    path: str | os.PathLike[str],
    *,
    stability: Any = None,
    inference: Any = None,
    evidence: bool = True,
    theme: str = "auto",
) -> Path:
    """Write the explorer of a fit's path as one page that works offline.

    The page holds the coefficients, the variables' levels and ranges, and bins of five rows or more.

    Parameters
    ----------
    fit : Fit
        The page opens at its step. The result of `infer` or `shrink` has no path, and so only its findings.
    path : str or Path
        The file to write.
    stability : optional
        The result of `hiersel.stability`, whose frequencies are then shown on the graph and in the table.
    inference : optional
        The result of `hiersel.infer`. A finding that its model has too is drawn from that, with bands.
    evidence : bool
        Whether to run `Fit.evidence` for the verdicts. On a large problem that can take as long as the fit.
    theme : {"auto", "light", "dark"}
        "auto" follows the reader's system.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> import tempfile, hiersel
    >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.to_html(f"{folder}/turlach.html").name
    'turlach.html'
    """
    data = contents(fit, findings_of(fit, evidence, inference), stability, theme)
    # With no "<" left, no name or level can close the script element or open a comment in it.
    embedded = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    scheme = "light dark" if theme == "auto" else theme
    page = _PAGE.format(
        title=html.escape(data["title"]), scheme=scheme, style=STYLE, payload=embedded, script=SCRIPT
    )
    target = Path(path).expanduser()
    try:
        target.write_text(page, encoding="utf-8")
    except OSError as error:
        raise HierselError(
            f"Cannot write {target}: {error.strerror}. Name a file in a folder that you can write to."
        ) from error
    return target

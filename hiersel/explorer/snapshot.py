"""A picture and a table of one model, which stand in for the widget wherever there is no kernel."""

import base64
import io
from html import escape
from typing import Any

from hiersel.errors import HierselError, listing
from hiersel.explorer.findings import Card, Findings

MOST_PLOTS = 6

# JupyterLab shows an error for a widget whose kernel has gone, whatever else that output holds.
_STYLE = """<style>
.jp-OutputArea-child:has(+ .jp-OutputArea-child .hs-snapshot):not(:has(.hs-root)) { display: none; }
</style>"""


def snapshot(name: str, title: str, findings: Findings, table: str) -> dict[str, Any]:
    """A notebook's output. It has the class hs-snapshot-`name`, by which the live widget hides it."""
    cards = [card for group in findings.groups for card in group.cards][:MOST_PLOTS]
    lines = [
        f"{card.label}{f' ({card.verdict.text})' if card.verdict else ''}. {card.sentence}" for card in cards
    ]
    for heading, rows in findings.lists.items():
        alike: dict[str, list[str]] = {}
        for label, verdict in rows:
            alike.setdefault(verdict, []).append(label)
        lines.append(f"{heading}: {listing([f'{listing(own)} ({why})' for why, own in alike.items()])}.")
    bundle, picture = {}, ""
    try:
        if cards:
            bundle["image/png"] = base64.b64encode(_picture(cards, findings.effects.key)).decode()
            picture = (
                f'<img src="data:image/png;base64,{bundle["image/png"]}" alt="The effects of '
                f'{escape(", ".join(card.label for card in cards))}" style="max-width:100%">'
            )
    except HierselError as error:  # matplotlib is optional
        lines.append(str(error))
    bundle["text/plain"] = "\n".join([title, findings.headline, findings.reason, *lines])
    bundle["text/html"] = (
        f'<div class="hs-snapshot hs-snapshot-{name} tex2jax_ignore mathjax_ignore">{_STYLE}'
        f"<p><strong>{escape(findings.headline)}</strong> {escape(findings.reason)}</p>{picture}"
        f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>{table}</div>"
    )
    return bundle


def _picture(cards: list[Card], key: str) -> bytes:
    from hiersel.explorer.effect_figure import sheet

    plots = [(card.label, panel) for card in cards for panel in card.effects.drawn(card.effect)]
    sheet(plots[:MOST_PLOTS], key).savefig(file := io.BytesIO(), format="png", dpi=90)
    return file.getvalue()

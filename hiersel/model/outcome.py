"""What an effect plot has on its vertical axis, for each kind of response."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hiersel.arrays import Floats
from hiersel.families.base import INVERSE_LINKS
from hiersel.families.classes import contrasts
from hiersel.families.response import Level
from hiersel.model.model import Model

MOST_LOG_ODDS = 30
"""Beyond this a probability rounds to one, which has no place on a logit axis."""


class View(NamedTuple):
    """The axis's label and scale, and the title of a panel for each thing that is drawn."""

    label: str
    scale: str
    titles: list[str]


@dataclass(frozen=True, eq=False)
class Outcome:
    """On the "link" scale the axis is bent so that the linear predictor is even. On "response" it is plain.

    Classes have odds on the first scale, and a probability for each on the second.
    """

    model: Model
    label: str
    classes: Sequence[Level] | None

    @property
    def response(self) -> str:
        """Its name, without a call that only puts its classes in order."""
        return re.sub(r"^(?:ordered|factor)\((`[^`]+`|[\w.]+)(?:,.*)?\)$", r"\1", self.label)

    @property
    def is_ordinal(self) -> bool:
        return self.model.family.has_classes and not self.model.family.has_parts

    @property
    def link(self) -> str:
        """What takes the thing drawn to its linear predictor."""
        return "log" if self.model.family.has_classes else self.model.family.link

    @property
    def thresholds(self) -> list[float]:
        """An ordinal model's, on the scale of `links`."""
        return [float(each - self.model.intercept) for each in self.model.ancillary if self.is_ordinal]

    def links(self, standard: Mapping[int, Floats], n: int) -> Floats:
        """As (predictors, n). Log odds of classes are against the average row, or the first class."""
        link = self.model.estimable_link(standard, n)
        if self.model.family.has_parts:
            logits = contrasts(len(link) + 1) @ (link + np.reshape(self.model.ancillary, (-1, 1)))
            return logits[1:] - logits[0]
        return link[None] - self.model.intercept * self.is_ordinal

    def view(self, scale: str) -> View:
        family, classes = self.model.family, self.classes or ()
        label, titles = family.axis(self.response, self.classes), [f"{self.response} = {k}" for k in classes]
        if scale == "response":
            return (
                View("Probability", "linear", titles) if family.has_classes else View(label, "linear", [""])
            )
        if family.has_parts:
            return View(f"Odds against {titles[0]}", "log", titles[1:])
        label = f"Relative odds of a higher {self.response}" if self.is_ordinal else label
        return View(label, "linear" if self.link == "identity" else self.link, [""])

    def heights(self, links: Floats, scale: str) -> Floats:
        """From `links` to what is drawn, with a row for each panel of the view."""
        if scale == "response" and self.is_ordinal:
            return self.model.family.mean(links[0], self.thresholds)
        if scale == "response" and self.model.family.has_parts:
            return softmax(np.vstack([0 * links[0], links]), axis=0)
        return INVERSE_LINKS[self.link](
            links.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS) if self.link == "logit" else links
        )

    @property
    def subjects(self) -> list[str]:
        """In a sentence: what each linear predictor is, or is the logarithm of."""
        family, response, classes = self.model.family, self.response, self.classes or ()
        if family.has_parts:
            return [f"the odds of {response} = {k} against {classes[0]}" for k in classes[1:]]
        if self.is_ordinal:
            return [f"the odds of a higher {response}"]
        if family.link == "logit":
            return [f"the odds of {response} = {classes[-1]}" if classes else "the odds of success"]
        if family.ratio is None:
            return [response]
        return [f"the {family.ratio}" + f" of {response}" * family.has_intercept]

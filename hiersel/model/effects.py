"""The fitted response along one variable, at some values of its partners, with the data behind it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hiersel.arrays import Bools, Floats, Ints
from hiersel.errors import HierselError, check_choice, counted, listing
from hiersel.formula.syntax import label_of
from hiersel.model.axes import SCALES, Axis
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model, sizes
from hiersel.model.outcome import Outcome
from hiersel.model.path import Training
from hiersel.model.settings import Setting, setting
from hiersel.model.support import LEAST_ROWS, Bar, Bins, Support
from hiersel.terms.marginality import Term, variables_in

Band = Callable[[Mapping[int, Floats], int], tuple[Floats, Floats]]
"""From standardised variables at n places, the lower and upper limits of the linear predictor."""


class Trace(NamedTuple):
    """One line on the scale of the linear predictors, as (predictors, places), and NaN where no rows are.

    `marks` are those of the variables after the first. `points` are the line plus each bin's residual.
    A `band` has the lower and then the upper limits.
    """

    marks: tuple[int, ...]
    link: Floats
    band: Floats | None
    bins: Bins
    points: Floats


class Effect(NamedTuple):
    """`settings` are of the variable along the axis, the one with a line for each mark, and those held."""

    roles: tuple[int, ...]
    settings: list[Setting]
    traces: list[Trace]
    rug: list[Bar]


@dataclass(frozen=True, eq=False)
class Line:
    """A line as it is drawn, in the response's units. `y`, `low` and `high` are NaN where no rows are."""

    label: str
    y: Floats
    low: Floats | None
    high: Floats | None
    bin_x: Floats
    bin_y: Floats
    bin_rows: Ints


@dataclass(frozen=True, eq=False)
class Panel:
    """All that a plot draws. `rug` has a column for each bar: its two ends, and a height of at most one."""

    title: str
    x_axis: Axis
    y_axis: Axis
    by: str | None
    x: Floats
    lines: list[Line]
    rug: Floats
    note: str


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of a model's terms. Variables that a plot does not name are at their means."""

    outcome: Outcome
    training: Training | None
    band: Band | None = None
    level: float = 0.95
    _settings: dict[int, Setting] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Any) -> "Effects":
        """Of a fit, or with bands of the result of `infer`."""
        if isinstance(result, BaseFit):
            metadata = result.path.metadata
            return cls(Outcome(result.model, metadata.response, metadata.classes), result.path.training)
        if (model := result.model) is None:
            raise HierselError(
                "There is no model to draw: either nothing was selected, or each of many splits has its own. "
                "Use splits=1."
            )
        sample = result._sample
        outcome = Outcome(model, label_of(sample.specification.response), sample.response.classes)
        training = Training(sample, model.coding.standard(variables_in(model.terms), sample.table))
        return cls(outcome, training, None if model.family.has_parts else result._band, result.level)

    @property
    def model(self) -> Model:
        return self.outcome.model

    def setting(self, j: int) -> Setting:
        if j not in self._settings:
            self._settings[j] = setting(self.model.coding, j, self.training)
        return self._settings[j]

    @cached_property
    def support(self) -> Support | None:
        return None if self.training is None else Support.of(self.model, self.training)

    @cached_property
    def terms(self) -> list[Term]:
        """The largest first."""
        model = self.model
        spreads = getattr(model, "spreads", None) or {
            term: abs(sizes(model.coding, term, coefs[None])[0]) for term, coefs in model.by_term.items()
        }
        return sorted(model.terms, key=lambda term: -spreads[term])

    def order(self, term: Term) -> list[int]:
        """A term's variables, with the one that has the most values first."""
        return sorted(dict.fromkeys(term), key=lambda j: (self.setting(j).axis.discrete, -self._detail(j)))

    def _detail(self, j: int) -> int:
        return len(own.x) if (own := self.setting(j)).axis.discrete else len(own.marks)

    def roles(self, term: Term) -> list[int]:
        """As `order`. A main effect is drawn beside its strongest partner."""
        partners = [j for other in self.terms if term[0] in other for j in self.order(other) if j != term[0]]
        return [term[0], *partners[:1]] if len(term) == 1 else self.order(term)

    def reaches(self, roles: Sequence[int]) -> dict[tuple[int, ...], Bools]:
        """For each line, by its marks, where it is drawn. A fourth variable stays at its first mark."""
        along, *others = map(self.setting, roles)
        choices = [range(len(other.marks) if i < 2 else 1) for i, other in enumerate(others)]
        return {
            marks: self.support.reach(along, list(zip(others, marks)))
            if self.support
            else np.ones(len(along.x), dtype=bool)
            for marks in product(*choices)
        }

    def _standard(self, roles: Sequence[int], x: Floats, marks: Sequence[int]) -> dict[int, Floats]:
        along, *others = map(self.setting, roles)
        bases = self.model.coding.bases
        means = {j: np.zeros((bases[j,].rank, len(x))) for j in variables_in(self.model.terms)}
        raw = [along.columns(x), *(other.marks[k].columns[:, None] for other, k in zip(others, marks))]
        return means | {j: means[j] + bases[j,].apply(own) for j, own in zip(roles, raw)}

    def link(self, roles: Sequence[int], x: Floats, marks: Sequence[int] = ()) -> Floats:
        """As (predictors, places), with the first variable at x and the others at these marks."""
        return self.outcome.links(self._standard(roles, x, marks), len(x))

    def effect(self, roles: Sequence[int]) -> Effect:
        along, *others = settings = list(map(self.setting, roles))
        traces = []
        for marks, reach in self.reaches(roles).items():
            link, band = self.link(roles, along.x, marks), None
            bins = Bins(np.zeros(0), link[:, :0], np.zeros(0, dtype=int))
            if self.support and along.values is not None:
                bins = self.support.bins(along, list(zip(others, marks)), reach)
            points = bins.residuals + [_between(along, row, bins.x) for row in link]
            if self.band:
                low, high = self.band(self._standard(roles, along.x, marks), len(reach))
                band = link + np.multiply.outer(
                    [-1, 1], np.where(reach, np.atleast_2d(high - low) / 2, np.nan)
                )
            traces.append(Trace(marks, np.where(reach, link, np.nan), band, bins, points))
        return Effect(tuple(roles), settings, traces, self.support.rug(along) if self.support else [])

    def note(self, roles: Sequence[int]) -> str:
        """What a plot of these variables leaves out or holds fixed."""
        along, *others = map(self.setting, roles)
        notes = [f"{other.axis.label} is {other.marks[0].name}." for other in others[2:]]
        notes += [
            f"The {len(other.marks)} commonest levels of {other.axis.label}."
            for other in others[:2]
            if other.axis.discrete and len(other.marks) < len(other.x)
        ]
        if self.support and along.values is not None and (off := self.support.beyond(along)):
            notes.append(f"The axis leaves out {counted(off, 'far row')}.")
        return " ".join(notes)

    @property
    def key(self) -> str:
        """How to read any of the plots."""
        notes = [
            f"Dots are partial residuals in bins of {LEAST_ROWS} rows or more, and bars show where rows lie."
        ]
        notes = notes * bool(self.training) + [f"Bands are {100 * self.level:g}% intervals."] * bool(
            self.band
        )
        offset = ", and the offset at zero" * bool(self.model.coding.offsets)
        return " ".join([*notes, f"Other variables are at their means{offset}."])

    def panels(
        self,
        term: str | None = None,
        along: str | None = None,
        scale: str = "link",
        spell: Callable[[str], str] = str,
    ) -> list[Panel]:
        """A term's plot: a panel for each class and value of a third variable. `spell` rewrites names."""
        check_choice("scale", scale, ("link", "response"))
        roles = self.roles(_find({spell(self.model.coding.label(each)): each for each in self.terms}, term))
        labels = [spell(self.setting(j).axis.label) for j in roles]
        if along is not None and along not in labels:
            raise HierselError(f"along={along!r} is not a variable of this plot. Use {' or '.join(labels)}.")
        roles.insert(0, roles.pop(0 if along is None else labels.index(along)))
        return self.drawn(self.effect(roles), scale, spell)

    def drawn(self, effect: Effect, scale: str = "link", spell: Callable[[str], str] = str) -> list[Panel]:
        along, *others = effect.settings
        view, groups = self.outcome.view(scale), dict[tuple[int, str], list[Line]]()
        heights = partial(self.outcome.heights, scale=scale)
        for (k, title), trace in product(enumerate(view.titles), effect.traces):
            marks = [other.marks[i] for other, i in zip(others, trace.marks)]
            held = [f"{spell(others[1].axis.label)} = {marks[1].label}"] if len(others) > 1 else []
            # A class's probability is not monotone in one linear predictor, so it has no band.
            band = trace.band if len(view.titles) == len(trace.link) else None
            low, high = (None, None) if band is None else (heights(band[0])[k], heights(band[1])[k])
            label, bins = marks[0].label if marks else "", trace.bins
            line = Line(label, heights(trace.link)[k], low, high, bins.x, heights(trace.points)[k], bins.rows)
            groups.setdefault((k, ", ".join(filter(None, [spell(title), *held]))), []).append(line)
        y_axis = _y_axis(spell(view.label), view.scale, groups.values())
        x_axis, by = (
            replace(along.axis, label=spell(along.axis.label)),
            others and spell(others[0].axis.label),
        )
        note = f"{self.key} {spell(self.note(effect.roles))}".strip()
        return [
            Panel(title, x_axis, y_axis, by or None, along.x, lines, _bars(along, effect.rug), note)
            for (_, title), lines in groups.items()
        ]


def _between(along: Setting, link: Floats, x: Floats) -> Floats:
    """A line's height at x."""
    if along.axis.discrete:
        return link[np.abs(along.x - x[:, None]).argmin(axis=1)]
    return np.interp(along.axis.place(x), along.axis.place(along.x), link)


def _y_axis(label: str, scale: str, panels: Iterable[list[Line]]) -> Axis:
    lines = [line for lines in panels for line in lines]
    parts = [part for line in lines for part in (line.y, line.low, line.high, line.bin_y) if part is not None]
    axis = Axis(label, scale, (0, 0), [], [])
    places = axis.place(np.concatenate(parts).clip(1e-300 if scale == "log" else -np.inf))
    places = places[np.isfinite(places)] if np.isfinite(places).any() else np.zeros(1)
    size = np.abs(places).max()
    margin = (
        0.06 * np.ptp(places) if np.ptp(places) > 1e-9 * max(size, scale != "linear") else 0.1 * size or 1
    )
    low, high = SCALES[scale][1](np.array([places.min() - margin, places.max() + margin])).tolist()
    return Axis.over(label, scale, low, high)


def _bars(along: Setting, rug: list[Bar]) -> Floats:
    first, last, rows = np.reshape(rug, (-1, 3)).T.astype(int)
    places = along.axis.place(along.x)
    half = np.diff(places).min(initial=np.ptp(places) or 1) * (0.2 if along.axis.discrete else 0.5)
    ends = np.clip([places[first] - half, places[last] + half], *along.axis.place(along.axis.limits))
    density = rows / (last - first + 1)
    return np.vstack([SCALES[along.axis.scale][1](ends), np.sqrt(density / density.max(initial=1e-9))])


def _find(terms: dict[str, Term], label: str | None) -> Term:
    if not terms:
        raise HierselError(
            "This model has no terms, so no effect to plot. Take another step with fit.at(step)."
        )
    if label is None:
        return max(terms.values(), key=lambda term: len(term) + len(set(term)))
    for own, term in terms.items():
        if sorted(own.split(":")) == sorted(str(label).split(":")):
            return term
    nearest = get_close_matches(str(label), terms, n=6, cutoff=0)
    raise HierselError(
        f"The term {label!r} is not in this model. Use one that is, such as {listing(nearest)}."
    )

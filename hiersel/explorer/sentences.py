"""An effect in one sentence, in the data's own units."""

import math
from itertools import combinations

import numpy as np

from hiersel.arrays import Floats
from hiersel.model.effects import Effect, Effects, Trace
from hiersel.model.settings import Setting

MOST_LEVELS = 12
"""A sentence compares two of a factor's commonest levels."""
TURN = 0.1
"""A curve turns if it comes back by this share of its range."""


def describe(effects: Effects, effect: Effect) -> str:
    return _product(effects, effect) if len(effect.roles) > 1 else _shape(effects, effect)


def _product(effects: Effects, effect: Effect) -> str:
    """One change in the first variable, at the two settings of its partners where it differs most."""
    along, *others = effect.settings
    traces = [trace for trace in effect.traces if np.isfinite(trace.link).any()]
    traces = well if len(well := [trace for trace in traces if len(trace.bins.x)]) > 1 else traces
    if len(traces) < 2:
        return ""
    if along.axis.discrete:
        ends, changes = _levels(effect, traces)
    else:
        ends = _shared_stretch(along, traces)
        changes = np.array([np.diff(effects.link(effect.roles, ends, trace.marks))[:, 0] for trace in traces])
    if np.isfinite(changes[:, 0]).sum() < 2:
        return ""
    k = int(_range(changes).argmax())
    first, second = sorted([int(np.nanargmin(changes[:, k])), int(np.nanargmax(changes[:, k]))])

    def where(i: int, is_repeat: bool) -> str:
        names = ["it"] if is_repeat and len(others) == 1 else [other.axis.label for other in others]
        values = [other.marks[mark].name for other, mark in zip(others, traces[i].marks)]
        return "where " + " and ".join(f"{name} is {value}" for name, value in zip(names, values))

    subject, (one, two) = effects.outcome.subjects[k], _changes(effects, changes[[first, second], k])
    start, stop = along.spell(ends)
    return (
        f"As {along.axis.label} goes from {start} to {stop}, {subject} {one} {where(first, False)}, "
        f"and {two} {where(second, True)}."
    )


def _range(changes: Floats) -> Floats:
    return np.nan_to_num(np.fmax.reduce(changes) - np.fmin.reduce(changes), nan=-1)


def _commonest(effect: Effect) -> list[int]:
    bars = sorted(effect.rug, key=lambda bar: -bar.rows)[:MOST_LEVELS]
    return sorted(bar.first for bar in bars) if len(bars) > 1 else list(range(len(effect.settings[0].x)))


def _levels(effect: Effect, traces: list[Trace]) -> tuple[Floats, Floats]:
    """The two levels whose difference varies most between the lines, if possible in well-filled cells."""
    x, pairs = effect.settings[0].x, list(combinations(_commonest(effect), 2))
    links = np.array([trace.link for trace in traces])
    is_filled = np.array([np.isclose(x, trace.bins.x[:, None]).any(axis=0) for trace in traces])
    for known in (np.where(is_filled[:, None], links, np.nan), links):
        pair = max(pairs, key=lambda pair: _range(known[..., pair[1]] - known[..., pair[0]]).max())
        if _range(changes := known[..., pair[1]] - known[..., pair[0]]).max() > 0:
            break
    return x[list(pair)], changes


def _shared_stretch(along: Setting, traces: list[Trace]) -> Floats:
    """The quartiles, or the part between them in which every line is drawn."""
    low, high = along.quartiles
    if low == high:
        low, high = along.marks[0].value, along.marks[-1].value
    shared = along.x[np.isfinite([trace.link[0] for trace in traces]).all(axis=0)]
    if len(shared) and along.rounded(max(low, shared[0])) < along.rounded(min(high, shared[-1])):
        low, high = (along.rounded(np.clip(end, shared[0], shared[-1])) for end in (low, high))
    return np.array([low, high])


def _shape(effects: Effects, effect: Effect) -> str:
    """The change up to a turning point or the middle, and that beyond it."""
    [along], [trace] = effect.settings, effect.traces
    k = int(_range(trace.link.T).argmax())
    if along.axis.discrete:
        levels = np.array(_commonest(effect))
        x = np.unique(along.x[levels[[trace.link[k, levels].argmin(), trace.link[k, levels].argmax()]]])
    else:
        x = np.array([mark.value for mark in along.marks])
        is_inside = (x[0] <= along.x) & (along.x <= x[-1])
        if is_inside.sum() > 2:
            link = trace.link[k, is_inside]
            beyond = np.maximum(link - link[[0, -1]].max(), link[[0, -1]].min() - link)
            if beyond.max() > TURN * np.ptp(link):
                x = np.unique([x[0], along.rounded(along.x[is_inside][beyond.argmax()]), x[-1]])
            elif np.allclose(np.diff(slopes := np.diff(link) / np.diff(along.x[is_inside])) / slopes[0], 0):
                x = x[[0, -1]]
    if len(x) < 2:
        return ""
    names, changes = along.spell(x), _changes(effects, np.diff(effects.link(effect.roles, x)[k]))
    subject = effects.outcome.subjects[k]
    start = f"As {along.axis.label} goes from {names[0]} to {names[1]}, {subject} {changes[0]}"
    return f"{start}, and from there to {names[2]} {changes[1]}." if len(x) > 2 else f"{start}."


def _changes(effects: Effects, changes: Floats) -> list[str]:
    """Changes in a linear predictor, in words. The second leaves out a verb that the first has."""
    if effects.outcome.link == "identity":
        verbs, amounts = ["falls" if change < 0 else "rises" for change in changes], np.abs(changes)
        digits = 3
    else:
        verbs, amounts = (
            ["are multiplied" if effects.model.family.ratio == "odds" else "is multiplied"] * len(changes),
            np.exp(changes.clip(-700, 700)),
        )
        digits = 1 - math.floor(math.log10(np.clip(np.abs(changes).max(), 1e-9, 0.09)))
    words = [f"{float(f'{amount:.{digits}g}'):,.9g}" for amount in amounts]
    return [
        f"{verb} by {word}" if not i or verb != verbs[0] else f"by {word}"
        for i, (verb, word) in enumerate(zip(verbs, words))
    ]

"""Where each variable sits on the ring of the term graph. It has one place for the whole path."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from hiersel.terms.marginality import Term, variables_in

ROOMY = 72
"""The most places on the ring at which every label still has a line to itself."""


def ring_angles(variables: Sequence[int], model: Sequence[Term]) -> dict[int, float]:
    """An angle for each variable, clockwise from the top.

    The variables of `model` are spread evenly, with partners close together. The others, in the order
    given, each take the emptiest place left, so the ring is evenly filled at every step.
    """
    first = _partners_together(model)
    count = len(variables)
    even = len(first) * math.ceil(count / len(first)) if first else count
    places = even if even <= ROOMY else count
    wanted = {j: i * places // len(first) for i, j in enumerate(first)}
    angles, room = {}, np.full(places, places)
    for j in dict.fromkeys([*first, *variables]):
        place = wanted.get(j, int(room.argmax()))
        apart = np.abs(np.arange(places) - place)
        room = np.minimum(room, np.minimum(apart, places - apart))
        angles[j] = 2 * math.pi * place / places
    return angles


def _partners_together(model: Sequence[Term]) -> list[int]:
    inside = variables_in(model)
    if not inside:
        return []
    position = {j: i for i, j in enumerate(inside)}
    rows, columns = np.array([(position[j], position[k]) for term in model for j in term for k in term]).T
    links = csr_array((np.ones(len(rows)), (rows, columns)))
    return [inside[i] for i in reverse_cuthill_mckee(links, symmetric_mode=True)[::-1]]

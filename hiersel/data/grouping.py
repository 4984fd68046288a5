"""The groups that the rows come in: as the caller gives them, or as a column hints at them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hiersel.arrays import Ints
from hiersel.data.table import Table
from hiersel.errors import HierselError, counted

MIN_GROUPS = 4
MANY_LABELS, ROWS_READ, MOST_SUSPECTS = 15, 20_000, 30
_NAMES = re.compile(
    r"(?:^|[\W_])(?i:id|nr|no|subject|subj|patient|person|pupil|school|site|cluster|group|firm|family)\d?$"
    r"|[a-z]I[Dd]$|^(?i:id)[\W_]"
)


def read_groups(labels: pd.Series, index: pd.Index) -> Ints:
    """A number for each row's group."""
    codes, distinct = pd.factorize(labels)
    if codes.min() < 0:
        raise HierselError(f"groups is missing in row {index[codes.argmin()]}. Fill it in.")
    if len(distinct) < MIN_GROUPS:
        raise HierselError(
            f"groups has {counted(len(distinct), 'value')}, and {MIN_GROUPS} at least are needed. It should "
            "name the subject or site of each row. Adjust for so few by forcing them in as a factor."
        )
    return codes


def likely_labels(table: Table, names: Sequence[str]) -> Iterator[str]:
    """The columns of whole numbers that look like groups' labels: many values, each in several rows.

    So does an age. Unless a label is named like one, its histogram must not be smooth, and it must have its
    rows together, or as many rows for each value, or determine other columns.
    """
    columns = table.numeric_columns(names)
    numeric, spaced = np.flatnonzero(columns >= 0), table.take(np.arange(0, len(table), len(table) // 32 + 1))
    is_whole = np.zeros(len(numeric), dtype=bool)
    for piece, _, tile in spaced.tiles(columns[numeric]):
        is_whole[piece] = (tile == tile.round()).all(axis=1) & (np.ptp(tile, axis=1) >= MANY_LABELS - 3)
    head = table.take(np.arange(min(len(table), ROWS_READ)))
    for name in (names[i] for i in numeric[is_whole][:MOST_SUSPECTS].tolist()):
        is_named = bool(_NAMES.search(name))
        values = pd.Series((table if is_named else head).column(name))
        codes = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        if len(sizes) < MANY_LABELS or np.mean(sizes > 1) < 0.6:
            continue
        is_smooth = np.mean(np.diff(sizes) ** 2) < np.var(sizes)
        if is_smooth and not is_named:
            continue
        is_sorted = np.count_nonzero(np.diff(codes)) == len(sizes) - 1
        others = [other for other in names[:MOST_SUSPECTS] if other != name]
        if is_named or is_sorted or not np.ptp(sizes) or _determined(head, codes, others) > 1:
            yield name


def _determined(table: Table, codes: Ints, names: Sequence[str]) -> int:
    """How many columns vary, but not within the groups. One may just be made from the suspect."""
    firsts, count = np.unique(codes, return_index=True)[1][codes], 0
    for values in (np.asarray(table.column(name)) for name in names):
        count += bool(np.all(values == values[firsts]) and np.any(values != values[0]))
    return count

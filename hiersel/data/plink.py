"""PLINK's binary genotypes as a data frame."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from hiersel.data.dosages import Dosages
from hiersel.errors import HierselError, counted, listing

_START = b"\x6c\x1b\x01"
"""The first bytes of a .bed file that stores one variant after another."""


def read_plink(path: str | os.PathLike[str], covariates: pd.DataFrame | None = None) -> pd.DataFrame:
    """Read PLINK's .bed, .bim and .fam files, at one byte a genotype.

    It needs the `plink` extra.

    Parameters
    ----------
    path
        The .bed file, or the name that the three files share.
    covariates
        Further columns, such as the response, indexed by individual ID in any order. Every individual of the
        .fam file needs a row. The rows of other individuals are left out.

    Returns
    -------
    pandas.DataFrame
        A row for each individual, indexed by ID. The covariates come first. Then each variant has a column
        that counts the first allele of the .bim file, with NaN for a missing call. A variant without an ID is
        named as in ``chr7_1200``, and the repeats of an ID get ``_2``, ``_3`` and so on. The sex and the
        phenotype of the .fam file are left out, so that the dot of a formula cannot take them by mistake.

    Examples
    --------
    >>> import tempfile, bed_reader, pandas
    >>> folder = tempfile.TemporaryDirectory()
    >>> names = {"iid": ["a", "b"], "sid": ["rs1", "rs2"]}
    >>> bed_reader.to_bed(f"{folder.name}/study.bed", [[0.0, 2.0], [1.0, float("nan")]], names)
    >>> read_plink(f"{folder.name}/study", pandas.DataFrame({"y": [7.5, 3.5]}, index=["b", "a"]))
         y  rs1  rs2
    a  3.5  0.0  2.0
    b  7.5  1.0  NaN
    >>> folder.cleanup()
    """
    try:
        from bed_reader import open_bed
    except ImportError as error:
        raise HierselError("read_plink needs bed-reader. Run: pip install 'hiersel[plink]'") from error
    stem = str(Path(path).with_suffix("") if Path(path).suffix in (".bed", ".bim", ".fam") else path)
    bed, bim, fam = (Path(stem + suffix).expanduser() for suffix in (".bed", ".bim", ".fam"))
    if absent := [str(file) for file in (bed, bim, fam) if not file.is_file()]:
        raise HierselError(
            f"There is no file {listing(absent)}. Give the name that a .bed, a .bim and a .fam file share."
        )
    individuals, names = pd.Index([fields[1] for fields in _lines(fam)]), _variant_names(bim)
    if not (len(individuals) and names):
        raise HierselError(f"{fam if names else bim} is empty. Copy it again.")
    _check_bed(bed, len(individuals), len(names))
    columns = {} if covariates is None else _matched(covariates, individuals, names, fam)
    with open_bed(bed, iid_count=len(individuals), sid_count=len(names)) as file:
        matrix = file.read(dtype="int8", order="F")
    matrix.flags.writeable = False  # so that a fit can keep it without a copy
    return pd.DataFrame(columns | dict(zip(names, map(Dosages, matrix.T))), index=individuals, copy=False)


def _lines(file: Path) -> Iterator[list[str]]:
    """The six fields of each line of a .bim or .fam file. Between tabs, one may be empty."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        for number, line in enumerate(text, 1):
            fields = line.split("\t" if line.count("\t") == 5 and line.strip() else None)
            if len(fields) == 6:
                yield [field.strip() for field in fields]
            elif fields:
                raise HierselError(
                    f"Line {number:,} of {file} has {counted(len(fields), 'field')}, where PLINK writes 6. "
                    "If the file was cut short, copy it again."
                )


def _check_bed(bed: Path, n: int, p: int) -> None:
    with bed.open("rb") as file:
        start = file.read(len(_START))
    if not _START.startswith(start):
        raise HierselError(
            f"{bed} is not a PLINK .bed file that stores one variant after another. Convert it with "
            "plink --make-bed."
        )
    size, expected = bed.stat().st_size, len(_START) + (n + 3) // 4 * p
    if size != expected:
        cause = "It is truncated, or" if size < expected else "The .bim or .fam file is truncated, or it"
        raise HierselError(
            f"{bed} has {size:,} bytes, but {counted(n, 'individual')} and {counted(p, 'variant')} take "
            f"{expected:,}. {cause} belongs with other files. Copy all three again."
        )


def _variant_names(bim: Path) -> list[str]:
    names, is_unnamed = [], []
    for chromosome, name, _, position, *_ in _lines(bim):
        is_unnamed.append(name in ("", "."))
        names.append(f"chr{chromosome.removeprefix('chr')}_{position}" if is_unnamed[-1] else name)
    taken, last = set(names), dict[str, int]()
    # Where a place's name is another variant's ID, the ID keeps it.
    for j in sorted(range(len(names)), key=is_unnamed.__getitem__):
        name = names[j]
        if name in last:
            while names[j] in taken:
                last[name] += 1
                names[j] = f"{name}_{last[name]}"
            taken.add(names[j])
        last.setdefault(name, 1)
    return names


def _matched(covariates: Any, individuals: pd.Index, variants: Sequence[str], fam: Path) -> dict[str, Any]:
    """The covariates' columns, in the order of the individuals."""
    covariates = covariates.to_frame() if isinstance(covariates, pd.Series) else covariates
    if not isinstance(covariates, pd.DataFrame):
        raise HierselError(
            f"covariates must be a pandas frame indexed by individual ID, not {type(covariates).__name__}."
        )
    ids, names = pd.Index(list(map(str, covariates.index))), pd.Index(list(map(str, covariates.columns)))
    for own, where in ((individuals, str(fam)), (ids, "the index of covariates")):
        if own.has_duplicates:
            raise HierselError(
                f"Some individual IDs are repeated in {where}, so rows cannot be matched: "
                f"{listing(list(map(repr, own[own.duplicated()].unique())))}. Give each individual its own."
            )
    if len(clashes := names[names.duplicated() | names.isin(variants)]):
        raise HierselError(
            f"Some covariates share a name with a variant or with each other: "
            f"{listing(list(map(repr, clashes)))}. Rename them."
        )
    if ((rows := ids.get_indexer(individuals)) < 0).any():
        raise HierselError(
            f"covariates has no row for {(rows < 0).sum():,} of the {len(rows):,} individuals in {fam}: "
            f"{listing(list(map(repr, individuals[rows < 0])))}. Its index holds "
            f"{listing(list(map(repr, ids[:3]))) or 'nothing'}. Index it by individual ID, as in "
            "covariates.set_index('IID'), with a row of NaN for anyone who has no values."
        )
    return {name: column.array for name, (_, column) in zip(names, covariates.iloc[rows].items())}

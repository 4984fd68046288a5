"""Valid tests and intervals after selection: choose on one part of the rows, estimate on the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hiersel.arrays import Floats, Ints
from hiersel.data.sample import Sample
from hiersel.errors import counted, listing, warn
from hiersel.formula.spelling import spell_term
from hiersel.model.printout import Printed, Section
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.options import check_share
from hiersel.resampling.estimation import Coefficient, estimate
from hiersel.resampling.rubin import Pooled
from hiersel.resampling.sandwich import Test
from hiersel.resampling.splitting import Splitter, read_count
from hiersel.terms.marginality import Term, TermSet, in_order, nominal, parents, variables_in, with_ancestors

LEAST_QUANTILE = 0.05
MOST_SHOWN, MOST_COLUMNS_SHOWN = 60, 8

Key = TypeVar("Key", Term, int)

_HEADINGS = {
    "estimate": "Estimate",
    "std_error": "Std. error",
    "conf_low": "Lower",
    "conf_high": "Upper",
    "frequency": "Frequency",
    "df": "df",
    "p_value": "p-value",
}
_ESTIMATES = ["estimate", "std_error", "conf_low", "conf_high"]


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Printed):
    """What `infer` found.

    Attributes
    ----------
    table
        A row per term. From one split: `estimate`, `std_error`, `conf_low` and `conf_high` if the term has
        one column, and the `df` and `p_value` of the test of all its columns. From many: the `frequency` with
        which it was tested, and a `p_value` that is adjusted for all the terms.
    variables
        A row per variable, with the test of all its terms together. No recoding changes it.
    coefficients
        From one split, a row per column, named as in `Fit.params`. From many, None.
    held_out
        From one split, the index of the rows that gave the estimates. From many, None.
    """

    table: pd.DataFrame
    variables: pd.DataFrame
    coefficients: pd.DataFrame | None
    held_out: pd.Index | None
    parents: frozenset[str]
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]

    def _term_rows(self) -> Iterator[list[str]]:
        """A term of one column goes by that column's name, which has the level. A few more are listed."""
        for term, row in self.table.head(MOST_SHOWN).iterrows():
            own = (
                self.table[:0]
                if self.coefficients is None
                else self.coefficients[self.coefficients.term == term]
            )
            name = own.index[0] if len(own) == 1 else term
            yield [f"{name}{' *' * (term in self.parents)}", *_cells(row)]
            if len(own) > MOST_COLUMNS_SHOWN:
                yield [f"  ({len(own)} rows in .coefficients)", *[""] * len(row)]
            elif len(own) > 1:
                yield from ([f"  {name}", *_cells(part.reindex(row.index))] for name, part in own.iterrows())

    def _sections(self) -> list[Section]:
        title, notes = "Inference after selection, by sample splitting", list(self.notes)
        if self.table.empty:
            return [Section(title, list(self.facts), [[""]], notes)]
        if (hidden := len(self.table) - MOST_SHOWN) > 0:
            notes.insert(0, f"Not shown: {counted(hidden, 'more term')}. See .table and .variables.")
        variables = [[str(name), *_cells(row)] for name, row in self.variables.head(MOST_SHOWN).iterrows()]
        return [
            Section(title, list(self.facts), [_header(self.table), *self._term_rows()], []),
            Section(
                "Each variable, in all its terms together", [], [_header(self.variables), *variables], notes
            ),
        ]


def _header(table: pd.DataFrame) -> list[str]:
    return ["", *(_HEADINGS[name] for name in table.columns)]


def _cells(row: pd.Series) -> list[str]:
    formats = {"p_value": ".2g", "frequency": ".2f", "df": ".0f"}
    return [
        "" if np.isnan(value) else format(value, formats.get(str(name), ".4g")) for name, value in row.items()
    ]


class _Split(NamedTuple):
    """One split's model, its tests, and for a single split its coefficients and the rows that gave them."""

    selected: TermSet
    terms: dict[Term, Test]
    variables: dict[int, Test]
    coefficients: dict[Term, list[Coefficient]]
    held_out: Ints | None
    is_separated: bool = False
    converged: bool = True


def infer(
    formula: str,
    data: Any,
    *,
    method: str = "forward",
    splits: int = 1,
    fraction: float = 0.5,
    level: float = 0.95,
    groups: Any = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Inference:
    """Select a model on one part of the rows, and estimate and test it on the other.

    Parameters
    ----------
    formula, data
        As for `hiersel.forward`.
    method
        "forward", "lasso" or "convex".
    splits
        One split gives estimates, intervals and p-values, which depend on the split. More, say 50, give
        p-values alone, combined by the rule of Meinshausen, Meier and Bühlmann (2009).
    fraction
        The share of the rows, or of the groups, to select on.
    level
        The intervals' confidence.
    groups
        For repeated measures: a column's name, or a label for each row. A group's rows stay together, and the
        standard errors allow for their correlation.
    seed
        Fixes the splits, whatever the number or kind of workers.
    n_jobs
        Workers, as in joblib.
    progress
        Show a progress bar. By default one appears after two seconds.
    **options
        The method's own, such as `family`, `criterion` or `weights`.

    Returns
    -------
    Inference
        With a `table` of terms and one of `variables`. Print it.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(400, 50, {"x1": 2, "x2": 2, "x1:x2": 1})
    >>> row = hiersel.infer("y ~ .^2", data).table.loc["x1:x2"]
    >>> bool(row.conf_low < 1 < row.conf_high and row.p_value < 0.001)
    True
    """
    count = read_count("splits", splits)
    fraction, level = check_share("fraction", fraction), check_share("level", level)
    options |= {"seed": seed, "n_jobs": n_jobs, "progress": progress}
    splitter = Splitter.of(method, formula, data, groups, fraction, options)
    if count == 1:
        return _from_one(splitter, _split(splitter, 0, alone=True), level)
    bar = Progress(progress, "inference", "split", count)
    return _from_many(splitter, run_tasks(_split, splitter, range(count), n_jobs, bar))


def _split(splitter: Splitter, number: int, alone: bool = False) -> _Split:
    first, second = splitter.split(number)
    selected, sample = splitter.select(first, alone), splitter.request.sample
    second = second[sample.complete(variables_in(selected))[second]]
    held_out = second if alone else None
    if not selected or not sample.family.can_fit(second):
        return _Split(frozenset(), {}, {}, {}, held_out)
    # Without its parents a product would be tested at one arbitrary centring.
    terms, part = in_order(with_ancestors(selected)), sample.take(second)
    fits = [
        estimate(each, splitter.variables, terms, splitter.units[second], part)
        for each in (part, *part.imputations)
    ]
    fitted = Pooled(fits) if part.imputations else fits[0]
    return _Split(
        frozenset(map(nominal, selected)),
        {nominal(term): fitted.test_term(term) for term in terms},
        {j: fitted.test_variable(j) for j in variables_in(terms)},
        {nominal(term): fitted.coefficients(term) for term in terms} if alone else {},
        held_out,
        fitted.is_separated,
        fitted.converged,
    )


def _frame(kind: str, rows: Mapping[str, Sequence[Any]], columns: Sequence[str]) -> pd.DataFrame:
    kinds = {"df": int, "term": str}
    values: dict[str, Any] = {
        name: np.array([row[i] for row in rows.values()], kinds.get(name, float))
        for i, name in enumerate(columns)
    }
    return pd.DataFrame(values, pd.Index(list(rows), str, name=kind))


def _from_one(splitter: Splitter, split: _Split, level: float) -> Inference:
    sample, held_out = splitter.request.sample, split.held_out
    assert held_out is not None
    labels, terms, coefficients = sample.specification.labels, {}, {}
    names = {term: spell_term(term, labels) for term in split.terms}
    for term, test in split.terms.items():
        for name, value, error, own in split.coefficients[term]:
            margin = error * stdtrit(own.error_df, (1 + level) / 2)
            estimates = [value, error, value - margin, value + margin]
            coefficients[name] = [names[term], *estimates, own.error_df, own.p_value]
        is_block = len(split.coefficients[term]) > 1
        terms[names[term]] = [*([np.nan] * 4 if is_block else estimates), test.df, test.p_value]
    variables = {labels[j]: (test.df, test.p_value) for j, test in split.variables.items()}

    with_children = frozenset(names[parent] for term in names for parent in parents(term))
    notes = [
        f"The {100 * level:g}% intervals and the p-values are for the coefficients of this model, as it "
        "would be fitted to the whole population, whether or not it is the true one. They are not adjusted "
        "for multiple tests, and say nothing of terms that were not selected.",
        "Another seed may select another model. Do not pick among seeds: combine them with splits=50.",
    ]
    if added := [name for term, name in names.items() if term not in split.selected]:
        notes.append(f"Not selected, but fitted as parents of selected terms: {listing(added)}.")
    if unknown := [name for name, row in coefficients.items() if np.isnan(row[1])]:
        unit = "group" if splitter.is_grouped else "row"
        notes.append(
            f"No estimate for {listing(unknown)}: in the held-out rows, each is aliased or rests on one "
            f"{unit}. Joint tests use what is left. Merge rare levels, or limit the model with max_terms."
        )
    errors = "cluster-robust" if splitter.is_grouped else "sandwich"
    rows = f"{len(splitter.split(0)[0]):,} rows to select, {len(held_out):,} to estimate"
    return Inference(
        _frame("term", terms, [*_ESTIMATES, "df", "p_value"]),
        _frame("variable", variables, ["df", "p_value"]),
        _frame("column", coefficients, ["term", *_ESTIMATES, "error_df", "p_value"]),
        sample.table.index[held_out],
        with_children,
        [*splitter.facts(), ("Split", f"{rows}, with {errors} standard errors")],
        _all_notes(sample, [split], notes),
    )


def _all_notes(sample: Sample, splits: Sequence[_Split], own: list[str]) -> list[str]:
    def where(count: int) -> str:
        return "the held-out rows" + (f" of {counted(count, 'split')}" if len(splits) > 1 else "")

    order = max((len(term) for split in splits for term in split.terms), default=0)
    coding = (
        "* Depends on the coding: this is the effect where its partners are zero or at their reference "
        "level. To ask whether a variable matters, read its test in the second table."
    )
    empty = "No term was selected, so there is nothing to test. That is no evidence against an effect."
    notes = [*[coding] * (order > 1), *own] if order else [empty]
    if sample.imputations:
        notes.append(f"The {len(sample.imputations) + 1} imputations are pooled by Rubin's rules.")
    if count := sum(split.is_separated for split in splits):
        notes.append(
            f"The outcome is perfectly separated in {where(count)}. The estimates there are Firth's, and "
            "their standard errors no less than the model's own."
        )
    if count := sum(not split.converged for split in splits):
        notes.append(f"The fit to {where(count)} did not converge. Look for nearly collinear predictors.")
        warn(notes[-1])
    return [*notes, *sample.dropped]


def _from_many(splitter: Splitter, splits: Sequence[_Split]) -> Inference:
    sample = splitter.request.sample
    labels, columns = sample.specification.labels, ["frequency", "p_value"]
    terms = in_order({term for split in splits for term in split.terms})
    by_term = _combined(terms, [split.terms for split in splits])
    by_variable = _combined(variables_in(terms), [split.variables for split in splits])
    with_children = frozenset(spell_term(parent, labels) for term in terms for parent in parents(term))
    notes = [
        "The p-values are combined by the rule of Meinshausen, Meier and Bühlmann (2009), and adjusted for "
        "all the rows of their table. They bound the chance of any false finding, provided that the search "
        "of each split finds every term that matters. A term that few splits select gets 1.",
        "There are no estimates or intervals, since each split has its own model. splits=1 gives them.",
    ]
    rows = f"{len(splits):,}, each with {splitter.fraction:.0%} of the data to select and the rest to test"
    return Inference(
        _frame("term", {spell_term(term, labels): row for term, row in by_term.items()}, columns),
        _frame("variable", {labels[j]: row for j, row in by_variable.items()}, columns),
        None,
        None,
        with_children,
        [*splitter.facts(), ("Splits", rows)],
        _all_notes(sample, splits, notes),
    )


def _combined(keys: Sequence[Key], tests: Sequence[Mapping[Key, Test]]) -> dict[Key, tuple[float, float]]:
    """Each key's frequency and combined p-value, the least p-value first."""
    rows = {}
    for key in keys:
        adjusted = np.array([len(own) * own[key].p_value if key in own else 1.0 for own in tests])
        rows[key] = sum(key in own for own in tests) / len(tests), combine(np.fmin(adjusted, 1))
    return dict(sorted(rows.items(), key=lambda row: (row[1][1], -row[1][0])))


def combine(p_values: Floats) -> float:
    """(1 − log γ₀) times the least, over γ above γ₀, of the γ-quantile of the p-values divided by γ."""
    shares = np.arange(1, len(p_values) + 1) / len(p_values)
    least = (np.sort(p_values) / shares)[shares > LEAST_QUANTILE].min()
    return min(1.0, (1 - math.log(LEAST_QUANTILE)) * float(least))

"""Valid tests and intervals after selection: choose on one part of the rows, estimate on the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from hiersel.arrays import Floats, Ints
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import counted, listing, warn
from hiersel.formula.spelling import spell_term
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.options import check_share
from hiersel.resampling.adjustment import adjust, joined
from hiersel.resampling.findings import ESTIMATES, Fits, Inference, with_ratios
from hiersel.resampling.rubin import Pooled
from hiersel.resampling.sandwich import Test
from hiersel.resampling.splitting import Splitter, read_count
from hiersel.terms.marginality import Term, TermSet, in_order, nominal, parents, variables_in

LEAST_QUANTILE = 0.05

Key = TypeVar("Key", Term, int)


class _Split(NamedTuple):
    """One split's tests of what was not forced. A single split also keeps its fit."""

    selected: TermSet
    terms: dict[Term, Test]
    variables: dict[int, Test]
    fitted: Pooled | None = None
    is_separated: bool = False
    converged: bool = True


class _Forced(NamedTuple):
    """The `whole` fit to all rows, and as a statement on the forced terms. `confounders` predict those."""

    whole: Pooled | None = None
    fitted: Pooled | None = None
    confounders: TermSet = frozenset()

    @property
    def terms(self) -> Sequence[Term]:
        return self.fitted.first.terms if self.fitted else ()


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

    The terms in `force` were not selected, so they are estimated on all the rows, beside whatever predicts
    them or the response.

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
        The method's own, such as `family`, `force`, `criterion` or `weights`.

    Returns
    -------
    Inference
        With a `table` of terms, one of `variables`, and `effects`. Print it.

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
    selects = _has_choice(splitter)
    forced = _forced(splitter, selects)
    if not selects:
        found = []
    elif count == 1:
        found = [_split(splitter, 0, alone=True)]
    else:
        found = run_tasks(
            _split, splitter, range(count), n_jobs, Progress(progress, "inference", "split", count)
        )
    return _report(splitter, forced, found, level, is_single=count == 1)


def _has_choice(splitter: Splitter) -> bool:
    """Whether the formula offers more than is forced."""
    sample, specification = splitter.request.sample, splitter.request.sample.specification
    forced = specification.forced

    def has_square(j: int) -> bool:
        own = splitter.variables.get(j) or Variable(specification.sources[j])
        return own.is_number and len(np.unique(own.replay(sample.table, specification.functions))) > 2

    free = (t for t in specification.graph.terms() if t not in forced)
    free = (t for t in free if all(t.count(j) < 2 or has_square(j) for j in t))
    has_curves = specification.curved or (splitter.request.curves and any(t == t[:1] * 2 for t in forced))
    return bool(not forced or has_curves or next(free, None))


def _forced(splitter: Splitter, selects: bool) -> _Forced:
    sample = splitter.request.sample
    if not (terms := (named := sample.specification.forced)):
        return _Forced()
    confounders: TermSet = frozenset()
    if selects:
        found = adjust(sample, splitter.variables, splitter.request.options.get("curves", True))
        terms, confounders = found.terms, found.confounders
    fitted = Pooled.of(sample, splitter.variables, terms, np.arange(len(sample)))
    return _Forced(
        fitted, fitted and fitted.reporting({t for t in terms if nominal(t) in named}), confounders
    )


def _split(splitter: Splitter, number: int, alone: bool = False) -> _Split:
    first, second = splitter.split(number)
    selected, sample = splitter.select(first, alone), splitter.request.sample
    if not (fitted := Pooled.of(sample, splitter.variables, selected, second)):
        return _Split(frozenset(), {}, {})
    terms = [term for term in fitted.first.terms if nominal(term) not in sample.specification.forced]
    tests = {nominal(term): fitted.test_term(term) for term in terms}
    crossed = variables_in(term for term in fitted.first.terms if len(term) > 1)
    return _Split(
        selected,
        tests,
        {j: fitted.test_variable(j) if j in crossed else tests[j,] for j in variables_in(terms)},
        fitted if alone else None,
        fitted.is_separated,
        fitted.converged,
    )


def _frame(kind: str, rows: Mapping[str, Mapping[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    kinds = {"df": int, "term": str, "rows": int}
    values: dict[str, Any] = {
        name: np.array([row.get(name, np.nan) for row in rows.values()], kinds.get(name, float))
        for name in columns
    }
    return pd.DataFrame(values, pd.Index(list(rows), str, name=kind))


def _estimated(
    fits: Mapping[Term, Pooled], tests: Mapping[Term, Test], level: float
) -> tuple[dict[Term, dict[str, Any]], dict[str, dict[str, Any]]]:
    """The rows of some terms and of their columns, each from its own fit."""
    terms, coefficients = {}, {}
    for term in in_order(fits):
        fitted, coding = fits[term], fits[term].first.model.coding
        columns, rows = fitted.coefficients(term).columns(level), len(fitted.first.sample)
        for i, name in enumerate(names := fitted.first.names(term)):
            coefficients[name] = {key: values[i] for key, values in columns.items()}
            coefficients[name] |= {"term": coding.label(term), "rows": rows}
        test = tests.get(nominal(term)) or fitted.test_term(term)
        own = coefficients[names[0]] if len(names) == 1 else {}
        terms[nominal(term)] = own | {"df": test.df, "p_value": test.p_value, "rows": rows, "frequency": 1}
    return terms, coefficients


def _report(
    splitter: Splitter, forced: _Forced, splits: Sequence[_Split], level: float, is_single: bool
) -> Inference:
    sample = splitter.request.sample
    split = splits[0] if is_single and splits else _Split(frozenset(), {}, {})
    fits = (
        {t: split.fitted for t in split.fitted.first.terms if nominal(t) in split.terms}
        if split.fitted
        else {}
    )
    terms, coefficients = _estimated(
        fits | dict.fromkeys(forced.terms, forced.fitted) if forced.fitted else fits, split.terms, level
    )
    variables: dict[int, dict[str, Any]] = {j: test._asdict() for j, test in split.variables.items()}
    if not is_single:
        terms |= _combined([each.terms for each in splits])
        variables = _combined([each.variables for each in splits])
    for j in variables_in(forced.terms):
        assert forced.fitted
        own = [term for term in forced.terms if j in term]

        row = forced.fitted.test_variable(j)._asdict() if len(own) > 1 else terms[j,]
        if j in variables:  # Bonferroni's rule for its two tests
            row = variables[j] | {"p_value": min(2 * np.fmin(row["p_value"], variables[j]["p_value"]), 1)}
        variables[j] = row | {"frequency": 1}

    labels, ratio = sample.specification.labels, sample.family.ratio
    tests = ["df", "p_value"] if is_single else ["frequency", "p_value"]
    has_estimates, rows = (
        is_single or bool(forced.terms),
        ["rows"] * bool(is_single and forced.terms and fits),
    )
    order = sorted(variables, key=lambda j: 0 if is_single else variables[j]["p_value"])
    table = {spell_term(term, labels): row for term, row in terms.items()}
    columns = _frame("column", coefficients, ["term", *ESTIMATES, "error_df", "p_value"])
    return Inference(
        with_ratios(_frame("term", table, [*ESTIMATES * has_estimates, *tests, *rows]), ratio),
        _frame("variable", {labels[j]: variables[j] for j in (sorted(order) if is_single else order)}, tests),
        with_ratios(columns, ratio) if has_estimates else None,
        sample.table.index[_held_out(splitter, split, splits)] if is_single else None,
        frozenset(spell_term(parent, labels) for parent in _coded(terms, forced)),
        list(_facts(splitter, forced, splits, is_single)),
        list(_notes(sample, forced, splits, is_single, level, columns)),
        level,
        _fits(splitter, forced, split, selects=bool(splits)),
    )


def _held_out(splitter: Splitter, split: _Split, splits: Sequence[_Split]) -> Ints:
    sample = splitter.request.sample
    rows = splitter.split(0)[1] if splits else np.arange(len(sample))
    return rows[sample.complete(variables_in(split.selected))[rows]]


def _coded(terms: Mapping[Term, Any], forced: _Forced) -> set[Term]:
    """The terms whose coefficients are at zero of some partner. A forced one is averaged over the others."""
    fixed = set(map(nominal, forced.terms))
    return {parent for term in terms for parent in parents(term) if parent not in fixed or term in fixed}


def _fits(splitter: Splitter, forced: _Forced, split: _Split, selects: bool) -> Fits:
    sample = splitter.request.sample
    held = adjusted = split.fitted if selects else forced.whole
    if split.fitted and not forced.confounders <= split.selected:
        terms = joined(split.selected, forced.confounders)
        adjusted = Pooled.of(sample, splitter.variables, terms, splitter.split(0)[1])
    return Fits(held, adjusted, forced.whole).detached()


def _facts(
    splitter: Splitter, forced: _Forced, splits: Sequence[_Split], is_single: bool
) -> Iterator[tuple[str, str]]:
    yield from (fact for fact in splitter.facts() if splits or fact[0] != "Search")
    errors = f"with {'cluster-robust' if splitter.is_grouped else 'sandwich'} standard errors"
    if forced.fitted:
        first = forced.fitted.first
        label = first.model.coding.label
        others = [label(term) for term in first.model.terms if term not in forced.terms]
        beside = f", adjusted for {listing(others, 12)}" if others else "" if splits else f", {errors}"
        yield (
            "Forced",
            f"{listing(list(map(label, forced.terms)), 12)}: on {len(first.sample):,} rows{beside}",
        )
    if splits and is_single:
        first_part, second = splitter.split(0)[0], _held_out(splitter, splits[0], splits)
        yield "Split", f"{len(first_part):,} rows to select, {len(second):,} to estimate, {errors}"
    elif splits:
        share = f"{splitter.fraction:.0%} of the data"
        yield "Splits", f"{len(splits):,}, each with {share} to select and the rest to test"


def _notes(
    sample: Sample,
    forced: _Forced,
    splits: Sequence[_Split],
    is_single: bool,
    level: float,
    coefficients: pd.DataFrame,
) -> Iterator[str]:
    tested = {term for split in splits for term in split.terms}
    if forced.terms and splits:
        yield (
            "Forced terms are estimated on all the rows, adjusted for what predicts them or the response, "
            "and on average over any partner that is not forced. Their p-values are not adjusted."
        )
    elif forced.terms:
        yield "Every term is forced, so nothing is selected, and no rows are set aside."
    if splits and not tested:
        kind = "other term" if forced.terms else "term"
        yield f"No {kind} was selected, so there is none to test. That is no evidence against an effect."
    if tested and is_single:
        yield (
            f"The {100 * level:g}% intervals and the p-values are for the coefficients of this model, as it "
            "would be fitted to the whole population, whether or not it is the true one. They are not "
            "adjusted for multiple tests, and say nothing of terms that were not selected."
        )
        yield "Another seed may select another model. Do not pick among seeds: combine them with splits=50."
        if added := in_order(tested.difference(map(nominal, splits[0].selected))):
            names = [spell_term(term, sample.specification.labels) for term in added]
            yield f"Not selected, but fitted as parents of selected terms: {listing(names)}."
    elif tested:
        yield (
            "The p-values of selected terms are combined by the rule of Meinshausen, Meier and Bühlmann "
            "(2009), and adjusted for all such rows of their table. They bound the chance of any false "
            "finding, provided that the search of each split finds every term that matters. A term that few "
            "splits select gets 1."
        )
        yield "They have no estimates or intervals, since each split has its own model. splits=1 gives them."
    elif forced.terms:
        yield f"The intervals are at the {100 * level:g}% level."
    if unknown := coefficients.index[coefficients["estimate"].isna()].tolist():
        yield (
            f"No estimate for {listing(unknown)}: in the rows that were to give it, each is aliased or rests "
            f"on one {'group' if sample.units.max() + 1 < len(sample) else 'row'}. Joint tests use what is "
            "left. Merge rare levels, or limit the model with max_terms."
        )
    if sample.imputations:
        yield f"The {len(sample.imputations) + 1} imputations are pooled by Rubin's rules."
    cure = "Firth's" if sample.family.has_firth else "kept finite by a weak prior"
    yield from _troubles("the fit to all rows", cure, [forced.fitted] if forced.fitted else [])
    yield from _troubles("the fit to the held-out rows", cure, splits)
    yield from sample.dropped


def _troubles(which: str, cure: str, fits: Sequence[Pooled | _Split]) -> Iterator[str]:
    def where(count: int) -> str:
        return which + (f" of {counted(count, 'split')}" if len(fits) > 1 else "")

    if count := sum(fit.is_separated for fit in fits):
        yield (
            f"The outcome is perfectly separated in {where(count)}. The estimates there are "
            f"{cure}, and their standard errors no less than the model's own."
        )
    if count := sum(not fit.converged for fit in fits):
        warn(note := f"{where(count).capitalize()} did not converge. Look for nearly collinear predictors.")
        yield note


def _combined(tests: Sequence[Mapping[Key, Test]]) -> dict[Key, dict[str, Any]]:
    """Each key's frequency and combined p-value, the least p-value first."""
    rows = {}
    for key in dict.fromkeys(key for own in tests for key in own):
        adjusted = np.array([len(own) * own[key].p_value if key in own else 1.0 for own in tests])
        frequency = sum(key in own for own in tests) / len(tests)
        rows[key] = {"frequency": frequency, "p_value": combine(np.fmin(adjusted, 1))}
    return dict(sorted(rows.items(), key=lambda row: (row[1]["p_value"], -row[1]["frequency"])))


def combine(p_values: Floats) -> float:
    """(1 − log γ₀) times the least, over γ above γ₀, of the γ-quantile of the p-values divided by γ."""
    shares = np.arange(1, len(p_values) + 1) / len(p_values)
    least = (np.sort(p_values) / shares)[shares > LEAST_QUANTILE].min()
    return min(1.0, (1 - math.log(LEAST_QUANTILE)) * float(least))

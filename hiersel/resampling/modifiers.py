"""Which covariates change a treatment's effect: a test of each, and the effect in their subgroups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hiersel import selection
from hiersel.arrays import Floats, pieces
from hiersel.data.blocks import read_blocks
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import HierselError, counted, listing, warn
from hiersel.formula.syntax import columns_of
from hiersel.model.printout import Printed, Section
from hiersel.pipeline.options import check_options, check_share
from hiersel.resampling.adjustment import adjust, affordable_mains, effective_units
from hiersel.resampling.findings import MOST_SHOWN, cells, header, shown
from hiersel.resampling.modification import MOST_DRAWN, NullModel, adjusted
from hiersel.resampling.rubin import Pooled
from hiersel.resampling.subgroups import Trial, read_cuts
from hiersel.terms.marginality import TermSet

UNITS_PER_COVARIATE = 20
"""With so many groups, rows or events for each of their columns, all the covariates are adjusted for."""
MOST_PLOTTED = 12

_OPTIONS = ("family", "weights", "counts", "groups", "missing", "force", "power", "ties")


@dataclass(frozen=True, eq=False, repr=False)
class Modifiers(Printed):
    """What `modifiers` found.

    Attributes
    ----------
    table
        A row per covariate: the `df` and `p_value` of its test, the `adjusted_p_value`, and its `rows`.
    overall
        A row per `contrast` of the treatment, with its `rows`, any `events`, `estimate`, `std_error`,
        `conf_low`, `conf_high` and `p_value`. A model with odds, rate or hazard ratios has those too, with
        `ratio_low` and `ratio_high`.
    subgroups
        The same for each `covariate` and `subgroup`. It takes one fit per covariate, on first use.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 3, {"x2": 1})
    >>> result = hiersel.modifiers("y ~ .", data.assign(drug=data.index % 2), treatment="drug")
    >>> result.table.index.tolist(), len(result.subgroups)
    (['x1', 'x2', 'x3'], 6)
    """

    table: pd.DataFrame
    overall: pd.DataFrame
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]
    _trial: Trial

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        return self._trial.subgroups(list(self.table.index))

    @property
    def effect(self) -> str:
        """What the estimates are, in words."""
        return self._trial.effect

    def plot(self, covariates: str | Sequence[str] | None = None) -> Any:
        """A forest plot, as a matplotlib figure, with a panel for each contrast of the treatment.

        Parameters
        ----------
        covariates
            Those to draw, in order. By default all, or of more than 12 those with the least p-values.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 3, {"x2": 1})
        >>> result = hiersel.modifiers("y ~ .", data.assign(drug=data.index % 2), treatment="drug")
        >>> figure = result.plot(["x1", "x2"])
        """
        from hiersel.explorer.forest import forest

        if covariates is None:
            least = self.table["p_value"].sort_values(kind="stable").index[:MOST_PLOTTED]
            covariates = list(self.table.index[self.table.index.isin(least)])
        names = [covariates] if isinstance(covariates, str) else list(covariates)
        names = list(dict.fromkeys(self._trial.label(name) for name in names))
        note = f"Tests of interaction are adjusted for {counted(self.table['p_value'].count(), 'covariate')}"
        if len(names) < len(self.table):
            note += f", of which {len(names):,} {'is' if len(names) == 1 else 'are'} shown"
        trial = self._trial
        return forest(self.overall, trial.subgroups(names), self.table, trial.effect, trial.level, note + ".")

    def _sections(self) -> list[Section]:
        overall = shown(self.overall.set_index("contrast").drop(columns=["rows", "events"], errors="ignore"))
        ranked, notes = self.table.sort_values("p_value", kind="stable"), list(self.notes)
        if (hidden := len(ranked) - MOST_SHOWN) > 0:
            notes.insert(0, f"Not shown: {counted(hidden, 'more covariate')}. See .table.")

        def rows(table: pd.DataFrame) -> list[list[str]]:
            return [header(table), *([str(name), *cells(row)] for name, row in table.iterrows())]

        return [
            Section(
                f"The overall effect of {self._trial.treatment.label}", list(self.facts), rows(overall), []
            ),
            Section("Does a covariate change that effect?", [], rows(ranked.head(MOST_SHOWN)), notes),
        ]


def modifiers(
    formula: str,
    data: Any,
    *,
    treatment: str,
    versus: Any = None,
    cuts: Mapping[str, Any] | None = None,
    level: float = 0.95,
    seed: int | None = 0,
    **options: Any,
) -> Modifiers:
    """Test, on all the rows, whether each covariate changes a treatment's effect.

    Each test is made beside the covariates and curves that predict the response or the treatment.

    Parameters
    ----------
    formula
        The response and the covariates, such as ``"y ~ age + sex"`` or ``"y ~ ."``. It need not name the
        treatment. Products of covariates, as in ``"y ~ .^2"``, are offered as things to adjust for.
    data
        A frame or a dict of columns.
    treatment
        A column with two or more arms, or a dose. Arms that are coded 1, 2, 3 need ``"factor(arm)"``.
    versus
        The arm to compare the others with. By default, the first level.
    cuts
        Where to cut numbers into subgroups, such as ``{"age": [50, 65]}``. By default, at the median. The
        tests use the numbers themselves.
    level
        The intervals' confidence.
    seed
        Fixes the draws behind the adjusted p-values.
    **options
        `family`, `weights`, `counts`, `groups`, `missing`, `power` and `ties`, as for `hiersel.forward`; and
        `force`, for terms that are always adjusted for.

    Returns
    -------
    Modifiers
        With a `table` of tests, the `overall` effect, those in `subgroups`, and `plot()`. Print it.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(400, 6, {"x2": 1})
    >>> data["drug"] = data.index % 2
    >>> data["y"] += data.drug * (1 + data.x3)
    >>> table = hiersel.modifiers("y ~ .", data, treatment="drug").table
    >>> table.index[table.adjusted_p_value < 0.01].tolist()
    ['x3']
    """
    check_options("modifiers", options, (*modifiers.__kwdefaults__, "treatment", *_OPTIONS))  # type: ignore[misc]
    level = check_share("level", level)
    sample, j, variables = _read(formula, data, treatment, options | {"seed": seed})
    candidates = {k: own for k, own in variables.items() if k != j and sample.specification.graph.mains[k]}

    if not candidates:
        raise HierselError(f"The formula has no covariate. Name some, as in 'y ~ {treatment} + age + sex'.")
    background = _background(sample, variables)
    if not (fitted := Pooled.of(sample, variables, background, np.arange(len(sample)))):
        raise HierselError(
            "Too few rows have all the covariates that matter. Leave out those with many gaps."
        )
    first = fitted.first
    by_label = {own.label: own for own in candidates.values()}
    trial = Trial.of(first, j, versus, by_label, read_cuts(cuts, by_label), level)

    if (overall := trial.overall())["estimate"].isna().all():
        others = [first.model.coding.label(term) for term in first.terms if term != (j,)]
        raise HierselError(
            f"The effect of {treatment} cannot be estimated: an arm has just one row or group, or the "
            f"covariates ({listing(others, 12) or 'none'}) determine the arm. Leave out any that repeats it."
        )
    table = _tests(trial, seed)
    notes = list(_notes(sample, fitted, table))
    return Modifiers(table, overall, list(_facts(formula, fitted, j)), notes, trial)


def _read(
    formula: str, data: Any, treatment: str, options: dict[str, Any]
) -> tuple[Sample, int, dict[int, Variable]]:
    """The sample with the treatment forced, in no product, and with a curve on offer for every number."""
    if not isinstance(treatment, str):
        raise HierselError(f"treatment must be a column's name, not {type(treatment).__name__}.")
    if isinstance(data, list | tuple):
        raise HierselError("modifiers takes one table, not imputations. Each test uses the rows that it can.")
    force = options.get("force") or []
    force = [treatment, *([force] if isinstance(force, str) else force)]
    sample = selection.request("forward", formula, data, (), **options | {"force": force}).repeated().sample
    specification, learnt = sample.specification, read_blocks(sample).variables
    if sample.family.has_parts:
        raise HierselError(
            f"A {sample.family.name} model has an effect for each class, and modifiers tests one. Compare "
            "one class with the rest, with family='binomial'."
        )
    variables = {k: learnt.get(k) or Variable(source) for k, source in enumerate(specification.sources)}
    j = next((k for k, own in variables.items() if treatment in (own.source, own.label)), None)
    if j is None or (variables[j].levels is None and variables[j].width > 1):
        raise HierselError(f"treatment={treatment!r} is not one column. Give its name, or factor() of it.")
    if variables[j].is_number and (factor := f"factor({variables[j].label})") in specification.labels:
        return _read(formula, data, factor, options)
    if any(j in term and len(term) > 1 for term in specification.forced):
        raise HierselError(
            f"modifiers tests the products of {treatment}, so force cannot hold one. Remove it."
        )
    # Whatever else is made from the treatment's column is left out.
    graph, reads = specification.graph, set(columns_of(variables[j].source))
    kinds = [k == j or 2 * (not reads.isdisjoint(columns_of(own.source))) for k, own in variables.items()]
    graph = graph.including(((own, 2),) for own in set(graph.classes[graph.mains].tolist())).restricted(
        np.array(kinds, np.intp), lambda parts: parts == ((1, 1),) or not any(kind for kind, _ in parts)
    )
    specification = replace(specification, graph=graph, curved=specification.curved - {j})
    return replace(sample, specification=specification, table=sample.table.detached()), j, variables


def _background(sample: Sample, variables: Mapping[int, Variable]) -> TermSet:
    every = affordable_mains(sample, variables, effective_units(sample) / UNITS_PER_COVARIATE)
    return adjust(sample, variables).terms | every


def _tests(trial: Trial, seed: int | None) -> pd.DataFrame:
    """Covariates of one shape are tested together."""
    fitted, sample, found = trial.fitted, trial.fitted.sample, {}
    null = NullModel(
        sample.family, fitted.regression.eta, trial.columns, fitted.standard[trial.j], fitted.units
    )
    shapes: dict[tuple[int, bool], list[Variable]] = {}
    for own in trial.covariates.values():
        shapes.setdefault((own.width, own.is_number), []).append(own)
    draws = sample.response.groups is None and len(trial.covariates) <= MOST_DRAWN
    for (width, is_number), alike in shapes.items():
        for piece in pieces(len(alike), width * trial.treatment.width * len(sample), 2**15):
            stack = np.array([_columns(own, sample) for own in alike[piece]])
            for own, columns, (test, roots) in zip(alike[piece], stack, null.tests(stack, is_number)):
                found[own.label] = (
                    test.df,
                    test.p_value,
                    np.sum(~np.isnan(columns[0])),
                    roots if draws else None,
                )
    df, p_values, rows, every = zip(*map(found.get, trial.covariates))
    fair = adjusted(np.array(p_values), every if draws else None, seed)
    return pd.DataFrame(
        {"df": df, "p_value": p_values, "adjusted_p_value": fair, "rows": rows},
        pd.Index(list(trial.covariates), str, name="covariate"),
    )


def _columns(variable: Variable, sample: Sample) -> Floats:
    """Plain numbers, which may be very many, need no replay."""
    if isinstance(variable.source, str) and variable.is_number and not variable.timing:
        return np.array([sample.table.column(variable.source)], float)
    return variable.replay(sample.table, sample.specification.functions)


def _facts(formula: str, fitted: Pooled, j: int) -> Iterator[tuple[str, str]]:
    sample, model = fitted.first.sample, fitted.first.model
    yield "Formula", formula if len(formula) <= 160 else f"{formula[:156]} ..."
    groups = "" if sample.response.groups is None else f" in {counted(int(sample.units.max()) + 1, 'group')}"
    classes = sample.response.classes or ()
    event = f"; {sample.family.describe_classes(classes)}" if classes else ""
    more = sample.family.describe_sample(sample.family.n)
    yield "Data", f"{counted(len(sample), 'row')}{groups}, {sample.family.name}{event}{more}"
    others = [model.coding.label(term) for term in model.terms if term != (j,)]
    yield "Adjusted", f"for {listing(others, 20) or 'nothing'}"


def _notes(sample: Sample, fitted: Pooled, table: pd.DataFrame) -> Iterator[str]:
    first, specification = fitted.first, sample.specification
    scale = sample.family.scale.format(Variable(specification.response or "").label)
    yield (
        f"Each test asks whether the effect, on the scale of {scale}, differs between a factor's levels or "
        f"has a trend along a number. The adjusted p-values allow for "
        f"{counted(table['p_value'].count(), 'test')}. A large one is no evidence that the effect "
        "is the same."
    )
    yield "The effects in subgroups are in .subgroups and .plot(). Their intervals are not adjusted."
    if untested := table.index[table["p_value"].isna()].tolist():
        yield f"Not tested, since too few rows show the effect at two of its values: {listing(untested)}."
    if lost := len(sample) - len(first.sample):
        gappy = [specification.labels[k] for k in sample.observed(first.standard)]
        yield f"Left out: {counted(lost, 'row')} without {listing(gappy)}, which the model adjusts for."
    if fitted.is_separated:
        yield "The outcome is perfectly separated, so the estimates are penalised and the tests approximate."
    if not fitted.converged:
        warn(note := "The fit did not converge. Look for outliers and nearly collinear covariates.")
        yield note
    yield from (*sample.dropped, *specification.notes)

"""A given model, fitted without penalty, with its estimates, their errors and its tests."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import stdtr, stdtrit

from hiersel.arrays import Floats, Ints
from hiersel.columns.basis import Basis, standardise
from hiersel.columns.curves import curve_block, place_knots
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import HierselError
from hiersel.families import Family
from hiersel.formula.dates import as_days
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import QUANTILES, Coding
from hiersel.model.contrasts import Question, Rows, log_odds
from hiersel.model.model import Model
from hiersel.pipeline.estimating import fit_columns
from hiersel.resampling.sandwich import Sandwich, Test, orthogonal_part
from hiersel.search.algebra import inverse_root
from hiersel.terms.marginality import Curve, Term, variables_in


class Estimates(NamedTuple):
    """Some quantities. All of one is NaN if the rows cannot both estimate it and show its noise."""

    values: Floats
    variances: Floats
    error_df: Floats

    def columns(self, level: float) -> dict[str, Floats]:
        """As the columns of a table."""
        errors = np.sqrt(self.variances)
        margins = errors * stdtrit(self.error_df, (1 + level) / 2)
        return {
            "estimate": self.values,
            "std_error": errors,
            "conf_low": self.values - margins,
            "conf_high": self.values + margins,
            "error_df": self.error_df,
            "p_value": 2 * stdtr(self.error_df, -np.abs(self.values / errors)),
        }


@dataclass(frozen=True, eq=False)
class Regression:
    """The fit of some columns, also in coordinates of unit information, where the coefficients are `turned`.

    A contrast l of `coefs` is `l @ to_turned` there, if it is orthogonal to `aliased`. The link where the
    columns are at `centre` has the last coordinate to itself, and `spread` is its standard error in those.
    With several linear predictors, a column's coefficients are side by side.
    """

    coefs: Floats
    intercept: float
    ancillary: Sequence[float]
    eta: Floats
    centre: Floats
    spread: float
    aliased: Floats
    to_turned: Floats
    turned: Floats
    sandwich: Sandwich
    is_separated: bool
    converged: bool

    @classmethod
    def of(cls, family: Family, columns: Floats, units: Ints) -> "Regression":
        """`units` number the rows' groups."""
        fit, step = fit_columns(family, columns)
        basis, X = fit.problem.design.basis((0,)), fit.problem.design.columns.block(0)
        eta = family.linear(step.coefs, X) + (step.intercept - family.origin)

        local = family.quadratic(X, eta)
        root = inverse_root(local.information, 1e-13 * local.information.max(initial=0))
        spread = family.has_intercept * local.h.sum() ** -0.5
        if family.has_parts:
            scores, roots = family.by_row(X, eta)
            sandwich = Sandwich.of(root @ scores, root @ roots, units)
        else:
            # A row's values lie together in memory, as the sandwich reads them.
            whitened = np.full((len(eta), len(root) + family.has_intercept), spread)
            whitened[:, : len(root)] = X.T @ root.T - root @ local.centre
            sandwich = Sandwich.of(*family.by_row(whitened.T, eta), units)
            if np.bincount(units).max() == 1:
                sandwich = sandwich.given_residuals(local.g, local.h)
        if step.separated or fit.is_exact:  # residuals near zero then say nothing about the noise
            sandwich = replace(sandwich, least=fit.noise)

        whitening = family.lifted(basis.whitening)
        aliased, coefs = np.zeros((0, whitening.shape[1])), step.coefs @ whitening
        if len(root) < len(coefs):
            crossed = (X * fit.problem.design.share) @ (columns - basis.centre[:, None]).T
            aliased = null_space(root @ family.lifted(crossed), rcond=1e-9).T
        padding, constant = (0, int(family.has_intercept)), family.linear(coefs, basis.centre)
        return cls(
            coefs,
            step.intercept - (0 if family.has_parts else float(constant)),
            tuple(step.ancillary - constant) if family.has_parts else step.ancillary,
            eta,
            np.repeat(columns @ local.h / local.h.sum(), family.predictors),
            spread,
            aliased,
            np.pad(whitening.T @ root.T, ((0, 0), padding)),
            np.pad(root @ local.information @ step.coefs, padding),
            sandwich,
            bool(step.separated),
            step.converged,
        )

    def test(self, contrasts: Floats) -> Test:
        return self.sandwich.test(orthogonal_part(contrasts, self.aliased) @ self.to_turned, self.turned)

    def turn(self, contrasts: Floats, intercepts: Floats) -> Floats:
        """Combinations of the coefficients and the intercept, in the coordinates of unit information."""
        turned = (contrasts - np.outer(intercepts, self.centre)) @ self.to_turned
        turned[:, -1:] += self.spread * intercepts[:, None]
        return turned

    def estimates(
        self, contrasts: Floats, intercepts: Floats | None = None, extra: Floats | None = None
    ) -> Estimates:
        """Of combinations of the coefficients and the intercept. `extra` is as for `Sandwich.each`."""
        intercepts = np.zeros(len(contrasts)) if intercepts is None else intercepts
        variances, df = self.sandwich.each(self.turn(contrasts, intercepts), extra)
        centred = contrasts - np.outer(intercepts, self.centre)
        is_aliased = np.linalg.norm(centred @ self.aliased.T, axis=1) > 1e-6 * np.linalg.norm(centred, axis=1)
        unknown = np.where(is_aliased | np.isnan(df), np.nan, 0)
        values = contrasts @ self.coefs + intercepts * self.intercept
        return Estimates(values + unknown, variances + unknown, df + unknown)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model of a sample. Its columns are products of the `standard` variables.

    The rows of `to_raw` are the contrasts that give the coefficients on the data's own scale. Only `terms`
    are reported.
    """

    model: Model
    terms: Sequence[Term]
    to_raw: Floats
    regression: Regression
    sample: Sample
    standard: Mapping[int, Floats]
    units: Ints

    def raw(self, places: Sequence[int]) -> tuple[Floats, Floats]:
        """Some coefficients on the data's own scale, and their covariance."""
        rows = self.to_raw[places] @ self.regression.to_turned
        return rows @ self.regression.turned, rows @ self.regression.sandwich.covariance @ rows.T

    def places(self, term: Term) -> range:
        """Of the term's coefficients, of which a column has one for each linear predictor."""
        own, m = self.model.places[term], self.sample.family.predictors
        return range(own.start * m, own.stop * m)

    def names(self, term: Term) -> list[str]:
        names, family = self.model.coding.column_names(term), self.sample.family
        if not family.has_parts:
            return names
        first, *later = family.response.classes or ()
        return [f"{name} ({each} vs {first})" for name in names for each in later]

    def places_of(self, j: int) -> list[int]:
        return [i for term in self.terms if j in term for i in self.places(term)]

    def test_term(self, term: Term) -> Test:
        """That all the term's coefficients are zero, on the data's own scale."""
        return self.regression.test(self.to_raw[self.places(term)])

    def test_variable(self, j: int) -> Test:
        """That all the terms with variable j are zero. This is one hypothesis in every coding."""
        return self.regression.test(np.eye(len(self.to_raw))[self.places_of(j)])

    def coefficients(self, term: Term) -> Estimates:
        return self.regression.estimates(self.to_raw[self.places(term)])

    def reporting(self, terms: Collection[Term]) -> "Fitted":
        """The fit as a statement on some terms, with their parents, on average over the other variables.

        The other terms are centred, so they have no part in such a coefficient. But it is then at the
        sample's means, whose own error joins the sandwich.
        """
        model, fit, share = self.model, self.regression, self.sample.family.weights / self.sample.family.total
        to_raw, drift = self.to_raw.copy(), np.zeros((len(self.to_raw), len(share)))
        for term in set(model.terms).difference(terms):
            to_raw[:, self.places(term)] = 0
            coefs = model.by_term[term]
            if isinstance(term, Curve):
                curve = self.sample.family.linear(coefs, model.coding.columns(term, self.standard))
                slopes = [(term[:1], self.standard[term[0]] * curve)]
            else:
                tensor = coefs.reshape([*(len(self.standard[j]) for j in term), -1])
                slopes = [
                    (parent, np.moveaxis(tensor, axis, -1) @ self.standard[j])
                    for axis, j in enumerate(term)
                    if (parent := term[:axis] + term[axis + 1 :]) in terms
                ]
            for parent, slope in slopes:
                drift[self.places(parent)] += slope.reshape(-1, len(share)) * share * (parent in terms)
        if len(moved := np.flatnonzero(drift.any(axis=1))):
            extra = np.linalg.pinv(fit.to_turned)[:, moved] @ _by_unit(drift[moved], self.units)
            fit = replace(fit, sandwich=replace(fit.sandwich, influence=fit.sandwich.influence + extra.T))
        return replace(self, terms=[t for t in model.terms if t in terms], to_raw=to_raw, regression=fit)

    def link(self, standard: Mapping[int, Floats], n: int) -> Estimates:
        """The linear predictor at some values of the standardised variables."""
        return self.regression.estimates(self.model.columns(standard, n).T, np.ones(n))

    def effects(self, question: Question, data: object = None) -> Estimates:
        """By the delta method. An average over the sample's own rows also has their sampling error."""
        model, rows, found = self.model, Rows.of(self.model, self.sample, data), []
        if question.scale == "response" and model.family.has_classes:
            raise HierselError(
                "infer has no intervals for the probabilities of several classes. Use scale='ratio', or "
                "fit.effects for the estimates alone."
            )
        against = log_odds(model)
        for change in question.changes(rows):
            each, n = rows.effect(change, question.scale), len(rows.share)
            contrast, intercept = np.zeros(len(model.coefs) // len(against)), 0.0
            for sign, standard, offset in zip((1, -1), change.standard, change.offsets):
                weights = sign * rows.share / change.width
                if question.scale == "response":
                    weights = weights * _MEAN_SLOPES[model.family.link](model.link(standard, n) + offset)
                columns = model.columns(standard, n)
                contrast, intercept = contrast + columns @ weights, intercept + weights.sum()
            value = each @ rows.share
            extra = _by_unit((each - value[:, None]) * rows.share, self.units) if data is None else None
            own = self.regression.estimates(
                np.kron(contrast, against), np.full(len(against), intercept), extra
            )
            found.append(own._replace(values=value + 0 * own.values))
        return Estimates(*np.concatenate(found, axis=1))


_MEAN_SLOPES: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.ones_like,
    "log": np.exp,
    "logit": lambda link: 0.25 / np.cosh(np.clip(link / 2, -300, 300)) ** 2,
}


def _by_unit(values: Floats, units: Ints) -> Floats:
    return np.array([np.bincount(units, row) for row in values])


def estimate(
    sample: Sample,
    variables: Mapping[int, Variable],
    terms: Sequence[Term],
    units: Ints,
    first: Sample | None = None,
) -> Fitted:
    """Fit some terms, which must be in order and include their parents. `units` number the rows' groups.

    An imputation's curves have the knots of the `first`.
    """
    family = sample.family
    coding, standard = centred_coding(sample, variables, terms, first or sample)
    fit = Regression.of(family, np.concatenate([coding.columns(term, standard) for term in terms]), units)
    model = Model(type(family), coding, terms, fit.coefs, fit.intercept, ancillary=fit.ancillary)
    return Fitted(
        model, terms, np.kron(model.parts()[0].contrasts(), log_odds(model)), fit, sample, standard, units
    )


def centred_coding(
    sample: Sample, learnt: Mapping[int, Variable], terms: Sequence[Term], first: Sample
) -> tuple[Coding, dict[int, Floats]]:
    """A coding that keeps every raw column, even of a level that these rows lack, and the columns in it."""
    specification, share = sample.specification, sample.family.weights / sample.family.total
    variables = {j: learnt.get(j) or Variable(specification.sources[j]) for j in variables_in(terms)}
    standard = {j: each.replay(sample.table, specification.functions) for j, each in variables.items()}
    bases: dict[Term, Basis] = {}
    knots: dict[Term, Floats] = {}
    for term in terms:
        if len(term) == 1:
            means, factors = standardise(standard[term[0]], share)
            bases[term] = Basis(means, np.diag(np.where(factors > 0, factors, 1)))
        elif isinstance(term, Curve):  # these rows place the knots, as their response has no part in that
            values, counts = np.unique(
                variables[term[0]].replay(first.table, specification.functions), return_counts=True
            )
            own = place_knots(values, counts, term.df) if len(values) > 1 else values + np.arange(term.df + 1)
            block = curve_block(z := standard[term[0]][0], bases[term[:1]].apply(own[None])[0])
            detrending = np.column_stack([-block[1:] @ (share * z), np.eye(term.df - 1)])
            knots[term], bases[term] = own, Basis(block @ share, detrending)
        else:
            width = int(np.prod([variables[j].width for j in term]))
            bases[term] = Basis(np.zeros(width), np.eye(width))
    return Coding(variables, bases, sample.offsets, specification.functions, {}, {}, knots), standard


def with_quantiles(coding: Coding, sample: Sample) -> Coding:
    """The coding with the quantiles that plots need."""
    quantiles = {}
    for j, variable in coding.variables.items():
        if variable.is_number:
            quantiles[j] = np.quantile(
                variable.replay(sample.table, coding.functions), QUANTILES, method="nearest"
            )
        elif variable.levels is None and len(names := columns_of(variable.source)) == 1:
            column = as_days(sample.table.column(names[0]))
            if column.ndim == 1 and column.dtype.kind == "f":
                quantiles[j] = np.nanquantile(column, QUANTILES)
    return replace(coding, quantiles=quantiles)

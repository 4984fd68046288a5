"""The immutable record of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints
from hiersel.data.sample import Sample
from hiersel.errors import HierselError
from hiersel.families import FAMILIES, Family
from hiersel.families.base import Baseline
from hiersel.families.response import Level
from hiersel.model.coding import Coding
from hiersel.model.extent import MAX_COLUMNS, Extent
from hiersel.model.model import Model
from hiersel.model.printout import Listing
from hiersel.search.criteria import INFORMATION_CRITERIA, VALIDATION_CRITERIA
from hiersel.search.problem import Step, Validation
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Hierarchy, Term, count_products, in_order, nominal


@dataclass(frozen=True)
class Metadata:
    """The facts of a search, as plain values.

    `method` is the call's name and `title` describes it. `response` is a label and `response_code` is R code.
    `classes` are the response's labels; of two, the event is second. `n` is the criteria's sample size.
    `offered` counts the main effects, the products and the squares. `rejected` failed the test of evidence.
    `aliases` names the offered terms that have the same columns as one on the path. `options` are the call's
    own. `groups` counts the groups of rows, if there are any.
    """

    formula: str
    method: str
    title: str
    family: str
    hierarchy: Hierarchy
    response: str
    response_code: str
    classes: Sequence[Level] | None
    nobs: int
    n: float
    null_deviance: float
    offered: Sequence[int]
    forced: Sequence[Term]
    rejected: Sequence[Term]
    aliases: Mapping[str, Sequence[str]]
    options: Mapping[str, Any]
    notes: Sequence[str]
    groups: int | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that were fitted. `standard` has the standardised columns of the variables in use.

    `filled` marks the variables that have gaps in these rows, and `stray` are the rows that dominate some
    predictor.
    """

    sample: Sample
    standard: Mapping[int, Floats]
    filled: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    stray: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.intp))


class Change(NamedTuple):
    term: Term
    entered: bool
    reason: str


@dataclass(frozen=True, eq=False)
class Path:
    """Every step of a search. `table` has a row for each.

    A loaded path has no `training`, and for a Cox model has the `baselines` of some steps in its place.
    `extents` has those that were saved or have been worked out.
    """

    steps: Sequence[Step]
    coding: Coding
    graph: TermGraph
    metadata: Metadata
    validation: Validation | None = None
    training: Training | None = None
    baselines: Mapping[int, Baseline] = field(default_factory=dict)
    extents: dict[int, Extent] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms that are in some step."""
        return in_order({term for step in self.steps for term in step.terms})

    def changes(self, step: int) -> list[Change]:
        """What entered and left since the step before, and why. A curve of another fineness enters anew."""
        here, before = self.steps[step], list(self.steps[step - 1].terms if step else ())
        named = set(map(nominal, here.terms))
        before = [term for term in before if nominal(term) not in named or term in here.terms]
        return [
            Change(term, entered, here.reasons.get(term, here.move))
            for entered, these, others in ((True, here.terms, set(before)), (False, before, set(here.terms)))
            for term in these
            if term not in others
        ]

    @property
    def table(self) -> pd.DataFrame:
        """A row per step: its move, size, deviance, criteria, and held-out loss if that is known."""
        steps, label = self.steps, self.coding.label
        changes = [self.changes(i) for i in range(len(steps))]
        columns: dict[str, Any] = {"step": range(len(steps))}
        if steps[0].lam is None:
            columns["move"] = [step.move if i or step.terms else "start" for i, step in enumerate(steps)]
        else:
            columns["lambda"] = [step.lam for step in steps]
        for name, entered in (("entered", True), ("left", False)):
            columns[name] = [
                ", ".join(label(c.term) for c in each if c.entered == entered) for each in changes
            ]
        columns["terms"] = [len(step.terms) for step in steps]
        columns["products"] = [count_products(step.terms) for step in steps]
        columns["df"] = [step.rank for step in steps]
        columns["deviance"] = [step.deviance for step in steps]
        columns |= {name: [step.scores[name] for step in steps] for name in INFORMATION_CRITERIA}
        for name in ("aic", "bic"):
            scores, columns[name] = (
                columns[name],
                [self.textbook_criteria(i)[name] for i in range(len(steps))],
            )
            if pd.Series(np.subtract(scores, columns[name])).replace(np.inf, np.nan).std() > 1e-6:
                columns[f"{name}_score"] = scores
        if self.validation is not None:
            columns |= {"cv": self.validation.loss, "cv_se": self.validation.se}
        columns["eligible"] = [step.eligible for step in steps]
        columns["converged"] = [step.converged for step in steps]
        return Listing(columns)

    @property
    def family(self) -> type[Family]:
        return FAMILIES[self.metadata.family]

    def model(self, step: int) -> Model:
        record = self.steps[step]
        fitted = record.terms, record.coefs, record.intercept
        model = Model(self.family, self.coding, *fitted, None, not record.refitted, record.ancillary)
        return model.uncentred() if self.family.has_classes and not self.family.has_parts else model

    def textbook_criteria(self, step: int) -> dict[str, float]:
        """AIC and BIC as statsmodels has them. The scores also allow for overdispersion and for shrinkage."""
        record, has_intercept = self.steps[step], self.family.has_intercept
        misfit, size = -2 * record.log_likelihood, record.rank + has_intercept + len(record.ancillary)
        log_n = np.log(self.metadata.nobs if has_intercept else self.metadata.n)
        return {"aic": misfit + 2 * size, "bic": misfit + log_n * size}

    def values(self, criterion: str) -> Floats:
        """Each step's value under a criterion."""
        if criterion in INFORMATION_CRITERIA:
            return np.array([step.scores[criterion] for step in self.steps])
        if criterion not in VALIDATION_CRITERIA or self.validation is None:
            raise HierselError(f"This path has no values of {criterion!r}.")
        return self.validation.loss

    def best(self, criterion: str) -> int:
        """The step that a criterion picks. Of equals it takes the smallest, and then the closest fit."""
        steps = self.steps
        eligible = [i for i, step in enumerate(steps) if step.eligible]
        if not eligible:
            raise HierselError("Every model on the path has more terms than max_terms. Add a larger lambda.")
        values = np.nan_to_num(self.values(criterion), nan=np.inf, posinf=np.inf)
        lowest = min(eligible, key=values.__getitem__)
        slack = 1e-7 if criterion in INFORMATION_CRITERIA else 1e-10 * abs(values[lowest])
        if criterion == "cv1se" and self.validation is not None:
            slack += self.validation.se[lowest]
        equal = [i for i in eligible if values[i] <= values[lowest] + slack] or [lowest]
        if criterion == "cv1se" and not steps[lowest].refitted:
            return max(equal, key=lambda i: steps[i].lam or 0)
        if criterion == "cv" and steps[lowest].lam is not None:
            return equal[len(equal) // 2]  # the folds agree along a tie, but at its edge this path may lag
        smallest = min(len(steps[i].terms) for i in equal)
        equal = [i for i in equal if len(steps[i].terms) == smallest]
        closest = min(steps[i].deviance for i in equal)
        return next(i for i in equal if steps[i].deviance <= closest + 1e-10 * abs(closest))

    def links(self, steps: Sequence[int], standard: Mapping[int, Floats], n: int) -> Floats:
        """The linear predictor of some steps, stacked, without the offset."""
        shape = (len(self.steps[0].ancillary),) * self.family.has_parts
        links = np.array([np.full((*shape, n), self.steps[i].intercept) for i in steps])
        coefs = [self.coding.split(self.steps[i].terms, self.steps[i].coefs) for i in steps]
        for term in dict.fromkeys(term for each in coefs for term in each):
            using = [i for i, each in enumerate(coefs) if term in each]
            rows = np.array([coefs[i][term].reshape(-1, *shape).T for i in using])
            links[using] += rows @ self.coding.columns(term, standard)
        return links

    def rows(self, need: str) -> Training:
        """The training rows, or a refusal that says what needed them."""
        if self.training is None:
            raise HierselError(
                f"{need} needs the training rows, which a saved model does not hold. "
                "Give them with hiersel.load(path, data=...), or call predict(data)."
            )
        return self.training

    def extent(self, step: int) -> Extent | None:
        if step not in self.extents and self.training and len(self.steps[step].coefs) <= MAX_COLUMNS:
            self.extents[step] = Extent.of(
                self.model(step).columns(self.training.standard, len(self.training.sample))
            )
        return self.extents.get(step)

    def baseline(self, step: int) -> Baseline:
        if step in self.baselines:
            return self.baselines[step]
        training = self.rows("Survival at this step")
        return training.sample.family.baseline(self.model(step).link(training.standard, len(training.sample)))

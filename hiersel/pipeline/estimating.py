"""The unpenalised fit of some given columns."""

import numpy as np

from hiersel.arrays import Floats, starts_of
from hiersel.columns.design import Design
from hiersel.columns.storage import Columns
from hiersel.families import Family
from hiersel.search.policy import POLICY
from hiersel.search.problem import Problem, Step
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.terms.graph import TermGraph


def fit_columns(family: Family, columns: Floats) -> tuple[Estimate, Step]:
    """As one forced variable, the columns are orthonormalised together, and what is aliased falls away."""
    whole, graph = frozenset({(0,)}), TermGraph(np.zeros(1, np.intp), frozenset({((0, 1),)}))
    design = Design(
        Columns(columns.copy(), starts_of([len(columns)]), {}, family.weights), whole, family.repeats, 0
    )
    problem = Problem(design, family, graph, "none", whole, POLICY, np.zeros(1, dtype=bool))
    return (estimate := refit(problem, whole)), refitted_step(estimate, problem.criteria())

"""What a summary says of the difference between the terms that were written and those searched."""

from collections.abc import Iterator

from hiersel.columns.usable import Usable
from hiersel.data.grouping import likely_labels
from hiersel.data.sample import Sample
from hiersel.errors import counted, listing
from hiersel.formula.spelling import spell_term
from hiersel.formula.syntax import label_of
from hiersel.search.problem import Problem
from hiersel.terms.marginality import Term, in_order


def name_of(sample: Sample, term: Term) -> str:
    return spell_term(term, {j: label_of(sample.specification.sources[j]) for j in term})


def set_aside(sample: Sample, problem: Problem, usable: Usable) -> Iterator[str]:
    """Sentences on how the terms searched differ from the terms written."""
    specification, rare = sample.specification, problem.policy.rare_rows

    def label(j: int) -> str:
        return label_of(specification.sources[j])

    yield from specification.notes
    if not sample.family.groups and (labels := list(likely_labels(sample.table, specification.dot))):
        yield (
            f"Searched as a number, though it looks like a label of groups: {listing(labels)}. If the rows "
            f"are repeated measurements, give groups={labels[0]!r}, or noise will be selected."
        )
    if added := specification.added_parents(7):
        more = " and others" if len(added) > 6 else ""
        yield f"Added as parents that the hierarchy needs: {', '.join(added[:6])}{more}."
    if rejected := [name_of(sample, term) for term in in_order(problem.rejected)]:
        yield (
            f"Rejected by the test of evidence, since curves, a few rows or uneven noise account for them: "
            f"{listing(list(dict.fromkeys(rejected)))}. fit.evidence() says why."
        )
    family = problem.family
    if family.least_dispersion and family.overdispersion > family.least_dispersion:
        yield (
            f"Even a rich model leaves {family.overdispersion / family.least_dispersion:.3g} times the "
            f"variance that a {family.name} model allows. The selection allows for that overdispersion."
        )
    if usable.constant:
        yield f"Left out as constant: {listing(list(map(label, usable.constant)))}."
    if twins := [f"{label(j)} (of {label(first)})" for j, first in usable.duplicates.items()]:
        yield f"Left out as duplicates: {listing(twins)}."
    if usable.rare:
        yield (
            f"In products, a rare level (1 to {rare} rows) has no coefficients of its own, and goes with the "
            f"commonest level: {listing(list(map(label, usable.rare)))}."
        )
    if skipped := [name_of(sample, term) for term in in_order(problem.design.skipped)]:
        yield (
            f"Skipped {counted(len(skipped), 'product')} with too many columns: {listing(skipped)}. Merge "
            "levels to offer them."
        )

"""The summary and the tables of one step."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import counted, listing
from hiersel.model.path import Path
from hiersel.model.printout import Summary, as_html, as_text
from hiersel.terms.marginality import (
    Curve,
    Term,
    count_products,
    in_order,
    is_interaction,
    parents,
    with_ancestors,
)

_CRITERIA = {"cv": "cross-validation", "cv1se": "cross-validation, within one standard error"}


def separation_note(path: Path, step: int) -> str:
    record = path.steps[step]
    terms = listing([path.coding.label(term) for term in record.separated])
    cure = "so the coefficients are Firth's" if record.refitted else "and only the penalty holds them back"
    return (
        f"The outcome is perfectly separated, in some rows or all, by {terms}. Maximum likelihood would give "
        f"infinite estimates, {cure}."
    )


def tidy(path: Path, step: int) -> pd.DataFrame:
    params = (model := path.model(step)).params()
    table = pd.DataFrame({"term": params.index, "estimate": params.to_numpy()})
    table["standardised"] = model.standardised().to_numpy()
    if ratio := path.family.ratio:
        table[f"{ratio}_ratio"] = np.where(params > 700, np.inf, np.exp(np.minimum(params, 700)))
    return table


def glance(path: Path, step: int, criterion: str) -> pd.DataFrame:
    metadata, record = path.metadata, path.steps[step]
    row: dict[str, Any] = {
        "method": metadata.method,
        "family": metadata.family,
        "criterion": criterion,
        "step": step,
    }
    row |= {} if record.lam is None else {"lambda": record.lam}
    row |= {
        "nobs": metadata.nobs,
        "terms": len(record.terms),
        "products": count_products(record.terms),
    }
    row |= {"groups": metadata.groups, "correlation": record.correlation} if metadata.groups else {}
    row |= {"df": record.rank, "deviance": record.deviance, "null_deviance": metadata.null_deviance}
    row |= path.family.statistics(record.deviance, metadata.null_deviance, record.dispersion)[0]
    row |= {"llf": record.log_likelihood, **record.scores, **path.textbook_criteria(step)}
    if path.validation is not None:
        row |= {"cv": path.validation.loss[step], "cv_se": path.validation.se[step]}
    return pd.DataFrame([row])


def _kinds(mains: int, products: int, squares: int, curves: int = 0) -> str:
    counts = {"main effect": mains, "product": products, "square": squares, "curve": curves}
    return ", ".join(counted(count, kind) for kind, count in counts.items() if count) or "no terms"


def _choice(path: Path, step: int, criterion: str) -> str:
    record = path.steps[step]
    where = f"step {step} of 0 to {len(path) - 1}" + ("" if record.lam is None else f", λ = {record.lam:.4g}")
    is_best = record.eligible and step == path.best(criterion)
    return f"{where}, by {_CRITERIA.get(criterion, criterion.upper())}" if is_best else where


def headline(path: Path, step: int, criterion: str) -> str:
    terms = " + ".join(map(path.coding.label, path.steps[step].terms)) or "1"
    how = f"{path.metadata.method}, {_choice(path, step, criterion)}"
    return f"<Fit: {path.metadata.response} ~ {terms} ({how})>"


def _facts(path: Path, step: int, criterion: str) -> Iterator[tuple[str, str]]:
    metadata, record = path.metadata, path.steps[step]
    yield "Formula", textwrap.shorten(metadata.formula[:1000], 160, placeholder=" ...")
    data = f"{counted(metadata.nobs, 'row')}, {metadata.family}"
    if metadata.classes:
        data += f"; the event is {metadata.classes[-1]!r}"
    data += path.family.describe_sample(metadata.n)
    yield "Data", data + ("; weighted" if metadata.options.get("weights") else "")
    if metadata.groups:
        yield "Groups", f"{metadata.groups:,}, with a correlation of {record.correlation:.2f} within them"
    yield "Offered", f"{counted(sum(metadata.offered), 'term')}: {_kinds(*metadata.offered)}"
    if metadata.forced:
        yield "Forced", listing([path.coding.label(term) for term in metadata.forced], 12)
    mains = sum(len(term) == 1 for term in record.terms)
    products, squares = count_products(record.terms), sum(term == term[:1] * 2 for term in record.terms)
    kinds = _kinds(mains, products - squares, squares, len(record.terms) - mains - products)
    yield "Selected", f"{kinds} ({_choice(path, step, criterion)})"
    fit = path.family.statistics(record.deviance, metadata.null_deviance, record.dispersion)[1]
    if path.validation is not None:
        loss = metadata.options.get("loss", path.family.loss)
        fit += f"; held-out {loss} {path.validation.loss[step]:.4g} ± {path.validation.se[step]:.2g}"
    yield "Fit", fit


def _nested(terms: Sequence[Term], selected: Sequence[Term]) -> Iterator[Term]:
    """Each product after its first parent, taking a selected parent over an implied one."""
    under: dict[Term | None, list[Term]] = {}
    for term in terms:
        under.setdefault(min(parents(term), key=lambda each: each not in selected, default=None), []).append(
            term
        )
    stack = under.get(None, [])[::-1]
    while stack:
        yield (term := stack.pop())
        stack += under.get(term, [])[::-1]


def _coefficient_rows(path: Path, step: int) -> list[list[str]]:
    selected = path.steps[step].terms
    terms = in_order(with_ancestors(selected))
    table = tidy(path, step)
    at_means = (model := path.model(step)).straightened().params(model.means).reindex(model.names).to_numpy()
    has_children = {parent for term in terms for parent in parents(term)}
    ratio = [name for name in table.columns if name.endswith("_ratio")]
    values = table[["estimate", *ratio, "standardised"]].to_numpy()
    header = [
        "",
        "Estimate",
        *(name.replace("_", " ").capitalize() for name in ratio),
        "Standardised",
        "At means",
    ]
    first = int(path.family.has_intercept)
    rows = [header, *[["Intercept", f"{values[0, 0]:.5g}", *[""] * (len(header) - 2)] for _ in range(first)]]
    for term in _nested(terms, selected):
        mark = " *" * (term in has_children) + " (implied)" * (term not in selected)
        if isinstance(term, Curve):
            name, size = f"  {path.coding.label(term)}, {term.df} df", np.linalg.norm(model.by_term[term])
            rows.append([name, *[""] * (len(header) - 3), f"{size:.3g}", ""])
            continue
        for i in np.add(model.places[term], first):
            slope = f"{at_means[i]:.5g}" if term in has_children else ""
            name = "  " * (len(term) - 1) + table["term"].iat[i] + mark
            rows.append([name, *(f"{value:.5g}" for value in values[i, :-1]), f"{values[i, -1]:.3g}", slope])
    return rows if has_children else [row[:-1] for row in rows]


def _notes(path: Path, step: int) -> Iterator[str]:
    metadata, record = path.metadata, path.steps[step]
    if count_products(record.terms):
        yield (
            "* Depends on the coding: this is the effect where its partners are zero or at their reference "
            'level. "At means" is the effect at their averages.'
        )
        scale = path.family.scale.format(metadata.response)
        yield f"The products hold on the scale of {scale}. On another they may vanish, or others appear."
    if any(map(is_interaction, set(record.terms).difference(metadata.forced))):
        yield (
            "Each selected product holds beside curves in the predictors, and under uneven noise."
            if record.holds
            else "The products at this step have not been tested beside curves: see fit.evidence()."
        )
    if any(isinstance(term, Curve) for term in record.terms):
        yield (
            "s(x) is a natural spline, which x's own estimate is a part of: see fit.plot('effect', "
            "term=...). "
            'For such an x, "Standardised" and "At means" give the slope of its best straight line.'
        )
    if not with_ancestors(record.terms).issubset(record.terms):
        yield "An implied term was not selected. It comes from multiplying out a centred product."
    names = [name for name in map(path.coding.label, record.terms) if name in metadata.aliases]
    if chains := [" = ".join([name, *metadata.aliases[name]]) for name in names]:
        yield f"Aliased, so that these data cannot tell which of them acts: {'; '.join(chains)}."
    if metadata.groups:
        yield "The selection allows for the groups. The estimates are averaged over the population."
    if not record.refitted:
        yield "The coefficients are shrunk by the penalty."
    if record.separated:
        yield separation_note(path, step)
    if cells := [name for term in path.model(step).gappy for name in path.coding.cell_names(term)]:
        yield (
            "Not estimable, since no row has them, and so NaN in the estimates and predictions: "
            f"{listing(cells)}."
        )
    elif record.refitted and record.rank < len(record.coefs):
        yield "Some columns are aliased, so their coefficients are not unique."
    if not record.converged:
        yield "This step did not converge, so its coefficients are not to be relied on."
    yield from metadata.notes


def summarise(path: Path, step: int, criterion: str) -> Summary:
    parts = (
        path.metadata.title,
        list(_facts(path, step, criterion)),
        _coefficient_rows(path, step),
        list(_notes(path, step)),
    )
    summary = Summary(as_text(*parts))
    summary.html = as_html(*parts)
    return summary

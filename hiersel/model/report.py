"""The summary and the tables of one step."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import counted, listing
from hiersel.model.path import Path
from hiersel.model.printout import Summary, as_html, as_text
from hiersel.terms.marginality import Term, in_order, parents, with_ancestors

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
        "products": sum(len(t) > 1 for t in record.terms),
    }
    row |= {"df": record.rank, "deviance": record.deviance, "null_deviance": metadata.null_deviance}
    row |= path.family.statistics(record.deviance, metadata.null_deviance, record.dispersion)[0]
    row |= {"llf": record.log_likelihood, **record.scores}
    if path.validation is not None:
        row |= {"cv": path.validation.loss[step], "cv_se": path.validation.se[step]}
    return pd.DataFrame([row])


def _kinds(mains: int, products: int, squares: int) -> str:
    counts = {"main effect": mains, "product": products, "square": squares}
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
    yield "Offered", f"{counted(sum(metadata.offered), 'term')}: {_kinds(*metadata.offered)}"
    if metadata.forced:
        yield "Forced", listing([path.coding.label(term) for term in metadata.forced], 12)
    mains = sum(len(term) == 1 for term in record.terms)
    squares = sum(len(term) == 2 and term[0] == term[1] for term in record.terms)
    kinds = _kinds(mains, len(record.terms) - mains - squares, squares)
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
    at_means = (model := path.model(step)).params(model.means).to_numpy()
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
        for i in np.add(model.places[term], first):
            slope = f"{at_means[i]:.5g}" if term in has_children else ""
            name = "  " * (len(term) - 1) + table["term"].iat[i] + mark
            rows.append([name, *(f"{value:.5g}" for value in values[i, :-1]), f"{values[i, -1]:.3g}", slope])
    return rows if has_children else [row[:-1] for row in rows]


def _notes(path: Path, step: int) -> Iterator[str]:
    metadata, record = path.metadata, path.steps[step]
    if any(len(term) > 1 for term in record.terms):
        yield (
            "* Depends on the coding: this is the effect where its partners are zero or at their reference "
            'level. "At means" is the effect at their averages.'
        )
        scale = path.family.scale.format(metadata.response)
        yield f"The products hold on the scale of {scale}. On another they may vanish, or others appear."
    if not with_ancestors(record.terms).issubset(record.terms):
        yield "An implied term was not selected. It comes from multiplying out a centred product."
    if not record.refitted:
        yield "The coefficients are shrunk by the penalty."
    if record.separated:
        yield separation_note(path, step)
    if not path.family.is_quadratic and record.dispersion > 1.5:
        yield f"The counts vary more than a {metadata.family} model allows. The criteria allow for that."
        if metadata.nobs < 30:
            yield (
                "So few rows can hardly tell extra variance from real effects, and some may have been "
                "missed. For independent individuals, fit a 0/1 response with the counts as weights."
            )
    if record.refitted and record.rank < sum(len(path.coding.column_names(term)) for term in record.terms):
        yield "Some columns are aliased, as with an empty cell, so their coefficients are not unique."
    if not record.converged:
        yield "This step did not converge, so its coefficients are not to be relied on."
    if doubted := [i for i, each in enumerate(path.steps) if not each.eligible and each.lam is None]:
        steps = f"step{'s' * (len(doubted) > 1)} {listing(list(map(str, doubted)))}"
        yield f"Passed over for a product that rests on a few rows: {steps}."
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

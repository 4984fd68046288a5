"""The summary and the tables of one step."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import counted, listing
from hiersel.families.response import Response
from hiersel.model.model import Model
from hiersel.model.path import Path
from hiersel.model.printout import Listing, Section, Summary
from hiersel.terms.marginality import (
    Curve,
    Term,
    count_products,
    is_interaction,
    parents,
    with_ancestors,
)

_CRITERIA = {"cv": "cross-validation", "cv1se": "cross-validation, within one standard error"}


def separation_note(path: Path, step: int) -> str:
    record = path.steps[step]
    terms = listing([path.coding.label(term) for term in record.separated])
    cure = "so the coefficients are Firth's" if path.family.has_firth else "so a weak prior holds them back"
    cure = cure if record.refitted else "and only the penalty holds them back"
    return (
        f"The outcome is perfectly separated, in some rows or all, by {terms}. Maximum likelihood would give "
        f"infinite estimates, {cure}."
    )


def tidy(path: Path, step: int) -> pd.DataFrame:
    tables = list(map(_tidy, path.model(step).parts()))
    if not path.family.has_parts:
        return Listing(tables[0])
    classes = (path.metadata.classes or ())[1:]
    return Listing(
        pd.concat(tables, keys=classes, names=["class"]).reset_index("class").reset_index(drop=True)
    )


def _tidy(model: Model) -> pd.DataFrame:
    params, first = model.params(), int(model.family.has_intercept)
    table = pd.DataFrame({"term": params.index, "estimate": params.to_numpy()})
    table["standardised"] = model.standardised().to_numpy()
    depends = np.zeros(len(table), dtype=bool)
    for parent in {parent for term in model.places for parent in parents(term)}:
        depends[np.add(model.places[parent], first)] = True
    at_means = model.straightened().params(model.means).reindex(model.names).to_numpy()
    at_means = np.where(depends, at_means, params)
    if ratio := model.family.ratio:
        table[f"{ratio}_ratio"] = _ratios(params.to_numpy())
    table["depends_on_coding"], table["at_means"] = depends, at_means
    if ratio:
        table[f"{ratio}_ratio_at_means"] = _ratios(at_means)
    return table


def _ratios(estimates: Floats) -> Floats:
    return np.where(estimates > 700, np.inf, np.exp(np.minimum(estimates, 700)))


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
    row |= dict(zip(path.family.name_ancillary(None), record.ancillary))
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
        data += f"; {path.family.describe_classes(metadata.classes)}"
    data += path.family.describe_sample(metadata.n)
    if strata := path.coding.strata:
        data += f" in {len(strata.levels or ()):,} strata"
    for option in ("power", "ties"):
        if metadata.options.get(option, default := getattr(Response, option)) != default:
            data += f"; {option} {metadata.options[option]}"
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
    model, family, classes = path.model(step), path.family, path.metadata.classes
    ratio = [f"{family.ratio.capitalize()} ratio"] if family.ratio else []
    rows = [["", "Estimate", *ratio, "Standardised", "At means"]]
    blanks = [""] * (len(rows[0]) - 2)
    for k, part in enumerate(model.parts()):
        if family.has_parts and classes:
            rows.append([f"{classes[k + 1]} against {classes[0]}", "", *blanks])
        rows += [["  " * family.has_parts + name, *cells] for name, *cells in _rows_of(part, len(blanks))]
    rows += [
        [name, f"{value:.5g}", *blanks]
        for name, value in zip(family.name_ancillary(classes), model.ancillary)
    ]
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def _rows_of(model: Model, further: int) -> Iterator[list[str]]:
    """The rows of one linear predictor, with so many `further` cells after the estimate."""
    table, first = _tidy(model), int(model.family.has_intercept)
    values = table[["estimate", *(name for name in table.columns if name.endswith("_ratio"))]].to_numpy()
    if first:
        yield ["Intercept", f"{values[0, 0]:.5g}", *[""] * further]
    for term in _nested(list(model.places), model.terms):
        if isinstance(term, Curve):
            name, size = f"  {model.coding.label(term)}, {term.df} df", np.linalg.norm(model.by_term[term])
            yield [name, *[""] * (further - 1), f"{size:.3g}", ""]
            continue
        for i in np.add(model.places[term], first):
            row = table.iloc[i]
            mark = " *" * bool(row.depends_on_coding) + " (implied)" * (term not in model.terms)
            yield [
                "  " * (len(term) - 1) + row.term + mark,
                *(f"{value:.5g}" for value in values[i]),
                f"{row.standardised:.3g}",
                f"{row.at_means:.5g}" if row.depends_on_coding else "",
            ]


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
    facts, rows = list(_facts(path, step, criterion)), _coefficient_rows(path, step)
    return Summary.of(Section(path.metadata.title, facts, rows, list(_notes(path, step))))

"""The summary and the tables of one step."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import counted, listing
from hiersel.results import coefficients
from hiersel.results.path import Path
from hiersel.terms import Term, in_order, parents, with_ancestors

WIDTH = 100
_RATIOS = {"binomial": "odds", "poisson": "rate", "cox": "hazard"}
_SCALES = {
    "gaussian": "{}",
    "binomial": "the log odds of {}",
    "poisson": "the log rate of {}",
    "cox": "the log hazard",
}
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
    params = coefficients.params(path, step)
    table = pd.DataFrame({"term": params.index, "estimate": params.to_numpy()})
    table["standardised"] = coefficients.standardised(path, step).to_numpy()
    if ratio := _RATIOS.get(path.about.family):
        table[f"{ratio}_ratio"] = np.where(params > 700, np.inf, np.exp(np.minimum(params, 700)))
    return table


def _explained(path: Path, step: int) -> float:
    return 1 - path.deviance(step) / path.about.null_deviance if path.about.null_deviance > 0 else 0.0


def _sigma(path: Path, step: int) -> float:
    return (path.steps[step].dispersion * path.about.unit) ** 0.5


def glance(path: Path, step: int, criterion: str) -> pd.DataFrame:
    about, record = path.about, path.steps[step]
    row: dict[str, Any] = {
        "method": about.method,
        "family": about.family,
        "criterion": criterion,
        "step": step,
    }
    row |= {} if record.lam is None else {"lambda": record.lam}
    row |= {"nobs": about.nobs, "terms": len(record.terms), "products": sum(len(t) > 1 for t in record.terms)}
    row |= {"df": record.rank, "deviance": path.deviance(step), "null_deviance": about.null_deviance}
    if about.family == "gaussian":
        row |= {"r_squared": _explained(path, step), "sigma": _sigma(path, step)}
    elif about.family != "cox":
        row["dispersion"] = record.dispersion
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
    return f"<Fit: {path.about.response} ~ {terms} ({path.about.method}, {_choice(path, step, criterion)})>"


def _facts(path: Path, step: int, criterion: str) -> Iterator[tuple[str, str]]:
    about, record = path.about, path.steps[step]
    yield "Formula", textwrap.shorten(about.formula[:1000], 160, placeholder=" ...")
    data = f"{counted(about.nobs, 'row')}, {about.family}"
    if about.classes:
        data += f"; the event is {about.classes[-1]!r}"
    if about.family == "cox":
        data += f"; {counted(int(about.n), 'event')}"
    yield "Data", data + ("; weighted" if about.options.get("weights") else "")
    yield "Offered", f"{counted(sum(about.offered), 'term')}: {_kinds(*about.offered)}"
    if about.forced:
        yield "Forced", listing([path.coding.label(term) for term in about.forced], 12)
    mains = sum(len(term) == 1 for term in record.terms)
    squares = sum(len(term) == 2 and term[0] == term[1] for term in record.terms)
    kinds = _kinds(mains, len(record.terms) - mains - squares, squares)
    yield "Selected", f"{kinds} ({_choice(path, step, criterion)})"
    if about.family == "gaussian":
        fit = f"R² {_explained(path, step):.4f}, residual standard deviation {_sigma(path, step):.4g}"
    elif about.family == "cox":
        fit = f"log partial likelihood {record.log_likelihood:.3f} (null {-about.null_deviance / 2:.3f})"
    else:
        fit = f"deviance {path.deviance(step):.6g} (null {about.null_deviance:.6g})"
        fit += "" if record.dispersion == 1 else f", dispersion {record.dispersion:.3g}"
    if path.validation is not None:
        loss = "mean squared error" if about.family == "gaussian" else "mean deviance"
        loss = about.options.get("loss", loss)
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
    coding, selected = path.coding, path.steps[step].terms
    terms = in_order(with_ancestors(selected))
    table = tidy(path, step)
    at_means = coefficients.params(path, step, coefficients.means_of(coding)).to_numpy()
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
    first = int(path.about.family != "cox")
    ends = np.cumsum([first, *(len(coding.column_names(term)) for term in terms)]).tolist()
    own = dict(zip(terms, map(range, ends, ends[1:])))
    rows = [header, *[["Intercept", f"{values[0, 0]:.5g}", *[""] * (len(header) - 2)] for _ in range(first)]]
    for term in _nested(terms, selected):
        mark = " *" * (term in has_children) + " (implied)" * (term not in selected)
        for i in own[term]:
            slope = f"{at_means[i]:.5g}" if term in has_children else ""
            name = "  " * (len(term) - 1) + table["term"].iat[i] + mark
            rows.append([name, *(f"{value:.5g}" for value in values[i, :-1]), f"{values[i, -1]:.3g}", slope])
    return rows if has_children else [row[:-1] for row in rows]


def _notes(path: Path, step: int) -> Iterator[str]:
    about, record = path.about, path.steps[step]
    if any(len(term) > 1 for term in record.terms):
        yield (
            "* Depends on the coding: this is the effect where its partners are zero or at their reference "
            'level. "At means" is the effect at their averages.'
        )
        scale = _SCALES[about.family].format(about.response)
        yield f"The products hold on the scale of {scale}. On another they may vanish, or others appear."
    if not with_ancestors(record.terms).issubset(record.terms):
        yield "An implied term was not selected. It comes from multiplying out a centred product."
    if not record.refitted:
        yield "The coefficients are shrunk by the penalty."
    if record.separated:
        yield separation_note(path, step)
    if about.family in ("poisson", "binomial") and record.dispersion > 1.5:
        yield f"The counts vary more than a {about.family} model allows. The criteria allow for that."
        if about.nobs < 30:
            yield (
                "So few rows can hardly tell extra variance from real effects, and some may have been "
                "missed. For independent individuals, fit a 0/1 response with the counts as weights."
            )
    if about.options.get("weights") and about.family != "gaussian" and about.unit == 1:
        yield "The weights count observations. If they are sampling weights, divide them by their mean."
    if record.refitted and record.rank < sum(len(path.coding.column_names(term)) for term in record.terms):
        yield "Some columns are aliased, as with an empty cell, so their coefficients are not unique."
    if not record.converged:
        yield "This step did not converge, so its coefficients are not to be relied on."
    if doubted := [i for i, each in enumerate(path.steps) if not each.eligible and each.lam is None]:
        steps = f"step{'s' * (len(doubted) > 1)} {listing(list(map(str, doubted)))}"
        yield f"Passed over for a product that rests on a few rows: {steps}."
    yield from about.notes


class Summary(str):
    """Text that shows as itself in a terminal, and as a table in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def summarise(path: Path, step: int, criterion: str) -> Summary:
    parts = (
        path.about.title,
        list(_facts(path, step, criterion)),
        _coefficient_rows(path, step),
        list(_notes(path, step)),
    )
    summary = Summary(as_text(*parts))
    summary.html = as_html(*parts)
    return summary


def as_text(title: str, facts: list[tuple[str, str]], rows: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    table = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]
    heading = [textwrap.fill(f"{name:<10}{text}", WIDTH, subsequent_indent=" " * 10) for name, text in facts]
    sections = (
        [title],
        heading,
        table if len(rows) > 1 else [],
        [textwrap.fill(note, WIDTH) for note in notes],
    )
    return "\n\n".join("\n".join(section) for section in sections if section)


def as_html(title: str, facts: list[tuple[str, str]], rows: list[list[str]], notes: list[str]) -> str:
    def line(cells: Sequence[str], tag: str, others: str) -> str:
        styles = ["left;white-space:pre", *[others] * (len(cells) - 1)]
        inner = (f'<{tag} style="text-align:{s}">{html.escape(c)}</{tag}>' for c, s in zip(cells, styles))
        return f"<tr>{''.join(inner)}</tr>"

    # The classes keep MathJax from reading a $ in a column's name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(title)}</strong></p>'
        f"<table>{''.join(line(fact, 'td', 'left') for fact in facts)}</table>"
        f"<table><thead>{line(rows[0], 'th', 'right')}</thead>"
        f"<tbody>{''.join(line(row, 'td', 'right') for row in rows[1:])}</tbody></table>"
        f"<p><small>{'<br>'.join(map(html.escape, notes))}</small></p></div>"
    )

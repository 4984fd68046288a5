"""Hao and Zhang's Definition 1: variable j is important when βⱼ² + Σₖγⱼₖ² > 0."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hiersel.diagnostics.verdicts import VerdictFrame, name_of
from hiersel.errors import counted, listing
from hiersel.model.fit import BaseFit
from hiersel.terms.marginality import Curve, Term, parents, variables_in, with_ancestors

ROUNDING = 1e-12


class Importance(VerdictFrame):
    """Prints only the important variables, each with its partners."""

    def _shown(self) -> pd.DataFrame:
        table = self.table
        if list(table.columns) != ["important", "partners", "signs"]:  # the user has changed it
            return table
        table, marks = table[table["important"]], {1: " (+)", -1: " (−)", None: ""}
        cells = [
            ", ".join(("itself" if each == name else each) + marks[signs.get(each)] for each in partners)
            for name, partners, signs in zip(table.index, table["partners"], table["signs"])
        ]
        return pd.DataFrame({"partners": cells}, table.index.rename(None)) if any(cells) else table[:0]


def importance(fit: BaseFit) -> Importance:
    """Which variables matter, in a sense that no recoding a(X − c) with a > 0 changes.

    Returns
    -------
    pandas.DataFrame
        A row for each variable of the formula, by name; for a fit that was loaded without its data, for each
        that its path uses. `important` is true if any term of the variable has a coefficient. `partners`
        lists the variables that it shares a product with, and itself if it has a square or a curve. `signs`
        maps a partner to 1 or −1, where both are numbers and no higher term holds the pair.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 1, "x2:x3": -2})
    >>> table = hiersel.forward("y ~ .^2", data).importance()
    >>> table.index[table.important].tolist()
    ['x1', 'x2', 'x3']
    >>> table.loc["x2", "signs"]
    {'x3': -1}
    """
    coding, record, training = fit.path.coding, fit.record, fit.path.training
    least = ROUNDING * np.abs(record.coefs).max(initial=0)
    coefs = {t: c for t, c in coding.split(record.terms, record.coefs).items() if np.any(np.abs(c) > least)}
    if training is None:
        names = {j: name_of(coding.variables[j].source) for j in sorted(coding.variables)}
    else:
        names = dict(enumerate(map(name_of, training.sample.specification.sources)))

    terms = with_ancestors(coefs)
    covered = {parent for term in terms for parent in parents(term)}
    partners: dict[int, list[str]] = {j: [] for j in names}
    signs: dict[int, dict[str, int]] = {j: {} for j in names}
    for pair in sorted(term for term in terms if len(term) == 2):
        is_signed = (
            pair not in covered
            and not isinstance(pair, Curve)
            and not fit.path.family.has_parts
            and all(coding.variables[j].is_number for j in pair)
        )
        for j, k in dict.fromkeys([pair, pair[::-1]]):
            partners[j] += [names[k]] * (names[k] not in partners[j])
            if is_signed:
                signs[j][names[k]] = int(np.sign(coefs[pair][0]))
    table = pd.DataFrame(
        {
            "important": np.isin(list(names), variables_in(terms)),
            "partners": pd.Series(list(partners.values()), dtype=object),
            "signs": pd.Series(list(signs.values()), dtype=object),
        }
    ).set_axis(pd.Index(list(names.values()), name="variable"))
    return Importance.of(table, _sentences(list(terms), names, len(fit.path.graph.classes)))


def _sentences(terms: list[Term], names: dict[int, str], total: int) -> Iterator[str]:
    important = [names[j] for j in variables_in(terms)]
    if not important:
        yield "No variable is important in this model."
        return
    verb = "is" if len(important) == 1 else "are"
    yield f"{len(important):,} of {counted(total, 'variable')} {verb} important: {listing(important, 20)}."
    if len(terms) > len(important):
        yield "This list, the partners and the signs of their products are the same in every coding."
    else:
        yield "The model has no products."

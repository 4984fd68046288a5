"""How often each term is selected when the search is repeated on random halves of the rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import counted
from hiersel.formula.spelling import spell_term
from hiersel.model.printout import Printed, Section
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.resampling.splitting import Splitter, read_count
from hiersel.terms.marginality import TermSet, in_order, nominal, variables_in

MOST_SHOWN = 25


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Printed):
    """What `stability` found.

    Attributes
    ----------
    table
        A row for each term that was ever selected, most often first. `frequency` is its share of resamples,
        and `order` is 1 for a main effect and 2 for a pair or a square.
    variables
        The same for each variable, in any of its terms.
    models
        The terms that each resample selected.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> hiersel.stability("y ~ .^2", data, resamples=10).variables.frequency.head(2).to_dict()
    {'x1': 1.0, 'x2': 1.0}
    """

    table: pd.DataFrame
    variables: pd.DataFrame
    models: Sequence[list[str]]
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]

    def plot(self, top: int = 20, ax: Any = None) -> Any:
        """A matplotlib figure of the `top` terms' frequencies.

        Parameters
        ----------
        top
            How many terms to draw, the most frequent first.
        ax
            Matplotlib axes to draw on. By default there is a new figure.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
        >>> figure = hiersel.stability("y ~ .^2", data, resamples=10).plot(top=5)
        """
        from hiersel.explorer.frequencies import plot_frequencies

        return plot_frequencies(self.table, len(self.models), top, ax)

    def _sections(self) -> list[Section]:
        sizes = [len(model) for model in self.models]
        resamples = (
            f"{len(sizes):,} random halves, which selected {np.mean(sizes):.1f} terms on average "
            f"({min(sizes)} to {max(sizes)})"
        )
        rows = [
            [str(term), f"{share:.2f}"] for term, share in self.table["frequency"].head(MOST_SHOWN).items()
        ]
        notes = [
            "A frequency describes the search. It is not the chance that a term is real, and bounds no error "
            "rate: for tests, use hiersel.infer. Each search had half the data, so a weak term that all the "
            "rows select may be rare here."
        ]
        if (hidden := len(self.table) - len(rows)) > 0:
            notes.insert(0, f"Not shown: {counted(hidden, 'more term')}. See .table.")
        return [
            Section(
                "Stability of the selection",
                [*self.facts, ("Resamples", resamples)],
                [["", "Frequency"], *rows],
                [*notes, *self.notes],
            )
        ]


def stability(
    formula: str,
    data: Any,
    *,
    method: str = "forward",
    resamples: int = 100,
    groups: Any = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Repeat a whole search on random halves of the rows, and count how often each term is selected.

    Parameters
    ----------
    formula, data
        As for `hiersel.forward`.
    method
        "forward", "lasso" or "convex".
    resamples
        The number of halves. Each has its share of the classes or events.
    groups
        For repeated measures: a column's name, or a label for each row. A group's rows stay together.
    seed
        Fixes the halves, whatever the number or kind of workers.
    n_jobs
        Workers, as in joblib.
    progress
        Show a progress bar. By default one appears after two seconds.
    **options
        The method's own, such as `family`, `criterion` or `weights`.

    Returns
    -------
    Stability
        With `table` and `plot()`. ``fit.explore(stability=result)`` draws it on a fit's graph.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> hiersel.stability("y ~ .^2", data, resamples=20).table["frequency"].head(3).to_dict()
    {'x1': 1.0, 'x2': 1.0, 'x1:x2': 1.0}
    """
    count = read_count("resamples", resamples)
    options |= {"seed": seed, "n_jobs": n_jobs, "progress": progress}
    splitter = Splitter.of(method, formula, data, groups, 0.5, options)
    bar = Progress(progress, "stability", "resample", count)
    models = run_tasks(_resample, splitter, range(count), n_jobs, bar)

    sample = splitter.request.sample
    labels = sample.specification.labels
    terms = Counter(term for model in models for term in model)
    variables = Counter(j for model in models for j in variables_in(model))
    names = {term: spell_term(term, labels) for term in in_order(terms)}
    table = _by_frequency("term", {name: terms[term] / count for term, name in names.items()})
    orders = {name: len(term) for term, name in names.items()}
    return Stability(
        table.assign(order=table.index.map(orders).astype(int)),
        _by_frequency("variable", {labels[j]: variables[j] / count for j in sorted(variables)}),
        [[names[term] for term in in_order(model)] for model in models],
        list(splitter.facts()),
        sample.dropped,
    )


def _resample(splitter: Splitter, number: int) -> TermSet:
    return frozenset(map(nominal, splitter.select(splitter.split(number)[0])))


def _by_frequency(kind: str, shares: Mapping[str, float]) -> pd.DataFrame:
    frequency = pd.Series(shares, dtype=float, name="frequency").rename_axis(kind)
    return frequency.sort_values(ascending=False, kind="stable").to_frame()

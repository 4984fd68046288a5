"""A saved model back to a fit, and if the caller has them, back to its training rows."""

import os
import pathlib
from dataclasses import replace
from typing import Any

import numpy as np

from hiersel.errors import HierselError
from hiersel.fitting import family_of
from hiersel.formula.expressions import Functions
from hiersel.formula.specification import specify
from hiersel.formula.table import Table
from hiersel.options import read_sample
from hiersel.results import saving
from hiersel.results.fit import Fit
from hiersel.results.path import Training


def load(
    path: str | os.PathLike[str], data: Any = None, *, weights: Any = None, functions: Functions | None = None
) -> Fit:
    """Open a model that `Fit.save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path
        The file.
    data
        The training rows, which the file does not hold. Residuals and some diagnostics need them.
    weights
        With `data`, the weights, if they were given as a vector.
    functions
        By name, the functions of your own that the formula calls.

    Examples
    --------
    >>> import hiersel
    >>> path = getfixture("tmp_path") / "model.json"
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 1, "x1:x2": 2}, seed=1)
    >>> hiersel.forward("y ~ .^2", data).save(path)
    >>> hiersel.load(path).terms
    ['x1', 'x2', 'x1:x2']
    """
    fit = Fit(*saving.loads(pathlib.Path(path).read_bytes(), functions))
    return fit if data is None else with_rows(fit, data, weights, functions)


def with_rows(fit: Fit, data: Any, weights: Any = None, functions: Functions | None = None) -> Fit:
    """The fit with its training rows, once these have been shown to give its deviance."""
    path, table = fit.path, Table.of(data)
    about, options = path.about, dict(path.about.options)
    if weights is not None or options["weights"] is True:
        if weights is None:
            raise HierselError(
                "The fit had a vector of weights, which is not saved. Give it again as weights=."
            )
        options["weights"] = weights
    # The formula comes from a file, so it is vetted before any of it is evaluated.
    scope = {**path.coding.functions, **(functions or {})}
    written = specify(about.formula, table, force=options["force"], scope=scope)
    sources = [*written.sources, *written.offsets, *filter(None, [written.response])]
    for source in sources:
        saving.check_plain(source)
    sample = read_sample(about.formula, table, options, scope=saving.find_functions(sources, scope))
    family = family_of(sample)
    standard = path.coding.standard(path.coding.variables, sample.table)
    deviance = family.deviance(path.links([fit.step], standard, len(sample))[0] - family.origin)
    is_same = np.isclose(
        deviance, fit.record.deviance, rtol=1e-5, atol=1e-8 * abs(about.null_deviance) / about.unit
    )
    if (
        not is_same
        or len(sample) != about.nobs
        or len(sample.specification.sources) != len(path.graph.classes)
    ):
        raise HierselError(
            "These are not the data that the model was fitted on. For new rows, use predict(data)."
        )
    return replace(fit, path=replace(path, training=Training(sample, family, standard)))

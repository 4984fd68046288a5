"""A saved model back to its training rows, if the caller has them."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hiersel.data.blocks import read_blocks
from hiersel.data.table import Table
from hiersel.errors import HierselError
from hiersel.formula.expressions import Functions
from hiersel.formula.specification import specify
from hiersel.model import schema
from hiersel.model.fit import BaseFit
from hiersel.model.path import Training
from hiersel.pipeline.options import PER_ROW, Options, read_sample

AnyFit = TypeVar("AnyFit", bound=BaseFit)


def with_rows(fit: AnyFit, data: Any, given: Options, functions: Functions | None = None) -> AnyFit:
    """The fit with its training rows, once these have been shown to give its deviance.

    `given` has those of the options in `PER_ROW` that were vectors.
    """
    path, table = fit.path, Table.of(data[0] if isinstance(data, list | tuple) else data).detached()
    metadata, options = path.metadata, dict(path.metadata.options)
    for name in PER_ROW:
        if given.get(name) is not None:
            options[name] = given[name]
        elif options.get(name) is True:
            raise HierselError(
                f"The fit had a vector of {name}, which is not saved. Give it again as {name}=."
            )
    # The formula comes from a file, so it is vetted before any of it is evaluated.
    scope = {**path.coding.functions, **(functions or {})}
    written = specify(metadata.formula, table, force=options["force"], scope=scope)
    sources = [
        *written.sources,
        *written.offsets,
        *written.specials.values(),
        *filter(None, [written.response]),
    ]
    for source in sources:
        schema.check_plain(source)
    sample = read_sample(metadata.formula, table, options, scope=schema.find_functions(sources, scope))
    sample = sample.within(sample.complete(j for j in path.coding.variables if j < len(written.sources)))
    if options.get("missing") == "available":
        sample = replace(sample, excluded=read_blocks(replace(sample, is_resample=True)).filled)
    family = sample.family
    standard = path.coding.standard(path.coding.variables, sample.table)
    deviance = family.as_given(family.deviance(fit.model.link(standard, len(sample)) - family.origin))
    # A pooled deviance is no one imputation's.
    is_same = "imputations" in options or np.isclose(
        deviance, fit.record.deviance, rtol=1e-5, atol=1e-8 * abs(metadata.null_deviance)
    )
    if (
        not is_same
        or family.rows != metadata.nobs
        or len(sample.specification.sources) != len(path.graph.classes)
    ):
        raise HierselError(
            "These are not the data that the model was fitted on. For new rows, use predict(data)."
        )
    return replace(fit, path=replace(path, training=Training(sample, standard)))

"""The saved file: one versioned JSON document (docs/saving.md). Nothing in it is run as code."""

import hashlib
import json
import math
import os
import pathlib
import uuid
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np

from hiersel.design import Basis
from hiersel.errors import HierselError
from hiersel.formula.expressions import Expression, Functions, parse_expression
from hiersel.formula.syntax import Source
from hiersel.formula.transforms import TRANSFORMS
from hiersel.formula.variables import Variable
from hiersel.results.coding import Coding
from hiersel.results.path import About, Path, Validation
from hiersel.solvers.problem import Step
from hiersel.terms import TermGraph

FORMAT, VERSION = "hiersel", 1
MAX_BASELINE_CELLS = 200_000

Json = dict[str, Any]


def write(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file whole, or not at all."""
    target = pathlib.Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise HierselError(
            f"{os.fspath(path)!r} could not be written: {error.strerror}. Choose another path."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def dumps(path: Path, step: int, criterion: str) -> str:
    """A path, and the step chosen from it, as the text of a saved file."""
    coding, validation = path.coding, path.validation
    model = {
        "about": asdict(path.about),
        "step": step,
        "criterion": criterion,
        "classes": [[group, len(list(run))] for group, run in groupby(path.graph.classes.tolist())],
        "patterns": sorted(path.graph.patterns),
        "variables": [[j, _write_variable(variable)] for j, variable in coding.variables.items()],
        "offsets": list(map(_write_variable, coding.offsets)),
        "bases": [[term, basis.centre, basis.whitening] for term, basis in coding.bases.items()],
        "quantiles": list(coding.quantiles.items()),
        "centres": list(coding.centres.items()),
        "steps": list(map(_write_step, path.steps)),
        "validation": validation
        and {"loss": _finite(validation.loss), "se": _finite(validation.se), "folds": validation.folds},
        "baseline": _write_baseline(path, step) if path.about.family == "cox" else None,
    }
    body = _text(model)
    return f'{{"format":"{FORMAT}","version":{VERSION},"sha256":"{_digest(body)}","model":{body}}}\n'


def loads(text: str | bytes, functions: Functions | None = None) -> tuple[Path, int, str]:
    """The path, step and criterion in the text of a saved file."""
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise HierselError("This is not a saved hiersel model. Give a file that fit.save() wrote.")
        if document["version"] > VERSION:
            raise HierselError(
                f"The model was saved in format {document['version']}, which is newer than this hiersel's "
                f"{VERSION}. Upgrade hiersel."
            )
        model = document["model"]
        path = _read_path(model, functions or {})
        if _digest(_text(model)) != document["sha256"]:
            raise ValueError("its checksum does not match")
        return path, model["step"], model["criterion"]
    except HierselError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MemoryError) as error:
        raise HierselError(
            f"The file is damaged, or is not a saved model ({error}). Save the fit again."
        ) from error


def _text(model: Json) -> str:
    return json.dumps(model, separators=(",", ":"), allow_nan=False, default=lambda array: array.tolist())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _finite(values: Any) -> list[float | None]:
    """JSON has no infinity."""
    return [float(value) if math.isfinite(value) else None for value in values]


def _infinite(values: Any) -> list[float]:
    return [math.inf if value is None else value for value in values]


def check_plain(source: Source) -> None:
    """Refuse a call that does more than arithmetic and calling functions by name."""
    if isinstance(source, Expression) and not source.is_plain:
        raise HierselError(
            f"{source.label} is Python code that a saved model may not run. Write it with functions "
            "called by name, or add it to the data as a column."
        )


def _write_variable(variable: Variable) -> Json:
    source = variable.source
    check_plain(source)
    origin = (
        {"column": source} if isinstance(source, str) else {"call": source.label, "columns": source.columns}
    )
    return origin | {"width": variable.width, "levels": variable.levels, "state": variable.state}


def _read_variable(saved: Json) -> Variable:
    source = saved["column"] if "column" in saved else parse_expression(saved["call"], saved["columns"])
    check_plain(source)
    levels = None if saved["levels"] is None else tuple(saved["levels"])
    return Variable(source, saved["width"], levels, saved["state"])


def _write_step(step: Step) -> Json:
    scores = dict(zip(step.scores, _finite(step.scores.values())))
    return vars(step) | {"scores": scores, "reasons": list(step.reasons.items())}


def _read_step(saved: Json) -> Step:
    typed: Json = {
        "terms": tuple(map(tuple, saved["terms"])),
        "coefs": np.array(saved["coefs"], dtype=float),
        "scores": dict(zip(saved["scores"], _infinite(saved["scores"].values()))),
        "reasons": {tuple(term): reason for term, reason in saved["reasons"]},
        "separated": tuple(map(tuple, saved["separated"])),
    }
    return Step(**(saved | typed))


def _write_baseline(path: Path, step: int) -> Json | None:
    """The baseline hazard at every step, or at the chosen step alone if that would be bulky."""
    if path.training is None:
        known = dict(path.baselines)
    else:
        is_small = len(path.baseline(step)[0]) * len(path) <= MAX_BASELINE_CELLS
        known = {i: path.baseline(i) for i in (range(len(path)) if is_small else [step])}
    return {
        "times": next(iter(known.values()))[0],
        "log_hazards": [[i, each[1]] for i, each in known.items()],
    }


def find_functions(sources: list[Source], functions: Functions) -> Functions:
    """What some calls need beyond the listed transforms, from the functions that the caller handed in."""
    found: dict[str, Any] = {}
    for source in sources:
        if isinstance(source, Expression):
            # By whole name only: an attribute of what was handed in could be anything.
            if lacking := [
                name for name in source.called if name not in TRANSFORMS and name not in functions
            ]:
                raise HierselError(
                    f"The model calls {lacking[0]}(), which is not one of hiersel's own transforms. If you "
                    f"trust it, hand it in: hiersel.load(path, functions={{{lacking[0]!r}: ...}})."
                )
            found |= source.find_functions(functions)
    return found


def _read_path(model: Json, functions: Functions) -> Path:
    variables = {j: _read_variable(saved) for j, saved in model["variables"]}
    offsets = tuple(map(_read_variable, model["offsets"]))
    coding = Coding(
        variables,
        {
            tuple(term): Basis(
                np.array(centre, dtype=float), np.reshape(whitening, (len(whitening), len(centre)))
            )
            for term, centre, whitening in model["bases"]
        },
        offsets,
        find_functions([variable.source for variable in (*variables.values(), *offsets)], functions),
        {j: np.array(values) for j, values in model["quantiles"]},
        {tuple(term): np.array(values) for term, values in model["centres"]},
    )
    groups, runs = np.array(model["classes"], dtype=np.intp).reshape(-1, 2).T
    graph = TermGraph(
        np.repeat(groups, runs), frozenset(tuple(map(tuple, each)) for each in model["patterns"])
    )
    about = About(**(model["about"] | {"forced": tuple(map(tuple, model["about"]["forced"]))}))
    path = Path(list(map(_read_step, model["steps"])), coding, graph, about)
    if saved := model["validation"]:
        loss, se = np.array([_infinite(saved["loss"]), _infinite(saved["se"])])
        path = replace(path, validation=Validation(loss, se, saved["folds"]))
    if saved := model["baseline"]:
        times = np.array(saved["times"])
        path = replace(path, baselines={i: (times, np.array(each)) for i, each in saved["log_hazards"]})
    return path

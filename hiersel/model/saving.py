"""The saved file: one versioned JSON document (docs/saving.md). Nothing in it is run as code."""

import hashlib
import json
import os
import pathlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from hiersel.errors import HierselError
from hiersel.formula.expressions import Functions
from hiersel.model import schema
from hiersel.model.migrations import MIGRATIONS
from hiersel.model.path import Path

FORMAT, VERSION = "hiersel", len(MIGRATIONS) + 1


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
    return wrap(schema.write_path(path, step, criterion))


def wrap(model: schema.Json) -> str:
    body = _text(model)
    return f'{{"format":"{FORMAT}","version":{VERSION},"sha256":"{_digest(body)}","model":{body}}}\n'


def loads(text: str | bytes, functions: Functions | None = None) -> tuple[Path, int, str]:
    """The path, step and criterion in the text of a selected model's file."""
    with opened(text, functions) as (model, path):
        if "shrink" in model:
            raise HierselError("This file holds a shrunken model. Open it with hiersel.load.")
        return path, model["step"], model["criterion"]


@contextmanager
def opened(text: str | bytes, functions: Functions | None) -> Iterator[tuple[schema.Json, Path]]:
    """A file's model in the present format, and its path. A fault in reading more of it is the file's."""
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise HierselError("This is not a saved hiersel model. Give a file that fit.save() wrote.")
        if document["version"] > VERSION:
            raise HierselError(
                f"The model was saved in format {document['version']}, which is newer than this hiersel's "
                f"{VERSION}. Upgrade hiersel."
            )
        model, is_intact = document["model"], _digest(_text(document["model"])) == document["sha256"]
        for version in range(document["version"], VERSION):
            model = MIGRATIONS[version](model)
        path = schema.read_path(model, functions or {})
        schema.require(is_intact, "its checksum does not match")
        schema.require(model["step"] in range(len(path)), "its step is not on the path")
        path.values(model["criterion"])
        yield model, path
    except HierselError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HierselError(
            f"The file is damaged, or is not a saved model ({error}). Save the fit again."
        ) from error


def _text(model: schema.Json) -> str:
    return json.dumps(model, separators=(",", ":"), allow_nan=False, default=lambda array: array.tolist())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

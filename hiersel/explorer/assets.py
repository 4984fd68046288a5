"""The front end's source. Its scripts share one scope, so joining them is the whole build."""

from importlib.resources import files

_STATIC = files("hiersel.explorer") / "static"
_SCRIPTS: tuple[str, ...] = ("elements", "text", "axes", "model", "paths", "graph", "table")
_SCRIPTS += ("plot", "effect", "findings", "steps", "explorer")

SCRIPT = "\n".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
STYLE = (_STATIC / "explorer.css").read_text(encoding="utf-8")

"""The explorer as a Jupyter widget, whose step is shared with the kernel."""

import uuid
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython
from IPython.display import DisplayHandle, display

from hiersel.errors import HierselError
from hiersel.explorer.assets import SCRIPT, STYLE
from hiersel.explorer.contents import contents
from hiersel.explorer.findings import Findings
from hiersel.explorer.results import findings_of
from hiersel.explorer.snapshot import snapshot
from hiersel.model.fit import BaseFit


def _once(ipython: Any, event: str, action: Callable[[], None]) -> None:
    def callback(*_: object) -> None:
        ipython.events.unregister(event, callback)
        action()

    ipython.events.register(event, callback)


class _Step(traitlets.Int):
    """Takes whatever `Fit.at` takes, and refuses the rest in its words."""

    def validate(self, explorer: Any, value: Any) -> int:
        return explorer._opened.at(value).step


class Overview(anywidget.AnyWidget):
    """The findings of a result that has no path, such as that of `infer` or `shrink`."""

    _esm = SCRIPT
    _css = STYLE
    _payload = traitlets.Dict().tag(sync=True)
    _snapshot = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        result: Any,
        findings: Findings | None = None,
        stability: Any = None,
        theme: str = "auto",
        **traits: Any,
    ) -> None:
        self._opened, self._findings, self._is_muted = result, findings or findings_of(result), False
        self._handle: DisplayHandle | None = None
        super().__init__(
            _payload=contents(result, self._findings, stability, theme),
            _snapshot=uuid.uuid4().hex,
            layout={"width": "100%", "min_width": "0"},  # its panels take their width from it
            **traits,
        )

    def __repr__(self) -> str:
        return f"<Findings of {self._payload['title']}>"

    def _still(self) -> dict[str, Any]:
        return snapshot(self._snapshot, repr(self), self._findings, self._opened._repr_html_())

    def _repr_mimebundle_(self, **options: Any) -> Any:
        live, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return live | self._still(), metadata

    def _ipython_display_(self) -> None:
        """Two outputs, since JupyterLab never falls back from a widget to another format."""
        if self._is_muted:
            return
        live, metadata = super()._repr_mimebundle_() or ({}, {})
        display(live | {"text/plain": ""}, metadata=metadata, raw=True)
        self._handle = display(self._still(), raw=True, display_id=self._snapshot)


class Explorer(Overview):
    """The findings of a fit, and its path with a slider over the steps. `Fit.explore` makes one.

    The browser holds the whole path, so moving the slider never waits for the kernel. The notebook also
    keeps a picture and a table of the step shown, which appear wherever the widget cannot run.

    Parameters
    ----------
    fit : Fit
        The explorer opens at its step.
    stability : optional
        The result of `hiersel.stability`, whose frequencies are then shown on the graph and in the table.
    inference : optional
        The result of `hiersel.infer`. A finding that its model has too is drawn from that, with bands.
    evidence : bool
        Whether to run `Fit.evidence` for the verdicts. On a large problem that can take as long as the fit.
    theme : {"auto", "light", "dark"}
        "auto" follows the notebook.

    Attributes
    ----------
    step : int
        The step shown. It follows the slider, the slider follows it, and it can be observed or linked.
    fit : Fit
        The model at that step. Assign another model of the same path to go to its step.

    Examples
    --------
    >>> import hiersel
    >>> explorer = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data).explore()
    >>> explorer.step = 2
    >>> len(explorer.fit.terms)
    2
    """

    step = _Step().tag(sync=True)

    def __init__(
        self,
        fit: BaseFit,
        *,
        stability: Any = None,
        inference: Any = None,
        evidence: bool = True,
        theme: str = "auto",
    ) -> None:
        self._pictured = fit.step
        super().__init__(fit, findings_of(fit, evidence, inference), stability, theme, step=fit.step)

    @property
    def fit(self) -> BaseFit:
        return self._opened if self.step == self._opened.step else self._opened.at(self.step)

    @fit.setter
    def fit(self, fit: BaseFit) -> None:
        if not isinstance(fit, BaseFit) or fit.path.steps is not self._opened.path.steps:
            raise HierselError("That is not a model of this explorer's path. Call its own explore() instead.")
        self.step = fit.step

    def __repr__(self) -> str:
        return f"<Explorer at step {self.step}: {self.fit.formula}>"

    def _still(self) -> dict[str, Any]:
        fit, self._pictured = self.fit, self.step
        findings = self._findings if fit is self._opened else findings_of(fit, False)
        return snapshot(self._snapshot, repr(self), findings, fit.summary()._repr_html_())

    def show_once(self, ipython: Any) -> None:
        """Show it now, and not again in this cell."""
        display(self)
        self._is_muted = True
        _once(ipython, "post_run_cell", lambda: setattr(self, "_is_muted", False))

    @traitlets.observe("step")
    def _follow(self, _: object) -> None:
        """The picture follows when the cell or the browser's message is done, so a loop draws it once."""

        def redraw() -> None:
            if self._handle and self._pictured != self.step:
                self._handle.update(self._still(), raw=True)

        if self._handle and (ipython := get_ipython()):
            _once(ipython, "post_execute", redraw)

"""The explorer as a Jupyter widget, whose step is shared with the kernel."""

from typing import Any

import anywidget
import traitlets

from hiersel.errors import HierselError
from hiersel.explorer.assets import SCRIPT, STYLE
from hiersel.explorer.payload import payload
from hiersel.model.fit import BaseFit


class _Step(traitlets.Int):
    """Takes whatever `Fit.at` takes, and refuses the rest in its words."""

    def validate(self, explorer: Any, value: Any) -> int:
        return explorer._opened.at(value).step


class Explorer(anywidget.AnyWidget):
    """The path of a fit, with a slider over its steps. `Fit.explore` makes one.

    The browser holds the whole path, so moving the slider never waits for the kernel.

    Parameters
    ----------
    fit : Fit
        The explorer opens at its step.
    stability : optional
        The result of `hiersel.stability`, whose frequencies are then shown on the graph and in the table.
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

    _esm = SCRIPT
    _css = STYLE
    _payload = traitlets.Dict().tag(sync=True)
    step = _Step().tag(sync=True)

    def __init__(self, fit: BaseFit, *, stability: Any = None, theme: str = "auto") -> None:
        self._opened = fit
        super().__init__(_payload=payload(fit, stability=stability, theme=theme), step=fit.step)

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

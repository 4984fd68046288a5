"""A selected model as statsmodels' own object.

It is fitted from a formula over the data's own columns, so that it predicts from raw rows. Whatever patsy
would compute differently, such as a basis or a centred product, is a function that replays hiersel's.
"""

import keyword
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.data.table import Table
from hiersel.data.variables import code_levels
from hiersel.errors import HierselError, warn
from hiersel.formula.syntax import columns_of
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model
from hiersel.terms.marginality import Curve, Term, variables_in, with_ancestors

try:
    import patsy
    import statsmodels.api as sm
    from statsmodels.miscmodels.ordinal_model import OrderedModel
except ImportError as error:
    raise HierselError(
        "to_statsmodels() needs statsmodels. Install it with: pip install 'hiersel[statsmodels]'"
    ) from error


def _quoted(name: str) -> str:
    is_bare = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_bare and name != "Intercept" else f"Q({name!r})"


class _Formula:
    """The right side of a formula, with the `frame` and the `functions` that it reads.

    `names` has hiersel's names for the columns of each of its terms.
    """

    def __init__(self, model: Model, table: Table) -> None:
        self.coding, self.table = model.coding, table
        self.functions: dict[str, Callable[..., Floats]] = {}
        self.frame: dict[str, Any] = {}
        factors = {j: self._variable(j) for j in variables_in(model.terms)}
        power = self._named("power", np.power)
        self.names: dict[str, list[str]] = {}
        for term in model.terms:
            names = self.coding.column_names(term)
            if isinstance(term, Curve):
                code = self._call("s", term, lambda raw, term=term: self.coding.raw_columns(term, raw))
            elif with_ancestors([term]) <= set(model.terms) and term not in self.coding.pooled:
                powers = Counter(term).items()
                code = ":".join(factors[j] if k == 1 else f"{power}({factors[j]}, {k})" for j, k in powers)
            else:
                code = self._call("centred", term, lambda raw, term=term: self._centred(term, raw))
                names = [
                    f"centred({self.coding.label(term)})[{k + 1}]" for k in range(len(model.by_term[term]))
                ]
            self.names[code] = names

    def _centred(self, term: Term, raw: dict[int, Floats]) -> Floats:
        return self.coding.columns(term, {j: self.coding.bases[j,].apply(raw[j]) for j in term})

    def _variable(self, j: int) -> str:
        own = self.coding.variables[j]
        if not isinstance(own.source, str) or own.timing or (own.levels is None and own.width > 1):
            return self._call("basis", [j], lambda raw: raw[j])
        values = self.table.column(own.source)
        assert isinstance(values, pd.Series)
        if own.levels is not None:
            codes, levels = code_levels(values)
            self.frame[own.source] = pd.Categorical.from_codes(codes, pd.Index(levels))
        elif values.dtype == bool:  # patsy would take it for a factor, and code its products otherwise
            return self._call("basis", [j], lambda raw: raw[j])
        else:
            self.frame[own.source] = values.to_numpy()
        return _quoted(own.source)

    def _call(self, kind: str, variables: Iterable[int], columns: Callable[..., Floats]) -> str:
        variables = set(variables)
        reads = sorted({name for j in variables for name in columns_of(self.coding.variables[j].source)})
        for name in reads:
            if not isinstance(values := self.table.column(name), pd.Series):
                raise HierselError(f"statsmodels takes no block such as {name}. Give its columns one by one.")
            self.frame.setdefault(name, values.array)

        def function(*arguments: Any) -> Floats:
            return columns(self.coding.raw(variables, Table.of(dict(zip(reads, arguments))))).T

        return (
            f"{self._named(f'{kind}{len(self.functions) + 1}', function)}({', '.join(map(_quoted, reads))})"
        )

    def _named(self, name: str, function: Callable[..., Floats]) -> str:
        """A column of the same name would hide the function."""
        while name in self.table.position:
            name += "_"
        self.functions[name] = function
        return name


def to_statsmodels(fit: BaseFit) -> Any:
    sample = fit.path.rows("to_statsmodels()").sample
    sample = sample if sample.response.counts is None else sample.repeated()
    if not fit.record.refitted or fit.record.separated:
        why = "penalised for separation" if fit.record.refitted else "shrunk by the penalty"
        warn(
            "statsmodels fits these terms by plain maximum likelihood, so its coefficients are not this "
            f"fit's, which are {why}."
        )
    kind, y, options, fitting = _counterpart(fit, sample)
    right, response = _Formula(fit.model, sample.table), fit.path.metadata.response
    if "Q" in right.frame:  # it hides patsy's way to quote a name
        response = "response"
        if odd := [name for name in right.frame if _quoted(name) != name]:
            raise HierselError(f"statsmodels cannot read {odd[0]!r} beside a column named Q. Rename one.")
    while response in right.frame:
        response += "_"
    model = kind.from_formula(
        f"{_quoted(response)} ~ {' + '.join(right.names) or 1}",
        pd.DataFrame(right.frame | {response: y}, sample.table.index),
        eval_env=right.functions,
        **options,
    )
    names: dict[str, str] = {}

    for term, own in right.names.items():  # patsy respells a term, so it is found by its factors
        place = model.data.model_spec.slice(patsy.ModelDesc.from_formula(term).rhs_termlist[-1])
        names |= dict(zip(model.data.model_spec.column_names[place], own))
    model.exog_names[:] = [names.get(name, name) for name in model.exog_names]
    if kind is OrderedModel:  # its derivatives are numerical, so it is slow and rough from afar
        standard = fit.path.coding.standard(variables_in(fit.record.terms), sample.table)
        link = fit.model.link(standard, len(sample))
        constant, *coefs = np.linalg.lstsq(np.column_stack([np.ones(len(link)), model.exog]), link, None)[0]
        thresholds = model.transform_reverse_threshold_params(
            np.append(fit.model.ancillary - constant, np.inf)
        )
        fitting["start_params"] = np.append(coefs, thresholds)
    return model.fit(**fitting)


def _counterpart(fit: BaseFit, sample: Sample) -> tuple[Any, Any, dict[str, Any], dict[str, Any]]:
    """statsmodels' class, the response, and the options of the model and of its fitting."""
    response, name = sample.response, fit.family
    y, weights = response.y, response.prior_weights
    options: dict[str, Any] = {"offset": response.offset} if sample.offsets else {}
    fitting: dict[str, Any] = {}
    if response.groups is not None:
        fitting = {"cov_type": "cluster", "cov_kwds": {"groups": sample.units}}
    if name in ("cox", "ordinal", "multinomial") and np.ptp(weights):
        raise HierselError(f"statsmodels has no weighted {name} model. Fit it in R, from fit.formula.")
    if name in ("cox", "ordinal") and not fit.terms:
        raise HierselError(f"statsmodels has no {name} model without terms. Take another step.")
    if name == "cox":
        # statsmodels has a row at risk at the very time of its entry, where R and hiersel have not.
        entry = None if response.entry is None else np.nextafter(response.entry, np.inf)
        options |= {"status": y, "ties": response.ties, "strata": response.strata, "entry": entry}
        return sm.PHReg, response.time, options, {"groups": sample.units} if fitting else {}
    if name == "ordinal":
        classes = pd.Categorical.from_codes(y.astype(int), pd.Index(response.classes or ()), ordered=True)
        return (
            OrderedModel,
            classes,
            options | {"distr": "logit"},
            fitting | {"method": "bfgs", "disp": False},
        )
    if name == "multinomial":
        return sm.MNLogit, y.astype(int), {}, fitting | {"disp": False}
    is_weighted = np.any(weights != 1)
    if name == "gaussian" and not options:
        return (sm.WLS, y, {"weights": weights}, fitting) if is_weighted else (sm.OLS, y, {}, fitting)
    families: dict[str, Callable[[], Any]] = {
        "gaussian": sm.families.Gaussian,
        "binomial": sm.families.Binomial,
        "poisson": sm.families.Poisson,
        "gamma": lambda: sm.families.Gamma(sm.families.links.Log()),
        "tweedie": lambda: sm.families.Tweedie(var_power=response.power),
        "negbin": lambda: sm.families.NegativeBinomial(alpha=1 / fit.model.ancillary[0]),
    }
    if name not in families:
        raise HierselError(f"statsmodels has no counterpart of family={name!r}. Use fit.design() instead.")
    options |= {"family": families[name]()} | ({"var_weights": weights} if is_weighted else {})
    return sm.GLM, y, options, fitting | {"tol": 1e-12}

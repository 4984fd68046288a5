"""The three searches and `shrink` as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from hiersel import selection
from hiersel.arrays import Floats
from hiersel.data.frames import as_frame
from hiersel.data.table import Table
from hiersel.errors import HierselError, check_choice
from hiersel.families import FAMILIES
from hiersel.families.base import MIN_ROWS
from hiersel.formula.syntax import columns_of
from hiersel.prediction import shrunken
from hiersel.prediction.model import spreads_of
from hiersel.prediction.predictor import Predictor
from hiersel.terms.marginality import variables_in

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise HierselError("This needs scikit-learn. Install it with: pip install 'hiersel[sklearn]'") from error

__all__ = ["HierselClassifier", "HierselRegressor"]

_CLASSIFYING = ("binomial", "multinomial", "ordinal")
_SELECTING = {"hierarchy": "strong", "criterion": None, "max_terms": None}
"""The parameters that only a search has, with their defaults."""


class _Estimator(BaseEstimator):
    def __init__(
        self,
        terms: str = ".^2",
        *,
        method: str = "forward",
        hierarchy: str = "strong",
        squares: bool = True,
        force: str | Sequence[str] | None = None,
        criterion: str | None = None,
        max_terms: int | None = None,
        options: Mapping[str, Any] | None = None,
        unseen: str = "error",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.terms = terms
        self.method = method
        self.hierarchy = hierarchy
        self.squares = squares
        self.force = force
        self.criterion = criterion
        self.max_terms = max_terms
        self.options = options
        self.unseen = unseen
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """X with the names of training. A frame keeps its factors; the columns of an array are x0, x1, ..."""
        if hasattr(X, "get_columns"):
            X = as_frame(X)[0]
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            checks = {"ensure_min_samples": MIN_ROWS if reset else 1, "ensure_all_finite": "allow-nan"}
            X = pd.DataFrame(validate_data(self, X, reset=reset, **checks), copy=False)
        return X.set_axis(self._names(), axis=1)

    def _fit(self, frame: pd.DataFrame, y: Any, family: str, sample_weight: Any, groups: Any) -> Self:
        check_consistent_length(frame, y)
        check_choice("method", self.method, (*selection.CALLS, "shrink"))
        check_choice("unseen", self.unseen, ("error", "average"))
        check_choice("family", chosen := (self.options or {}).get("family", family), FAMILIES)
        if (chosen in _CLASSIFYING) != is_classifier(self) or chosen == "cox":
            raise HierselError(
                f"{type(self).__name__} cannot fit family={chosen!r}. Use HierselClassifier for classes, "
                "HierselRegressor for a number or a count, and hiersel's own calls for survival."
            )
        if not isinstance(self.terms, str) or self.terms.lstrip().startswith(("~", "y ~")):
            raise HierselError(f"terms={self.terms!r} must be the right side of a formula, such as '.^2'.")
        response = "y"
        while response in frame:
            response += "_"
        seed = self.random_state
        own = {name: getattr(self, name) for name in ("squares", "force", "n_jobs")}
        own |= {
            name: getattr(self, name) for name, usual in _SELECTING.items() if getattr(self, name) != usual
        }
        own["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        own |= {"family": family, "progress": False}
        for name, values in (("weights", self._weights(sample_weight, y)), ("groups", groups)):
            if values is not None and name in (self.options or {}):
                raise HierselError(f"The {name} are given twice. Leave them out of fit(), or of the options.")
            own[name] = None if values is None else np.asarray(values)
        data = pd.concat([frame.reset_index(drop=True), pd.Series(y, name=response)], axis=1)
        formula, own = f"{response} ~ {self.terms}", own | dict(self.options or {})
        self.result_: Predictor = (
            shrunken.run(shrunken.request(formula, data, **own))
            if self.method == "shrink"
            else selection.run(selection.request(self.method, formula, data, **own))
        )
        self.terms_ = self.result_.terms
        return self

    def _by_class(self, rows: Floats) -> Floats:
        """From a row for each linear predictor to scikit-learn's layout."""
        return rows[0]

    @property
    def coef_(self) -> Floats:
        check_is_fitted(self)
        params, model = np.atleast_2d(self.result_.params.to_numpy().T), self.result_.model
        slopes, first = (
            dict.fromkeys(self._names(), 0 * params[:, 0]),
            params.shape[1] - sum(map(len, model.places.values())),
        )
        for j in variables_in(model.terms):
            variable = model.coding.variables[j]
            if not (isinstance(variable.source, str) and variable.is_number):
                raise AttributeError(
                    f"coef_ has one slope for each column of X, and {variable.label} has none. "
                    "Use result_.params."
                )
            slopes[variable.source] = params[:, first + model.places[j,][0]]
        return self._by_class(np.transpose(list(slopes.values())))

    @property
    def intercept_(self) -> Any:
        check_is_fitted(self)
        if "Intercept" not in (params := self.result_.params).index:
            raise AttributeError("An ordinal model has thresholds, and no intercept_. Use result_.ancillary.")
        return self._by_class(np.atleast_1d(params.to_numpy()[0]))

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        model, shares = self.result_.model, dict.fromkeys(self._names(), 0.0)
        for term, spread in spreads_of(model).items():
            names = {name for j in term for name in columns_of(model.coding.variables[j].source)}
            for name in names:
                shares[name] += spread**2 / len(names)
        return np.array(list(shares.values())) / (sum(shares.values()) or 1)

    def _predict(self, X: Any, type: str) -> Floats:
        """scikit-learn expects every row to be scored, so a selected model takes a gap at the average."""
        check_is_fitted(self)
        frame, model = self._frame(X, reset=False), self.result_.model
        values = self.result_.predict(frame, type, unseen=self.unseen).to_numpy(copy=True)
        if len(rows := np.flatnonzero(np.isnan(values.reshape(len(frame), -1)[:, 0]))):
            table = Table.of(frame).take(rows)
            standard = model.coding.standard(variables_in(model.terms), table, lenient=True)
            link = model.estimable_link(standard, len(rows)) + model.coding.offset(table)
            values[rows] = link if type == "link" else model.mean(link).T
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _weights(self, sample_weight: Any, y: Any) -> Floats | None:
        if sample_weight is None:
            return None
        weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
        if weights.shape != y.shape or not weights.any():
            raise HierselError("sample_weight needs one weight for each row, and not all may be zero.")
        return weights

    def _target(self, y: Any, dtype: Any) -> Any:
        if y is None:
            raise HierselError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


class HierselRegressor(RegressorMixin, _Estimator):
    """Hierarchical selection of main effects and interactions, for a numeric response.

    Parameters
    ----------
    terms
        The right side of a formula. The columns of an array are named x0, x1, and so on.
    method
        "forward", "lasso" or "convex", which select; or "shrink", which predicts best.
    hierarchy, squares, force, criterion, max_terms, n_jobs
        As for `hiersel.forward`. By default the criterion is the method's own.
    options
        Any other options of the method, such as ``{"penalty": "mcp"}`` or ``{"family": "poisson"}``.
    unseen
        A level that training never saw is an "error" at prediction, or is taken at the "average".
    random_state
        Fixes the folds of a cross-validated criterion.

    Attributes
    ----------
    result_ : Fit or Shrunken
        The model, with its `summary()` and its `predict(interval=)`.
    terms_ : list of str
        Its terms.
    coef_, intercept_
        Each column's main effect where its partners are zero, and the intercept. A model with a factor or a
        call has no `coef_`, and a shrunken one has neither.
    feature_importances_
        Each column's share of the variances of the terms. A product's is split evenly among its columns.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 500, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> HierselRegressor().fit(data.drop(columns="y"), data["y"]).terms_
    ['x1', 'x2', 'x1:x2']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select and fit a model.

        Parameters
        ----------
        X
            An array, or a frame whose text and categorical columns are factors. It may have gaps.
        y
            The response.
        sample_weight
            Relative weights, as `weights` in `hiersel.forward`.
        groups
            A label for each row, if the rows come in groups.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2})
        >>> model = HierselRegressor().fit(data.drop(columns="y"), data["y"])
        >>> model.terms_
        ['x1']
        """
        frame, y = self._frame(X, reset=True), self._target(y, float)
        return self._fit(frame, y, "gaussian", sample_weight, groups)

    def predict(self, X: Any) -> Floats:
        """The model's mean for each row.

        Parameters
        ----------
        X
            Rows with the columns of training.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2})
        >>> model = HierselRegressor().fit(data.drop(columns="y"), data["y"])
        >>> model.predict(data.drop(columns="y")).shape
        (200,)
        """
        return self._predict(X, "response")


class HierselClassifier(ClassifierMixin, _Estimator):
    """Hierarchical selection in a logistic model, which is multinomial for over two classes.

    The parameters and attributes are those of `HierselRegressor`. Of two classes the event is
    ``classes_[1]``. ``options={"family": "ordinal"}`` takes the classes in the order of ``classes_``.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(400, 20, {"x1": 2, "x2": 2, "x1:x2": 2}, family="binomial")
    >>> HierselClassifier().fit(data.drop(columns="y"), data["y"]).terms_
    ['x1', 'x2', 'x1:x2']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select and fit a model.

        Parameters
        ----------
        X
            An array, or a frame whose text and categorical columns are factors. It may have gaps.
        y
            The response.
        sample_weight
            Relative weights, as `weights` in `hiersel.forward`.
        groups
            A label for each row, if the rows come in groups.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2}, family="binomial")
        >>> model = HierselClassifier().fit(data.drop(columns="y"), data["y"])
        >>> model.terms_
        ['x1']
        """
        frame, y = self._frame(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if np.count_nonzero(np.bincount(codes, self._weights(sample_weight, y))) == 1:
            raise HierselError("y has only one class, so there is nothing to tell apart. Check it.")
        is_ordinal = (self.options or {}).get("family") == "ordinal"
        if len(self.classes_) > 2 and self.method == "convex" and not is_ordinal:
            raise HierselError(
                f"Only binary classification is supported by method='convex', and y has "
                f"{len(self.classes_):,} classes. Use another method."
            )
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        return self._fit(frame, codes, family, sample_weight, groups)

    @property
    def _codes(self) -> list[int]:
        """The places in `classes_` of those that the model has."""
        return [int(code) for code in self.result_.path.metadata.classes or ()]

    def _by_class(self, rows: Floats) -> Floats:
        """A multinomial model has a row for each class, and those sum to zero."""
        if self.result_.family != "multinomial" or len(self.classes_) == 2:
            return rows
        every = np.zeros((len(self.classes_), *rows.shape[1:]))
        every[self._codes[1:]] = rows
        return every - every.mean(axis=0)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of ``classes_[1]``; or for more classes, the log chance of each.

        Parameters
        ----------
        X
            Rows with the columns of training.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2}, family="binomial")
        >>> model = HierselClassifier().fit(data.drop(columns="y"), data["y"])
        >>> model.decision_function(data.drop(columns="y")).shape
        (200,)
        """
        check_is_fitted(self)
        if self.result_.family == "binomial":
            return self._predict(X, "link")
        logs = np.log(np.maximum(self.predict_proba(X), 1e-300))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each class, as (rows, classes). One whose rows all had zero weight has none.

        Parameters
        ----------
        X
            Rows with the columns of training.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2}, family="binomial")
        >>> model = HierselClassifier().fit(data.drop(columns="y"), data["y"])
        >>> model.predict_proba(data.drop(columns="y")).shape
        (200, 2)
        """
        check_is_fitted(self)
        if self.result_.family == "binomial":
            return expit(self._predict(X, "link")[:, None] * [-1, 1])
        chances = np.zeros((len(found := self._predict(X, "response")), len(self.classes_)))
        chances[:, self._codes] = found
        return chances

    def predict(self, X: Any) -> Any:
        """The likeliest class.

        Parameters
        ----------
        X
            Rows with the columns of training.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2}, family="binomial")
        >>> model = HierselClassifier().fit(data.drop(columns="y"), data["y"])
        >>> model.predict(data.drop(columns="y")).shape
        (200,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.method != "convex"
        return tags

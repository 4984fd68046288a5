"""The three searches as scikit-learn estimators."""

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
from hiersel.errors import HierselError, listing
from hiersel.families.base import MIN_ROWS
from hiersel.formula.syntax import columns_of
from hiersel.terms.marginality import variables_in

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise HierselError("This needs scikit-learn. Install it with: pip install 'hiersel[sklearn]'") from error

__all__ = ["HierselClassifier", "HierselRegressor"]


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
            least = MIN_ROWS if reset else 1
            X = pd.DataFrame(validate_data(self, X, reset=reset, ensure_min_samples=least), copy=False)
        names = self._names()
        frame = X.set_axis(names, axis=1)
        # scikit-learn expects every row to be fitted and scored, so none may be dropped.
        if missing := Table.of(frame).missing(names):
            raise HierselError(
                f"X has missing values (NaN) in {listing(list(map(repr, missing)))}. "
                "Put an imputer before this step, or drop those rows."
            )
        return frame

    def _search(self, frame: pd.DataFrame, y: Any, family: str, sample_weight: Any) -> Self:
        check_consistent_length(frame, y)
        chosen = (self.options or {}).get("family", family)
        if (chosen == "binomial") != (family == "binomial") or chosen in ("cox", "ordinal", "multinomial"):
            raise HierselError(
                f"{type(self).__name__} cannot fit family={chosen!r}. Use HierselClassifier for two classes, "
                "HierselRegressor for a number or a count, and hiersel.forward for any other response."
            )
        if not isinstance(self.terms, str) or self.terms.lstrip().startswith(("~", "y ~")):
            raise HierselError(f"terms={self.terms!r} must be the right side of a formula, such as '.^2'.")
        response = "y"
        while response in frame:
            response += "_"
        seed = self.random_state
        own = {name: getattr(self, name) for name in ("hierarchy", "squares", "force", "max_terms", "n_jobs")}
        own["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        own |= {"family": family, "progress": False}
        own |= {} if self.criterion is None else {"criterion": self.criterion}
        if sample_weight is not None:
            if "weights" in (self.options or {}):
                raise HierselError("The weights are given twice. Leave out sample_weight or the option.")
            own["weights"] = self._weights(sample_weight, y)
        data = pd.concat([frame.reset_index(drop=True), pd.Series(y, name=response)], axis=1)
        request = selection.request(
            self.method, f"{response} ~ {self.terms}", data, **own | dict(self.options or {})
        )
        self.result_ = selection.run(request)
        self.terms_ = self.result_.terms
        return self

    @property
    def coef_(self) -> Floats:
        check_is_fitted(self)
        model, slopes = self.result_.model, dict.fromkeys(self._names(), 0.0)
        params = model.params().to_numpy()
        for j in variables_in(model.terms):
            variable = model.coding.variables[j]
            if not (isinstance(variable.source, str) and variable.is_number):
                raise AttributeError(
                    f"coef_ has one slope for each column of X, and {variable.label} has none. "
                    "Use result_.params."
                )
            slopes[variable.source] = params[1 + model.places[j,][0]]
        return np.array(list(slopes.values()), ndmin=1 + is_classifier(self))

    @property
    def intercept_(self) -> Any:
        check_is_fitted(self)
        value = float(self.result_.params.iloc[0])
        return np.array([value]) if is_classifier(self) else value

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        model, shares = self.result_.model, dict.fromkeys(self._names(), 0.0)
        for term, coefs in model.by_term.items():
            names = {name for j in term for name in columns_of(model.coding.variables[j].source)}
            for name in names:
                shares[name] += float(coefs @ coefs) / len(names)
        return np.array(list(shares.values())) / (sum(shares.values()) or 1)

    def _predict(self, X: Any, type: str) -> Floats:
        check_is_fitted(self)
        return self.result_.predict(self._frame(X, reset=False), type).to_numpy(copy=True)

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
        "forward", "lasso" or "convex".
    hierarchy, squares, force, criterion, max_terms, n_jobs
        As for `hiersel.forward`. By default the criterion is the method's own.
    options
        Any other options of the method, such as ``{"penalty": "mcp"}`` or ``{"family": "poisson"}``.
    random_state
        Fixes the folds of a cross-validated criterion.

    Attributes
    ----------
    result_ : Fit
        The selected model, with its `params`, `summary()` and path.
    terms_ : list of str
        Its terms.
    coef_, intercept_
        Each column's main effect where its partners are zero, and the intercept. A model with a factor or a
        call has no `coef_`.
    feature_importances_
        Each column's share of the variances of the terms. A product's is split evenly among its columns.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 500, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> HierselRegressor().fit(data.drop(columns="y"), data["y"]).terms_
    ['x1', 'x2', 'x1:x2']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search an array, or a frame whose text and categorical columns are factors."""
        return self._search(self._frame(X, reset=True), self._target(y, float), "gaussian", sample_weight)

    def predict(self, X: Any) -> Floats:
        """The selected model's mean for each row."""
        return self._predict(X, "response")


class HierselClassifier(ClassifierMixin, _Estimator):
    """Hierarchical selection in a logistic model of two classes.

    The parameters and attributes are those of `HierselRegressor`. The event is ``classes_[1]``.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(400, 20, {"x1": 2, "x2": 2, "x1:x2": 2}, family="binomial")
    >>> HierselClassifier().fit(data.drop(columns="y"), data["y"]).terms_
    ['x1', 'x2', 'x1:x2']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search an array, or a frame whose text and categorical columns are factors."""
        frame, y = self._frame(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, is_event = np.unique(y, return_inverse=True)
        counts = np.bincount(is_event, self._weights(sample_weight, y))
        if np.count_nonzero(counts) == 1:
            raise HierselError("y has only one class, so there is nothing to tell apart. Check it.")
        if len(self.classes_) > 2:
            raise HierselError(
                f"Only binary classification is supported. y has {len(self.classes_):,} classes: "
                "wrap this estimator in sklearn.multiclass.OneVsRestClassifier."
            )
        return self._search(frame, is_event, "binomial", sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of ``classes_[1]``."""
        return self._predict(X, "link")

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each class, as (rows, 2)."""
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> Any:
        """The likelier class."""
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

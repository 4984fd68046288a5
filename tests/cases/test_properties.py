"""Random formulas on random frames end in a HierselError or in a sound Fit, and in nothing else.

HIERSEL_EXAMPLES=5000 runs them for longer.
"""

import os

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import event, given, settings
from hypothesis import strategies as st

import hiersel
from hiersel import HierselError
from hiersel.formula.spelling import spell_name

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hiersel.HierselWarning")
EXAMPLES = int(os.environ.get("HIERSEL_EXAMPLES", 60))

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "distant": lambda rng, n: 2000 + rng.normal(size=n),
    "count": lambda rng, n: pd.array(rng.integers(1, 9, n), dtype="Int64"),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
    "flag": lambda rng, n: rng.random(n) < 0.4,
    "constant": lambda rng, n: np.full(n, 0.1),
    "text": lambda rng, n: rng.choice(np.array(["é", 'say "b"', "c:d", None]), n, p=[0.4, 0.3, 0.28, 0.02]),
    "category": lambda rng, n: pd.Categorical(rng.choice([3, 1], n), [3, 2, 1]),
}
CALLS = ["{}", "{}", "{}", "{}", "I({}^2)", "scale({})", "poly({}, 2)", "ns({}, 2)", "log1p(abs({}))"]
names = st.sampled_from(["a", "b.c", "C", "I", "in", "x y", "1", "T", "a:b"]) | st.text(
    min_size=1, max_size=3
)


def random_terms(rng, variables, depth):
    if depth == 0:
        return pick(rng, [".", ".", *variables])
    left, right = (random_terms(rng, variables, each) for each in (depth - 1, rng.integers(depth)))
    return pick(rng, [f"({left} {pick(rng, '**++:-/')} {right})"] * 2 + [f"({left})^{pick(rng, '223')}"])


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


@st.composite
def problems(draw):
    """A solver, a formula, a frame in which the first and last variables have effects, and options."""
    columns = draw(st.lists(names.filter(lambda name: name not in "yw"), min_size=2, max_size=5, unique=True))
    rng = np.random.default_rng([draw(st.integers(0, 2**32)), *map(ord, "".join(columns))])
    n, kinds = pick(rng, [60, 60, 150, 25, 6]), {name: pick(rng, COLUMNS) for name in columns}
    data = pd.DataFrame({name: COLUMNS[kind](rng, n) for name, kind in kinds.items()})
    ranks = data.apply(lambda column: pd.factorize(column, sort=True)[0]).rank(pct=True).to_numpy() * 3 - 1.5
    eta = ranks[:, 0] - ranks[:, -1] + 1.5 * ranks[:, 0] * ranks[:, -1]
    responses = {
        "gaussian": eta + rng.normal(size=n) / 2,
        "binomial": eta + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(1 + eta / 2)),
        "cox": rng.exponential(np.exp(-eta)),
    }
    solver = pick(rng, [hiersel.forward, hiersel.lasso, hiersel.convex])
    options = {
        "family": pick(rng, responses),
        "hierarchy": pick(rng, ["strong", "weak", "strong" if solver is hiersel.convex else "none"]),
        "criterion": pick(rng, ["ebic", "ebic", "aic"]),
        "squares": pick(rng, [True, False]),
        **({"refit": True} if solver is hiersel.convex else {}),
    }
    data["y"] = responses[options["family"]]
    if rng.random() < 0.3:
        data["w"], options["weights"] = rng.integers(0, 4, n), "w"
    labelled = ("text", "category", "flag", "constant")
    variables = [
        pick(rng, ["{}", "factor({})"] if kind in labelled else CALLS).format(spell_name(name))
        for name, kind in kinds.items()
    ]
    response = "Surv(y)" if options["family"] == "cox" else "y"
    return solver, f"{response} ~ {random_terms(rng, variables, pick(rng, [1, 1, 2]))}", data, options


def refitted(fit, data, options):
    """statsmodels' linear predictor on the selected columns."""
    X = fit.design(data).to_numpy()
    X = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    lengths = np.linalg.norm(X, axis=0)
    basis, sizes, _ = np.linalg.svd(X / np.where(lengths > 0, lengths, 1), full_matrices=False)
    family = getattr(sm.families, options["family"].title())()
    model = sm.GLM(data.y.astype(float), basis[:, sizes > 1e-11], family, var_weights=data.get("w"))
    return model.fit().predict(which="linear")


def is_due(refusal, solver, formula, data, options):
    """Whether the problem really has the fault that a refusal names."""
    rows = data.dropna()
    if "products of two" in refusal:
        return solver is hiersel.convex and hiersel.term_graph(formula, data)._graph.order > 2
    if "hierarchy='none'" in refusal:
        return solver is hiersel.convex and options["hierarchy"] == "none"
    if "is constant" in refusal or "no events" in refusal:
        return rows.y.nunique() == 1
    # What else may be refused comes of having very few rows.
    return len(rows) < 40 and any(
        cause in refusal for cause in ("too few rows", "identifier", "usable row", "over half", "Force fewer")
    )


@settings(max_examples=EXAMPLES)
@given(problems())
def test_a_fit_is_hierarchical_invariant_equal_to_a_refit_and_keeps(tmp_path_factory, problem):
    solver, formula, data, options = problem
    try:
        fit = solver(formula, data, **options)
    except HierselError as error:
        refusal = str(error)
    else:
        refusal = ""
    if refusal:
        event(f"refused: {refusal[-40:]}")
        assert is_due(refusal, solver, formula, data, options), refusal
        return
    event(f"fitted, with {'products' if any(':' in term for term in fit.terms) else 'no product'}")
    rows = data.loc[fit.fittedvalues.index]
    eta = fit.predict(rows, type="link")
    assert np.isfinite(fit.params).all()
    assert np.isfinite(eta).all()
    assert hiersel.term_graph("1").is_hierarchical(fit.terms, options["hierarchy"])
    np.testing.assert_allclose(fit.predict(rows), fit.fittedvalues, rtol=1e-6, atol=1e-8)

    path = tmp_path_factory.getbasetemp() / "fit.json"
    fit.save(path)
    loaded = hiersel.load(path)
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_series_equal(loaded.predict(rows, type="link"), eta)

    if len(rows) < 40 or "separat" in str(fit.summary()):  # small tables have ties, and no maximum likelihood
        return
    if options["family"] != "cox" and options["hierarchy"] == "strong":
        np.testing.assert_allclose(eta, refitted(fit, rows, options), atol=1e-3)
    recoded = data[::-1].copy()
    if "log1p" not in formula:
        numbers = recoded.select_dtypes(float).columns.difference(["y"])
        recoded[numbers] = 5 - 2 * recoded[numbers]
    again = solver(formula, recoded, **options).predict(recoded.loc[rows.index], type="link")
    np.testing.assert_allclose(again - again.mean(), eta - eta.mean(), atol=1e-3)


PIECES = [*"yabgk.+-*:/^()(),~012`'{}[]|&!=<\\é ", "...", "%in%", "log(", "I(", "poly(", "factor(", "offset("]


@settings(max_examples=5 * EXAMPLES)
@given(st.sampled_from(["y ~ ", "y ~ a + ", ""]), st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_text_is_a_fit_or_a_refusal(start, text):
    data = hiersel.simulate.quadratic(30, 2, {"x1": 1}).data.set_axis(["a", "b", "y"], axis=1)
    try:
        fit = hiersel.forward(start + text, data.assign(g=[*"uvw"] * 10, k=np.arange(30) % 4))
    except HierselError:
        return
    assert np.isfinite(fit.params).all()

"""The numbers of an effect plot, against predictions, statsmodels and the rows themselves."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import hiersel
from hiersel.model.axes import Axis
from hiersel.model.effects import Effects
from hiersel.model.support import merge


def forced(formula, data, **options):
    return hiersel.forward(formula, data, force=formula.split("~")[1], squares=False, curves=False, **options)


def panel_of(fit, term=None, **options):
    [panel] = Effects.of(fit).panels(term, **options)
    return panel


@pytest.mark.parametrize(
    ("response", "family", "theirs"),
    [
        ("y", "gaussian", sm.families.Gaussian()),
        ("visits", "poisson", sm.families.Poisson()),
        ("event", "binomial", sm.families.Binomial()),
        ("time", "gamma", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_a_bin_is_the_line_plus_its_rows_working_residual(data, response, family, theirs):
    data = data.assign(event=1 * data.event)
    formula = f"{response} ~ age * arm + weight"
    panel, glm = (
        panel_of(forced(formula, data, family=family), "age:arm"),
        smf.glm(formula, data, family=theirs).fit(),
    )
    data = data.assign(residual=glm.resid_working, w=theirs.weights(glm.mu)).sort_values("age")
    for line in panel.lines:
        drawn = panel.x[np.isfinite(line.y)]
        half = (panel.x[1] - panel.x[0]) / 2
        rows = data[(data.arm == line.label) & data.age.between(drawn[0] - half, drawn[-1] + half)]
        assert line.bin_rows.sum() == len(rows)
        for k, (_, own) in enumerate(rows.groupby(np.repeat(range(len(line.bin_x)), line.bin_rows))):
            age = np.average(own.age, weights=own.w)
            at = pd.DataFrame({"age": [age], "arm": line.label, "weight": data.weight.mean()})
            link = glm.predict(at, which="linear").iloc[0] + np.average(own.residual, weights=own.w)
            assert (line.bin_x[k], line.bin_y[k]) == pytest.approx((age, theirs.link.inverse(link)), rel=1e-4)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.floats(1e-6, 100)), min_size=1, max_size=41), st.integers(1, 20)
)
def test_bins_have_five_rows_or_more_and_lose_none(cells, most):
    rows, each = np.array(cells, dtype=float).T
    runs = merge(rows, rows * each, most)
    assert all(rows[run].sum() >= 5 for run in runs)
    assert all(first.stop <= second.start for first, second in itertools.pairwise(runs))
    assert sum(rows[run].sum() for run in runs) == (rows.sum() if rows.sum() >= 5 else 0)


def test_counts_give_the_plot_of_the_repeated_rows(data):
    few = data[:60].assign(k=np.resize([1, 2, 7], 60))
    counted, repeated = (
        forced("y ~ age * arm", few, counts="k"),
        forced("y ~ age * arm", few.loc[few.index.repeat(few.k)]),
    )
    for one, other in zip(panel_of(counted).lines, panel_of(repeated).lines, strict=True):
        for name in ("y", "bin_x", "bin_y", "bin_rows"):
            np.testing.assert_allclose(getattr(one, name), getattr(other, name), atol=1e-8)


def test_a_line_is_drawn_only_where_its_partners_value_occurs(data):
    data = data.assign(twin=data.age + data.weight / 3, old=np.where(data.age > 60, "yes", "no"))
    for by, groups in [
        ("old", [data.old == "no", data.old == "yes"]),
        ("twin", [data.twin.rank(pct=True).between(low, low + 0.2) for low in (0, 0.4, 0.8)]),
    ]:
        panel = panel_of(forced(f"y ~ age * {by}", data), along="age")
        for line, rows in zip(panel.lines, groups, strict=True):
            drawn = panel.x[np.isfinite(line.y)]
            assert drawn[[0, -1]] == pytest.approx(data.age[rows].quantile([0.01, 0.99]).to_numpy(), abs=1.5)


def test_the_rug_is_the_histogram_of_the_rows(data):
    left, right, height = panel_of(forced("y ~ dose", data)).rug
    counts = np.array([data.dose.between(*ends).sum() for ends in zip(left, right)])
    density = (counts / (right - left))[1:-1]
    assert counts.min() >= 4  # the limits of the axis are rounded
    assert height[1:-1] ** 2 == pytest.approx(density / density.max())


@pytest.mark.parametrize("is_loaded", [False, True])
def test_an_axis_suits_its_variable(tmp_path, is_loaded):
    rng, n = np.random.default_rng(0), 1000
    skewed = rng.lognormal(8, 2.5, n)
    columns = {"flag": rng.integers(0, 2, n), "year": rng.integers(2006, 2013, n), "income": skewed}
    data = pd.DataFrame(
        columns | {"claims": rng.permutation(skewed) * (rng.random(n) < 0.6), "y": rng.normal(size=n)}
    )
    fit = forced("y ~ flag + year + income + claims", data)
    if is_loaded:
        fit.save(tmp_path / "fit.json")
        fit = hiersel.load(tmp_path / "fit.json")
    axes = {name: panel_of(fit, name).x_axis for name in fit.terms}
    assert (axes["flag"].names, axes["flag"].discrete) == (["0", "1"], True)
    assert axes["year"].names == [str(year) for year in range(2006, 2013)]
    for name, scale in [("income", "log"), ("claims", "sqrt")]:
        axis = axes[name]
        share = np.ptp(axis.place(data[name].quantile([0.1, 0.9]))) / np.ptp(axis.place(axis.limits))
        assert axis.scale == scale
        assert share > 0.2
        assert fit.plot("effect", term=name).axes[0].get_xlabel() == axis.title != name


@pytest.mark.parametrize("step", ["1s", "10min", "1D", "5D", "400D"])
def test_each_tick_is_a_date_at_its_own_place(step):
    times = pd.date_range("1968-11-20", periods=60, freq=step)
    axis = panel_of(
        forced("y ~ t", pd.DataFrame({"t": times, "y": np.arange(60) + np.resize([0, 1], 60)}))
    ).x_axis
    assert 2 <= len(axis.names) <= 6
    days = (pd.to_datetime(axis.names) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert axis.ticks == pytest.approx(days.to_numpy(), abs=1e-9)


@given(st.sampled_from(["linear", "log", "sqrt", "logit"]), st.floats(1e-9, 0.9), st.floats(1e-4, 0.999))
def test_ticks_are_inside_the_axis_and_named_by_their_values(scale, low, share):
    axis = Axis.over("x", scale, low, high := low + share * (1 - low))
    assert 2 <= len(set(axis.names)) == len(axis.ticks) <= 13
    assert low - 1e-12 <= min(axis.ticks) < max(axis.ticks) <= high + 1e-12
    assert list(map(float, axis.names)) == pytest.approx(axis.ticks, rel=1e-9)


@pytest.mark.parametrize(("response", "family"), [("grade", "ordinal"), ("kind", "multinomial")])
def test_classes_have_their_predicted_probabilities_and_odds(data, response, family):
    fit = forced(f"{response} ~ age * arm", data, family=family)
    plain, bent = (Effects.of(fit).panels(scale=scale) for scale in ("response", "link"))
    is_drawn = np.isfinite(plain[0].lines[1].y)
    expected = fit.predict(pd.DataFrame({"age": plain[0].x[is_drawn], "arm": "low"}))
    assert [panel.title for panel in plain] == [f"{response} = {name}" for name in expected]
    np.testing.assert_allclose([panel.lines[1].y[is_drawn] for panel in plain], expected.T)
    first, *later = expected.to_numpy().T
    odds = np.array([panel.lines[1].y[is_drawn] for panel in bent])
    if family == "multinomial":
        np.testing.assert_allclose(odds, later / first)
    else:
        assert np.ptp(np.log(odds * first / (1 - first))) < 1e-8
    assert len(fit.plot("effect", scale="response").axes) == len(plain)


def test_the_bins_of_classes_show_a_curve_that_the_model_lacks():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 20_000)
    y = (np.array([0 * x, x, x**2 - 1]) + rng.gumbel(size=(3, len(x)))).argmax(axis=0)
    panels = Effects.of(forced("y ~ x", pd.DataFrame({"x": x, "y": y}), family="multinomial")).panels()
    straight, curved = (panel.lines[0] for panel in panels)
    assert np.log(straight.bin_y) == pytest.approx(straight.bin_x, abs=0.3)
    assert np.log(curved.bin_y) == pytest.approx(curved.bin_x**2 - 1, abs=0.3)


def test_the_bands_of_infer_are_those_of_the_held_out_rows(data):
    result = hiersel.infer("y ~ age * dose", data, squares=False, level=0.9)
    panel = panel_of(result, along="age")
    ols = smf.ols("y ~ age * dose", data.loc[result.held_out]).fit(cov_type="HC3", use_t=True)
    for line in panel.lines:
        rows = pd.DataFrame({"age": panel.x, "dose": float(line.label.split()[0])})[
            is_drawn := np.isfinite(line.y)
        ]
        expected = ols.get_prediction(rows)
        assert line.y[is_drawn] == pytest.approx(expected.predicted_mean)
        assert (line.high - line.low)[is_drawn] == pytest.approx(
            np.ptp(expected.conf_int(alpha=0.1), axis=1), rel=0.12
        )
    assert "90% intervals" in panel.note


def test_a_shrunken_model_is_drawn_from_its_predictions_and_leaves_out_filled_gaps(data):
    data = data[["y", "age", "dose"]].assign(age=data.age.where(data.index % 3 > 0))
    fit = hiersel.shrink("y ~ .^2", data)
    panel = panel_of(fit, "age:dose", along="age")
    for line in panel.lines:
        rows = pd.DataFrame({"age": panel.x, "dose": float(line.label.split()[0])})[
            is_drawn := np.isfinite(line.y)
        ]
        assert line.y[is_drawn] == pytest.approx(fit.predict(rows).to_numpy())
    assert 380 < sum(line.bin_rows.sum() for line in panel.lines) <= 400

"""The payload against the fit's own tables, and against listing every candidate."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hiersel
from hiersel.explorer.layout import ring_angles
from hiersel.explorer.payload import payload


def test_it_is_plain_json_and_the_same_after_loading(any_fit, tmp_path):
    any_fit.save(tmp_path / "fit.json")
    data = payload(any_fit)
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    loaded = payload(hiersel.load(tmp_path / "fit.json"))
    for step, own in zip(loaded["steps"], data["steps"], strict=True):
        for name in ("constants", "coefficients"):
            np.testing.assert_allclose(step.pop(name), own.pop(name), atol=1e-9)
    assert loaded == data


def test_sizes_are_the_standardised_coefficients_of_tidy(any_fit):
    data = payload(any_fit)
    step = data["steps"][any_fit.step]
    terms = [data["terms"][i] for i in step["terms"]]
    assert [term["label"] for term in terms] == any_fit.terms
    tidy = any_fit.tidy().set_index("term").standardised
    for term, size in zip(terms, step["sizes"]):
        if term["signed"]:
            assert size == pytest.approx(tidy[term["label"]], rel=1e-3, abs=1e-9)


def test_a_factor_has_the_size_of_its_part_of_the_fit(data):
    fit = hiersel.forward("y ~ arm", data)
    assert payload(fit)["steps"][fit.step]["sizes"] == pytest.approx([fit.fittedvalues.std(ddof=0)], rel=1e-3)


@pytest.mark.parametrize("name", ["factors", "three-way", "cross-validated", "weak"])
def test_opened_candidates_are_those_that_the_step_admits_and_the_last_did_not(fits, name):
    path, data = fits(name).path, payload(fits(name))
    numbers, before = sorted(path.coding.variables), set()
    for step, shown in zip(path.steps, data["steps"]):
        admitted = set(path.graph.admitted(frozenset(step.terms), path.metadata.hierarchy))
        opened, before = admitted - before - set(step.terms), admitted
        inside = {j for term in step.terms for j in term}
        assert shown["opened"] == len(opened)
        drawn = {tuple(numbers[i] for i in term) for term in shown["candidates"]}
        assert drawn == {term for term in opened if inside.issuperset(term)}


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1e-2), (0, 1e-9)])
def test_the_values_to_plot_at_stay_apart_on_any_scale(data, origin, unit):
    fit = hiersel.forward("y ~ age * dose", data.assign(dose=origin + unit * data.dose))
    lines = fit.plot("effect", along="age").axes[0].lines
    shown = (
        np.array([float(line.get_label().split()[0].replace(",", "")) for line in lines]) - origin
    ) / unit
    assert shown == pytest.approx(data.dose.quantile([0.1, 0.5, 0.9]).to_numpy(), abs=0.03)


def test_a_matrix_of_columns_is_drawn_a_column_at_a_time(data):
    fit = hiersel.forward("y ~ block", {"y": data.y, "block": data[["age", "weight"]].to_numpy()})
    [line] = fit.plot("effect").axes[0].lines
    rises = fit.params.iloc[1:].to_numpy() * data[["age", "weight"]].std(ddof=0).to_numpy()
    assert line.get_ydata() == pytest.approx(data.y.mean() + np.append(0, rises))


@given(st.integers(0, 150), st.lists(st.lists(st.integers(0, 149), min_size=1, max_size=3), max_size=40))
def test_every_variable_has_a_place_of_its_own_on_the_ring(count, terms):
    model = [tuple(sorted(term)) for term in terms if max(term) < count]
    angles = sorted(ring_angles(range(count), model).values())
    assert len(angles) == count
    assert np.all(np.diff(angles) >= 2 * math.pi / max(count, 72) - 1e-9)


def test_refusals_name_the_cure(fits, tmp_path):
    fit = fits("three terms")
    with pytest.raises(hiersel.HierselError, match="'light', 'dark'"):
        fit.explore(theme="black")
    with pytest.raises(hiersel.HierselError, match=r"result of hiersel\.stability"):
        fit.explore(stability=True)
    with pytest.raises(hiersel.HierselError, match="Cannot write"):
        fit.to_html(tmp_path / "absent" / "page.html")

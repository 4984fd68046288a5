"""The figures, read back from their artists and compared with the fit's own predictions."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgb

import hiersel
from hiersel.model.printout import Listing, shortened

KINDS = ["path", "criterion", "graph", "effect"]


@pytest.mark.parametrize("name", ["sixty terms", "markup", "long names", "three-way", "cross-validated"])
@pytest.mark.parametrize("kind", KINDS)
def test_nothing_falls_outside_the_figure(fits, name, kind):
    figure = fits(name).plot(kind)
    figure.savefig(io.BytesIO(), format="png", dpi=figure.dpi)
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
    assert page.contains(drawn.x0, drawn.y0)
    assert page.contains(drawn.x1, drawn.y1)


@pytest.mark.parametrize("name", ["nothing offered", "empty"])
def test_an_empty_model_has_every_figure_but_an_effect(fits, name):
    assert all(len(fits(name).plot(kind).axes) == 1 for kind in KINDS[:3])
    with pytest.raises(hiersel.HierselError, match="no terms"):
        fits(name).plot("effect")


def test_the_path_and_the_criterion_are_the_fits_own(fits):
    fit = fits("factors")
    lines = {line.get_label(): line.get_ydata() for line in fit.plot("path").axes[0].lines}
    for step in (fit.step, len(fit.path) - 1):
        tidy = fit.at(step).tidy().set_index("term").standardised
        assert lines["age:dose"][step] == pytest.approx(tidy["age:dose"], rel=1e-3)
    _, curve, chosen = fit.at(1).plot("criterion").axes[0].lines[:3]
    assert curve.get_ydata() == pytest.approx(fit.path.table.ebic.to_numpy())
    assert chosen.get_xdata() == [fit.step]


def test_the_graph_has_an_edge_for_each_product(fits):
    labels = [patch.get_label() for patch in fits("three-way").plot("graph").axes[0].patches]
    assert list(filter(None, labels)) == [term for term in fits("three-way").terms if ":" in term]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ age * dose + I(age^2) + weight", {}),
        ("y ~ bs(age, 4) * dose + weight", {}),
        ("cured ~ age * arm + weight", {"family": "binomial"}),
        ("visits ~ age * smoker + offset(log(years))", {"family": "poisson"}),
        ("Surv(time, event) ~ age * dose + weight", {"family": "cox"}),
    ],
)
def test_effect_curves_are_predictions(data, formula, options):
    force = formula.split("~")[1].split("+ offset")[0]
    fit = hiersel.forward(formula, data, force=force, squares=False, **options)
    ax = fit.plot("effect", along="age").axes[0]
    by = ax.get_legend().get_title().get_text()
    assert len(ax.lines) == min(data[by].nunique(), 3)
    for line in ax.lines:
        value = line.get_label() if by == "arm" else float(line.get_label().split()[0])
        rows = pd.DataFrame(
            {"age": line.get_xdata()[::2], by: value, "weight": data.weight.mean(), "years": 1}
        )
        assert line.get_ydata()[::2] == pytest.approx(fit.predict(rows).to_numpy(), rel=1e-6, abs=1e-6)


def test_two_factors_give_the_cell_means(data):
    ax = hiersel.forward("y ~ arm * site", data, force="arm:site").plot("effect", term="site:arm").axes[0]
    means = data.pivot_table("y", "arm", "site")
    assert [label.get_text() for label in ax.get_xticklabels()] == list(means.columns)
    assert np.array([line.get_ydata() for line in ax.lines]) == pytest.approx(means.to_numpy(), abs=1e-6)


def test_a_three_way_term_has_a_panel_for_each_level(data):
    fit = hiersel.forward("triple ~ age * dose * arm", data, force="age:dose:arm", squares=False)
    axes = fit.plot("effect").axes
    assert [ax.get_title() for ax in axes] == ["arm = high", "arm = low", "arm = placebo"]
    line = axes[1].lines[2]
    rows = pd.DataFrame({"age": line.get_xdata(), "dose": float(line.get_label().split()[0]), "arm": "low"})
    assert line.get_ydata() == pytest.approx(fit.predict(rows).to_numpy(), abs=1e-6)


def test_figures_can_be_panels_of_a_larger_one(fits):
    figure, axes = plt.subplots(2, 2)
    for kind, ax in zip(KINDS, axes.flat):
        assert fits("factors").plot(kind, ax=ax) is figure
        assert ax.has_data()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("paths", {}, "'path', 'criterion'"),
        ("path", {"term": "age"}, "no option 'term'"),
        ("effect", {"term": "age:doze"}, "such as age:dose"),
        ("effect", {"along": "weight"}, "age or dose"),
    ],
)
def test_refusals_name_the_cure(fits, kind, options, message):
    with pytest.raises(hiersel.HierselError, match=message):
        fits("three terms").plot(kind, **options)


@pytest.mark.parametrize("style", ["default", "dark_background"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_line_shows_on_the_styles_background(fits, style, kind):
    with plt.style.context(style):
        ax = fits("factors").plot(kind).axes[0]
    colours = [line.get_color() for line in ax.lines] + [
        each.get_edgecolor() for each in ax.patches if not each.get_fill()
    ]
    assert min(abs(np.mean(to_rgb(colour)) - np.mean(ax.get_facecolor()[:3])) for colour in colours) > 0.45


def test_a_ratio_is_drawn_on_the_log_scale_unless_it_is_switched(fits):
    axes = [fits("cox").plot("effect", **options).axes[0] for options in ({}, {"scale": "response"})]
    assert [(ax.get_yscale(), ax.get_ylabel()) for ax in axes] == [
        ("log", "Relative hazard (log scale)"),
        ("linear", "Relative hazard"),
    ]


def test_every_level_is_named(fits):
    ax = fits("many levels").plot("effect", term="district").axes[0]
    assert len({label.get_text() for label in ax.get_xticklabels()}) == 28


@given(st.sets(st.text("ab", max_size=30)))
def test_no_two_names_are_cut_alike(names):
    assert len(set(shortened(names, 8).values())) == len(names)


def test_tables_and_the_term_graph_suit_a_notebooks_cell(fits):
    path = fits("no hierarchy").path
    long = Listing({"term": [f"${k}$" for k in range(100)]})
    assert all(f"${k}$" in text for k in range(100) for text in (repr(long), long._repr_html_()))
    assert "mathjax_ignore" in path.table._repr_html_()
    names = " + ".join(f"a_rather_long_name_{k}" for k in range(40))
    assert int(re.search(r'width="(\d+)"', hiersel.term_graph(f"y ~ ({names})^2")._repr_svg_())[1]) < 920

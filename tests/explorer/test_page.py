"""The offline page, driven in Chromium."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hiersel

pytestmark = pytest.mark.browser

ESTIMATES = """() => {
  const table = document.querySelector('.hs-rows'), found = [];
  for (let top = table.scrollHeight; top > -220; top -= 220) {
    table.scrollTop = top;
    table.dispatchEvent(new Event('scroll'));
    for (const { children } of table.querySelectorAll('[role=rowgroup] .hs-row'))
      if (children[2].textContent) found.push([children[0].ariaLabel, children[2].textContent]);
  }
  return found;
}"""

LAYOUT_FAULTS = """() => {
  const faults = [], box = (node) => node.getBoundingClientRect();
  const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1
    || a.top < b.top - 1 || a.bottom > b.bottom + 1;
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  for (const panel of document.querySelectorAll('.hs-panel')) {
    const texts = [...panel.querySelectorAll('svg text')].filter((text) => text.textContent);
    for (const text of texts)
      if (outside(box(text), box(text.ownerSVGElement))) faults.push(`cut: ${text.textContent}`);
    texts.forEach((a, i) => texts.slice(0, i).forEach((b) => {
      if (meet(box(a), box(b))) faults.push(`overlap: ${a.textContent}, ${b.textContent}`);
    }));
    for (const node of panel.querySelectorAll('button, select, input, .hs-key'))
      if (box(node).width && outside(box(node), box(panel))) faults.push(`outside: ${node.outerHTML}`);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
  if (/NaN|undefined|Infinity/.test(document.querySelector('.hs-root').innerHTML))
    faults.push('not a number');
  return faults;
}"""


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_context(offline=True).new_page()
    tab.set_default_timeout(15_000)
    return tab


@pytest.fixture
def show(tab, tmp_path):
    """Opens a fit's page, and fails the test on any error in the browser."""
    faults, count = [], itertools.count()

    def record(fault):
        faults.append(str(fault))

    def show(fit, width=1100, scheme="light", **options):
        tab.set_viewport_size({"width": width, "height": 1100})
        tab.emulate_media(color_scheme=scheme)
        tab.goto(fit.to_html(tmp_path / f"{next(count)}.html", **options).as_uri())
        tab.locator(".hs-facts b", has_text="Step").wait_for()
        return tab

    for event in ("pageerror", "console"):
        tab.on(event, record)
    yield show
    for event in ("pageerror", "console"):
        tab.remove_listener(event, record)
    assert faults == []


def slider(page):
    return page.get_by_role("slider", name="Step")


def step_of(page):
    return int(slider(page).input_value())


def assert_shows(page, params):
    shown = {
        name: float(value.replace("−", "-").replace("NA", "nan")) for name, value in page.evaluate(ESTIMATES)
    }
    assert shown == pytest.approx(params.to_dict(), rel=1e-3, abs=1e-6, nan_ok=True)


def test_each_kind_of_fit_shows_its_own_numbers_and_nothing_collides(show, any_fit):
    page, last = show(any_fit), len(any_fit.path.steps) - 1
    for step in dict.fromkeys([any_fit.step, 0, last // 3, last]):
        if last:
            slider(page).fill(str(step))
        assert page.locator(".hs-formula code").text_content() == any_fit.at(step).formula
        assert_shows(page, any_fit.at(step).params)
        assert page.evaluate(LAYOUT_FAULTS) == []


@pytest.mark.parametrize("name", ["sixty terms", "long names", "factors", "three-way"])
@pytest.mark.parametrize("width", [380, 830])
def test_nothing_collides_in_a_narrow_window(show, fits, name, width):
    page = show(fits(name), width)
    assert page.evaluate(LAYOUT_FAULTS) == []
    page.keyboard.press("End")
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_keys_clicks_and_buttons_move_the_step(show, fits):
    fit = fits("factors")
    page, last = show(fit), len(fit.path.steps) - 1
    for key, step in [
        ("ArrowLeft", fit.step - 1),
        ("Home", 0),
        ("ArrowLeft", 0),
        ("ArrowRight", 1),
        ("End", last),
    ]:
        page.keyboard.press(key)
        assert step_of(page) == step
    ring = page.locator(".hs-criterion .hs-chosen").bounding_box()
    page.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    assert step_of(page) == fit.step
    page.locator(".hs-stack").click(position={"x": 2, "y": 2})
    assert step_of(page) == 0
    page.get_by_role("button", name="Play").click()
    page.get_by_text(f"Step 1 of {last}").wait_for()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Chosen step").click()
    assert step_of(page) == fit.step


def outlines(page, selector):
    """The start of each shape that the graph draws in some style."""
    paths = page.locator(f".hs-graph > svg {selector}").evaluate_all(
        "(all) => all.map((p) => p.getAttribute('d'))"
    )
    return [(float(x), float(y)) for x, y in re.findall(r"M(-?[\d.]+)[ ,](-?[\d.]+)", "".join(paths))]


def test_the_graph_has_a_node_for_each_variable_and_they_stay_put(show, fits):
    fit = fits("factors")
    page, places = show(fit), {}
    for step in range(len(fit.path.steps)):
        slider(page).fill(str(step))
        mains = [term for term in fit.at(step).terms if term.isalpha()]
        assert len(outlines(page, "g g .hs-line")) == len(fit.at(step).terms) - len(mains)
        assert page.locator(".hs-name").all_text_contents() == mains
        for variable, place in zip(mains, outlines(page, ".hs-node"), strict=True):
            assert places.setdefault(variable, place) == place
    assert len(set(places.values())) == len(places) >= 5


def test_edges_carry_the_sign_and_a_step_says_why(show):
    effects = {"x1": 3, "x2": 2, "x1:x2": -1.5, "x3:x4": 0.8}
    page = show(hiersel.forward("y ~ .^2", hiersel.simulate.quadratic(400, 6, effects).data))
    middle = """(path) => {
        const point = path.getPointAtLength(path.getTotalLength() / 2);
        const { x, y } = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    for style, term in [("negative", "x1:x2"), ("positive", "x3:x4")]:
        edge = page.locator(f".hs-graph > svg .hs-{style}")
        page.mouse.click(*edge.evaluate(middle))
        assert page.locator(".hs-subject").text_content() == term
    assert sorted(page.locator(".hs-chip").all_text_contents()) == ["Inx3, x4parent", "Inx3:x4look-ahead"]
    slider(page).fill("2")
    assert page.locator(".hs-chip").all_text_contents() == ["Inx2best candidate"]
    assert "opened 2 candidates" in page.locator(".hs-graph .hs-note").text_content()  # x1:x2 and x2²


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("factors", "age:dose"),
        ("factors", "arm:site"),
        ("factors", "weight"),
        ("binomial", "age:dose"),
        ("curve and rare level", "s(age)"),
        ("curve and rare level", "weight:smoker"),
        ("empty cell", "arm:site"),
    ],
)
def test_a_click_on_a_term_draws_the_same_effect_as_the_figure(show, fits, name, term):
    page = show(fits(name))
    page.get_by_role("cell", name=term, exact=True).click()
    assert page.locator(".hs-subject").text_content() == term
    curves = page.locator(".hs-effect > svg .hs-line").evaluate_all(
        "(lines) => lines.map((line) => line.fitted)"
    )
    lines = fits(name).plot("effect", term=term).axes[0].lines
    assert len(curves) == len(lines)
    for curve, line in zip(curves, lines):
        np.testing.assert_allclose(curve, line.get_ydata()[:: 1 if term == "arm:site" else 2], 1e-6, 1e-6)


def test_terms_can_be_picked_on_the_charts_and_by_keyboard(show, fits):
    page = show(fits("three terms"))
    label = page.locator(".hs-label text").get_by_text("dose", exact=True)
    label.hover()
    assert page.get_by_role("tooltip").text_content().startswith("doseStandardised coefficient")
    label.click()
    assert page.locator(".hs-subject").text_content() == "dose"
    page.locator(".hs-name", has_text="age").click()
    assert page.locator(".hs-subject").text_content() == "age"
    page.get_by_role("table").press("ArrowUp")
    assert page.locator(".hs-subject").text_content() == "age:dose"
    page.get_by_role("button", name="Swap axes").press("Enter")
    assert page.get_by_role("img", name="y against dose").count() == 1


@pytest.mark.parametrize(("name", "formula"), [("factors", "y"), ("three-way", "triple")])
def test_moving_an_origin_equals_refitting_on_shifted_data(show, fits, data, name, formula):
    fit = fits(name)
    page = show(fit)
    still = [page.locator(part).inner_html() for part in (".hs-graph", ".hs-paths", ".hs-formula")]
    for variable, origin in [("age", 50), ("dose", 2.5)]:
        page.get_by_label("Variable whose origin moves").select_option(label=variable)
        page.get_by_label("Origin as a number").fill(str(origin))
    shifted = data.assign(age=data.age - 50, dose=data.dose - 2.5)
    terms = " + ".join(fit.terms)
    assert_shows(page, hiersel.forward(f"{formula} ~ {terms}", shifted, force=terms, squares=False).params)
    assert [page.locator(part).inner_html() for part in (".hs-graph", ".hs-paths", ".hs-formula")] == still
    page.get_by_role("button", name="Reset").click()
    assert_shows(page, fit.params)


def test_names_and_levels_stay_text(show, fits, markup):
    page = show(fits("markup"))
    for row in page.locator(".hs-row").all():
        row.click()
    page.locator(".hs-name").first.hover()
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 2]
    formula = page.locator(".hs-formula code").text_content()
    assert all(text in formula for text in markup[:2])
    assert "<img" in page.get_by_role("table").text_content()


def test_the_formula_is_copied(show, fits):
    page = show(fits("factors"))
    page.get_by_role("button", name="Copy formula").click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("ControlOrMeta+v")
    assert page.locator("textarea").input_value() == fits("factors").formula


def test_stability_shows_on_the_graph_and_in_the_table(show, fits):
    table = pd.DataFrame(
        {"frequency": {"age": 1, "dose": 0.9, "age:dose": 0.85, "weight": 0.6, "smoker": 0.1}}
    )
    page = show(fits("three terms"), stability=SimpleNamespace(table=table))
    assert page.locator(".hs-percent").all_text_contents() == ["85%"]
    assert page.locator(".hs-frequency").all_text_contents() == ["", "100%", "90%", "85%"]
    assert page.locator(".hs-graph .hs-note").text_content().endswith("not here: weight (60%).")


@pytest.mark.parametrize(
    ("system", "theme", "dark"),
    [("light", "auto", False), ("dark", "auto", True), ("light", "dark", True), ("dark", "light", False)],
)
def test_the_theme_follows_the_system_unless_given(show, fits, system, theme, dark):
    root = show(fits("three terms"), scheme=system, theme=theme).locator(".hs-root")
    assert (root.evaluate("(root) => getComputedStyle(root).backgroundColor") != "rgb(255, 255, 255)") == dark

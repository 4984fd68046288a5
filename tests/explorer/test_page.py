"""The offline page, in each browser that is installed."""

import itertools
import re
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel.model.effects import Effects
from tests.explorer.browsers import BROWSERS, Chromium, firefox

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
  const faults = [];
  const box = (node) => { // Firefox pads the client rectangle of an SVG text
    if (node.tagName !== 'text') return node.getBoundingClientRect();
    const { x, y, width, height } = node.getBBox(), { e, f } = node.getScreenCTM();
    return new DOMRect(x + e, y + f, width, height);
  };
  const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1
    || a.top < b.top - 1 || a.bottom > b.bottom + 1;
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  for (const panel of document.querySelectorAll('.hs-panel, .hs-card')) {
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


AXE = (files("axe_playwright_python") / "axe.min.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module", params=BROWSERS)
def tab(request, browser, tmp_path_factory):
    if request.param == "chromium":
        yield Chromium(browser)
    else:
        with firefox(tmp_path_factory.mktemp("profile")) as own:
            yield own


@pytest.fixture
def show(tab, tmp_path):
    """Opens a fit's page, and fails the test on any error in the browser."""
    count = itertools.count()
    tab.faults.clear()
    yield lambda fit, width=1100, **options: tab.open(
        fit.to_html(tmp_path / f"{next(count)}.html", **options), width
    )
    assert tab.faults == []


def assert_shows(page, params):
    if params.ndim == 2:
        for title, name in zip(page.each(".hs-classes option"), params, strict=True):
            assert title.endswith(f"= {name}")
            page.fill("Class of the coefficients", title)
            assert_shows(page, params[name])
        return
    shown = {name: float(value.replace("−", "-").replace("NA", "nan")) for name, value in page.run(ESTIMATES)}
    assert shown == pytest.approx(params.to_dict(), rel=1e-3, abs=1e-6, nan_ok=True)


def pick(page, term):
    page.run(
        """(term) => {
            const table = document.querySelector('.hs-rows');
            const row = () => [...table.querySelectorAll('.hs-term')].find((cell) => cell.ariaLabel === term);
            for (let top = 0; !row() && top < table.scrollHeight; top += 220) {
                table.scrollTop = top;
                table.dispatchEvent(new Event('scroll'));
            }
            row().click();
        }""",
        term,
    )
    assert page.text(".hs-subject") == term


def lines(page, where):
    found = page.each(
        f"{where} .hs-charts .hs-line", "(line) => line.fitted.map((y) => (y === y ? y : null))"
    )
    return np.array(found, dtype=float)


def test_each_kind_of_fit_shows_its_own_numbers_and_nothing_collides(show, any_fit):
    page, last = show(any_fit, evidence=False), len(any_fit.path.steps) - 1
    for step in dict.fromkeys([any_fit.step, last, *([0, last // 3] if isinstance(page, Chromium) else [])]):
        page.fill("Step", step)
        assert page.text(".hs-formula code") == any_fit.at(step).formula
        assert_shows(page, any_fit.at(step).params)
        assert page.run(LAYOUT_FAULTS) == []


@pytest.mark.parametrize("name", ["sixty terms", "long names", "many levels", "three-way"])
@pytest.mark.parametrize("width", [380, 830])
def test_nothing_collides_in_a_narrow_window(show, fits, name, width):
    page = show(fits(name), width, evidence=False)
    assert page.run(LAYOUT_FAULTS) == []
    page.press("End")
    assert page.run(LAYOUT_FAULTS) == []


@pytest.mark.parametrize(("name", "width", "theme"), [("cox", 1280, "light"), ("many levels", 390, "dark")])
def test_axe_finds_no_fault(show, fits, name, width, theme):
    stability = SimpleNamespace(table=pd.DataFrame({"frequency": {"age": 1, "age:dose": 0.85}}))
    page = show(fits(name), width, theme=theme, stability=stability)
    page.fill("Origin as a number", 3)
    result = page.run(
        f"""async () => {{ {AXE}
            const {{ passes, violations }} = await axe.run();
            return [passes.length, violations.map(({{ id, nodes }}) => [id, nodes[0].html])];
        }}"""
    )
    assert result[0] > 20
    assert result[1] == []


def test_the_page_opens_on_the_findings(show, fits):
    fit = fits("mimic")
    page, table = show(fit, 1280), fit.evidence()
    assert page.each(".hs-card-head b") == ["c:d", *(term for term in fit.terms if "(" in term)]
    assert page.each(".hs-card", "(card) => card.getBoundingClientRect().bottom")[0] < 600
    rejected = dict(zip(page.each(".hs-verdicts b"), page.each(".hs-verdicts span")))
    assert rejected["a:b"] == table.loc["a:b", "verdict"] == "a curve in a explains it"
    assert page.each(".hs-legend .hs-key")[0].endswith("(10th percentile)")
    drawn = [line.y for line in Effects.of(fit).panels("c:d")[0].lines]
    np.testing.assert_allclose(lines(page, ".hs-group:first-child"), drawn, atol=1e-3)


def test_every_level_can_be_read_and_no_two_rows_read_alike(show, fits):
    fit = fits("many levels")
    page = show(fit, 390)
    pick(page, "district")
    ticks = page.each(".hs-effect svg text[text-anchor=end]")
    assert len(set(ticks)) == len(ticks) == 28
    assert {"Northpark_Villa", "Northridge", "Northridge_Heights"} <= set(ticks)
    names = page.run(ESTIMATES.replace("children[2].textContent]", "children[0].textContent]"))
    assert len({short for _, short in names}) == len({name for name, _ in names}) == len(fit.params)


def test_the_scale_is_that_of_the_product_unless_it_is_switched(show, fits):
    fit = fits("cox")
    page, [panel] = show(fit), Effects.of(fit).panels("age:dose")
    pick(page, "age:dose")
    hazards = np.array([line.y for line in panel.lines])
    assert "Coefficients, for the log hazard" in page.each("[role=heading]")
    assert page.each(".hs-effect .hs-axis-name")[0] == "Relative hazard (log scale)"
    np.testing.assert_allclose(lines(page, ".hs-effect"), np.log(hazards), atol=1e-5)
    ticks = page.each(".hs-effect text[text-anchor=end]", "(t) => [+t.textContent, +t.getAttribute('y')]")
    assert np.corrcoef(np.log(np.array(ticks)[:, 0]), np.array(ticks)[:, 1])[0, 1] < -0.9999
    page.fill("Scale of the plots", "Plain scale")
    assert page.each(".hs-card .hs-axis-name")[0] == "Relative hazard"
    np.testing.assert_allclose(lines(page, ".hs-effect"), hazards, rtol=1e-5)


@pytest.mark.parametrize("name", ["ordinal", "multinomial"])
def test_classes_have_odds_or_a_probability_each(show, fits, name):
    fit = fits(name)
    page, effects = show(fit), Effects.of(fit)
    card = page.each(".hs-card-head b")[0]
    pick(page, card)
    for choice, scale, back in [("Odds", "link", np.exp), ("Probabilities", "response", np.asarray)]:
        page.fill("Scale of the plots", choice)
        drawn = [line.y for panel in effects.panels(card, scale=scale) for line in panel.lines]
        np.testing.assert_allclose(back(lines(page, ".hs-effect")), drawn, rtol=1e-5)
        np.testing.assert_allclose(
            back(lines(page, ".hs-group:first-child .hs-card:first-child")), drawn, 2e-3
        )


def test_the_findings_of_infer_have_bands(tab, show, fits, data, tmp_path):
    result = hiersel.infer("y ~ age * dose", data, squares=False)
    assert show(fits("three terms")).each(".hs-interval") == []
    assert len(show(fits("three terms"), inference=result).each(".hs-card .hs-interval")) == 3
    tab.open(result.to_html(tmp_path / "alone.html"))
    assert tab.text(".hs-badge") == f"holds, with p = {result.table.p_value['age:dose']:.2g}"
    assert (len(tab.each(".hs-interval")), tab.each(".hs-walk"), tab.run(LAYOUT_FAULTS)) == (3, [], [])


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
        page.press(key)
        assert page.step == step
    page.click(".hs-criterion .hs-chosen")
    assert page.step == fit.step
    page.click(".hs-play")
    assert page.step < fit.step
    while not page.step:
        page.run("() => new Promise(requestAnimationFrame)")
    page.click("button", "Chosen step")
    assert (page.step, page.each(".hs-play", "(button) => button.ariaLabel")) == (fit.step, ["Play the path"])
    page.press("ArrowLeft")
    assert page.step == fit.step - 1
    page.click("button", "Mean")
    page.click("button", "Reset")
    page.press("ArrowLeft")
    assert page.step == fit.step - 2


def outlines(page, selector):
    """The start of each shape that the graph draws in some style."""
    paths = page.each(f".hs-graph > svg {selector}", "(path) => path.getAttribute('d')")
    return [(float(x), float(y)) for x, y in re.findall(r"M(-?[\d.]+)[ ,](-?[\d.]+)", "".join(paths))]


def test_the_graph_has_a_node_for_each_variable_and_they_stay_put(show, fits):
    fit = fits("factors")
    page, places = show(fit), {}
    for step in range(len(fit.path.steps)):
        page.fill("Step", step)
        mains = [term for term in fit.at(step).terms if term.isalpha()]
        assert len(outlines(page, "g g .hs-line")) == len(fit.at(step).terms) - len(mains)
        assert page.each(".hs-name") == mains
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
    page.place(".hs-graph")
    for style, term in [("negative", "x1:x2"), ("positive", "x3:x4")]:
        page.point(*page.each(f".hs-graph > svg .hs-{style}", middle)[0], click=True)
        assert page.text(".hs-subject") == term
    assert sorted(page.each(".hs-chip")) == ["Inx3, x4parent", "Inx3:x4look-ahead"]
    page.fill("Step", 2)
    assert page.each(".hs-chip") == ["Inx2best candidate"]
    assert "opened 2 candidates" in page.text(".hs-graph .hs-note")  # x1:x2 and x2²


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("factors", ["age:dose", "arm:site", "weight", "dose"]),
        ("curve and rare level", ["s(age)", "weight:smoker"]),
        ("empty cell", ["arm:site"]),
        ("empty cell of a number", ["smoker:arm"]),
        ("spline", ["bs(age, 4):dose"]),
        ("three-way", ["age:dose:arm"]),
    ],
)
def test_a_picked_term_has_the_figures_lines_at_any_step(show, fits, name, terms):
    page = show(fits(name))
    for fit in (fits(name), fits(name).at(-1)):
        page.fill("Step", fit.step)
        for term in filter(fit.terms.__contains__, terms) if fit.step != fits(name).step else terms:
            pick(page, term)
            drawn = [line for panel in Effects.of(fit).panels(term) for line in panel.lines]
            np.testing.assert_allclose(lines(page, ".hs-effect"), [line.y for line in drawn], 1e-5, 1e-5)
            dots = page.each(
                ".hs-effect .hs-residual", "(path) => path.getAttribute('d').split('M').length - 1"
            )
            assert dots == [len(line.bin_x) * (fit.step == fits(name).step) for line in drawn]


def test_terms_can_be_picked_on_the_charts_and_by_keyboard(show, fits):
    page = show(fits("three terms"))
    page.point(*page.place(".hs-label text", "dose"))
    assert page.text("[role=tooltip]").startswith("doseStandardised coefficient")
    page.click(".hs-label text", "dose")
    assert page.text(".hs-subject") == "dose"
    page.click(".hs-name", "age")
    assert page.text(".hs-subject") == "age"
    page.each("[role=table]", "(table) => table.focus()")
    page.press("ArrowUp")
    assert page.text(".hs-subject") == "age:dose"
    page.click("button", "Swap axes")
    assert page.each(".hs-effect [role=img]", "(chart) => chart.ariaLabel") == ["y against dose"]


@pytest.mark.parametrize(
    ("name", "formula"), [("factors", "y"), ("three-way", "triple"), ("empty cell in a three-way", "triple")]
)
def test_moving_an_origin_equals_refitting_on_shifted_data(show, fits, name, formula):
    fit = fits(name)
    page, table = show(fit), fit.path.training.sample.table
    data = pd.DataFrame({name: table.column(name) for name in (formula, *filter(str.isalpha, fit.terms))})
    still = page.each(".hs-graph, .hs-paths, .hs-formula", "(part) => part.innerHTML")
    for variable, origin in [("age", 50), ("dose", 2.5)]:
        page.fill("Variable whose origin moves", variable)
        page.fill("Origin as a number", origin)
    shifted = data.assign(age=data.age - 50, dose=data.dose - 2.5)
    terms = " + ".join(fit.terms)
    assert_shows(page, hiersel.forward(f"{formula} ~ {terms}", shifted, force=terms, squares=False).params)
    assert page.each(".hs-graph, .hs-paths, .hs-formula", "(part) => part.innerHTML") == still
    page.click("button", "Reset")
    assert_shows(page, fit.params)


def test_a_recoding_is_named_whatever_the_control_shows(show, fits):
    page = show(fits("three terms"))
    page.fill("Origin as a number", 5)
    page.click("[type=number]")
    for key in ("End", "Backspace", "Tab"):
        page.press(key)
    assert page.each("[type=number]", "(field) => field.value") == ["5"]
    page.fill("Variable whose origin moves", "dose")
    assert page.text(".hs-origin .hs-note").startswith("Recoded as age − 5. Moved: Intercept, dose.")


def test_names_and_levels_stay_text(show, fits, markup):
    page = show(fits("markup"))
    for term in fits("markup").terms:
        pick(page, term)
    page.point(*page.place(".hs-name"))
    assert page.run("() => [window.hacked, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert all(text in page.text(".hs-formula code") for text in markup[:2])
    assert "<img" in page.text("[role=table]")
    assert "<img" in page.text(".hs-findings")


def test_stability_shows_on_the_cards_the_graph_and_the_table(show, fits):
    table = pd.DataFrame(
        {"frequency": {"age": 1, "dose": 0.9, "age:dose": 0.05, "weight": 0.6, "smoker": 0.1}}
    )
    page = show(fits("three terms"), stability=SimpleNamespace(table=table))
    assert page.each(".hs-badge")[1] == "in 5% of resamples"
    assert page.each(".hs-percent") == ["5%"]
    assert page.each(".hs-frequency") == ["", "100%", "90%", "5%"]
    assert page.text(".hs-graph .hs-note").endswith("not here: weight (60%).")
    ink = "(path) => getComputedStyle(path).strokeOpacity * parseFloat(getComputedStyle(path).strokeWidth)"
    [candidates], [product] = (
        page.each(f".hs-graph > svg .hs-{kind}", ink) for kind in ("opened", "positive")
    )
    assert product > 3 * candidates


# What follows needs Playwright's emulation, and so runs in Chromium alone.


def test_the_formula_is_copied(browser, fits, tmp_path):
    tab = Chromium(browser).open(fits("factors").to_html(tmp_path / "page.html"))
    tab.click("button", "Copy formula")
    tab.run("() => document.body.append(document.createElement('textarea'))")
    tab.page.locator("textarea").press("ControlOrMeta+v")
    assert tab.page.locator("textarea").input_value() == fits("factors").formula


def test_a_swipe_only_scrolls_and_a_tap_or_a_drag_moves_the_step(browser, fits, tmp_path):
    fit = fits("factors")
    tab = Chromium(browser, has_touch=True).open(fit.to_html(tmp_path / "page.html"), 390)
    session = tab.page.context.new_cdp_session(tab.page)

    def touch(*points):
        for k, (x, y) in enumerate(points):
            event = {"type": "touchMove" if k else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            session.send("Input.dispatchTouchEvent", event)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    y = tab.place(".hs-stack")[1]
    touch((40, y))
    assert tab.step == 0
    touch((40, y), (70, y), (200, y), (360, y))
    assert tab.step == len(fit.path) - 1
    top = tab.run("() => scrollY")
    touch(*((80 + k, y - 20 * k) for k in range(8)))
    tab.page.wait_for_function("(top) => scrollY > top + 50", arg=top)
    assert tab.step == len(fit.path) - 1


@pytest.mark.parametrize(
    ("system", "theme", "dark"),
    [("light", "auto", False), ("dark", "auto", True), ("light", "dark", True), ("dark", "light", False)],
)
def test_the_theme_follows_the_system_unless_given(browser, fits, tmp_path, system, theme, dark):
    tab = Chromium(browser, color_scheme=system).open(
        fits("three terms").to_html(tmp_path / "a.html", theme=theme)
    )
    assert (
        tab.each(".hs-root", "(root) => getComputedStyle(root).backgroundColor") != ["rgb(255, 255, 255)"]
    ) == dark

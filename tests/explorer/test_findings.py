"""The findings in words, against the fit's own predictions and tables."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel.explorer.contents import contents
from hiersel.explorer.results import findings_of, why_chosen

PRODUCT = r"As (\w+) goes from (\S+) to (\S+), (.+) where (\w+) is (\S+), and (.+) where it is (\S+)\."


def value(text):
    return text if text.isalpha() else float(text.replace("−", "-"))


def change(words):
    return float(words.split()[-1].replace(",", "")) * (-1 if "falls" in words else 1)


def sentence_of(fit):
    return findings_of(fit, False).groups[0].cards[0].sentence


@pytest.mark.parametrize(
    ("formula", "family", "subject"),
    [
        ("y ~ age * dose", "gaussian", "y "),
        ("y ~ arm * site", "gaussian", "y "),
        ("y ~ s(age) + age * arm", "gaussian", "y "),
        ("cured ~ dose * arm", "binomial", "the odds of cured = yes are multiplied"),
        ("Surv(time, event) ~ age * dose", "cox", "the hazard is multiplied"),
        ("grade ~ age * dose", "ordinal", "the odds of a higher grade are multiplied"),
    ],
)
def test_the_sentence_on_a_product_gives_the_predicted_changes(data, formula, family, subject):
    fit = hiersel.forward(formula, data, family=family, force=formula.split("~")[1], squares=False)
    along, start, stop, one, by, first, two, second = re.fullmatch(PRODUCT, sentence_of(fit)).groups()
    assert one.startswith(subject)
    two = f"falls {two}" if "falls" in one and two.startswith("by") else two
    for words, mark in [(one, first), (two, second)]:
        link = fit.predict(pd.DataFrame({along: [value(start), value(stop)], by: value(mark)}), type="link")
        expected = link[1] - link[0]
        assert change(words) == pytest.approx(
            expected if family == "gaussian" else np.exp(expected), rel=6e-3
        )


def test_the_sentence_on_a_curve_names_its_turn(data):
    fit = hiersel.forward("y ~ age + I(age^2)", data.assign(y=data.weight / 100 - (data.age - 45) ** 2))
    pattern = r"As age goes from (\S+) to (\S+), y rises by (\S+), and from there to (\S+) falls by (\S+)\."
    start, turn, rise, stop, fall = map(value, re.fullmatch(pattern, sentence_of(fit)).groups())
    assert turn == pytest.approx(45, abs=0.8)
    assert np.diff(fit.predict(pd.DataFrame({"age": [start, turn, stop]}))) == pytest.approx(
        [rise, -fall], rel=6e-3
    )


def test_every_kind_of_fit_has_a_sentence_on_each_card_and_no_bin_under_five_rows(any_fit):
    findings = findings_of(any_fit)
    assert all(card.sentence.startswith("As ") for group in findings.groups for card in group.cards)
    data = contents(any_fit, findings)
    text = json.dumps(data, allow_nan=False)
    sizes = [json.loads(each) for each in re.findall(r'"rows": (\[.*?\])', text)]
    sizes += [json.loads(each)[2::3] for each in re.findall(r'"rug": (\[.*?\])', text)]
    assert bool(sizes) == bool(any_fit.path.terms)
    assert min((size for each in sizes for size in each), default=5) >= 5


def test_a_page_names_no_row_and_parts_the_products_by_their_verdicts(tmp_path):
    data = hiersel.simulate.quadratic(300, 4, {"x1": 1, "x2": 1, "x3": 1, "x4": 1, "x3:x4": 1}).data
    data.iloc[7] = data.iloc[7].to_dict() | {"x1": 2, "x2": 2, "y": 40}
    data.index = [f"patient {k}" for k in range(len(data))]
    fit = hiersel.forward("y ~ .^2", data, force="x1:x2", squares=False)
    assert fit.evidence().verdict["x1:x2"] == "rests on row patient 7"
    assert "patient" not in fit.to_html(tmp_path / "page.html").read_text(encoding="utf-8")
    findings = findings_of(fit)
    assert findings.headline == "1 interaction holds. 1 product in the model does not hold."
    assert findings.lists == {"Products in the model that do not hold": [("x1:x2", "rests on one row")]}


def test_without_the_rows_only_what_the_search_tested_is_said_to_hold(fits, tmp_path):
    fits("mimic").save(tmp_path / "fit.json")
    findings = findings_of(hiersel.load(tmp_path / "fit.json"))
    assert findings.headline == "1 interaction holds. 1 effect is curved."
    assert "data=" in findings.notes[0]
    assert "untested" in findings_of(fits("convex"), False).headline


def test_one_sentence_says_why_the_model_was_chosen(fits, data):
    fit = hiersel.lasso("y ~ (age + dose + weight + smoker)^2", data, criterion="cv1se", refit=False, folds=4)
    lowest = fit.path.table.cv.idxmin()
    assert why_chosen(fit).endswith(f"within one standard error of the lowest CV error, at step {lowest}.")
    assert lowest > fit.step
    fit = fits("factors")
    reason = f"Step {fit.path.table.ebic.idxmin()} was chosen because it has the lowest EBIC on the path."
    assert why_chosen(fit.at(1)) == f"This is step 1. {reason}"
    capped = hiersel.lasso("y ~ age + dose + weight", data, lambdas=[5, 0.5, 0.001], max_terms=2)
    assert why_chosen(capped).endswith("leaving aside 1 step with more terms than max_terms allows.")


def test_groups_are_named(data):
    fit = hiersel.forward("y ~ age", data, groups=data.index // 6)
    page = contents(fit, findings_of(fit))
    assert "600 rows in 100 groups" in page["description"]
    assert f"correlation of {fit.glance().correlation[0]:.2f}" in page["findings"]["notes"][0]


def test_a_shrunken_model_claims_no_finding(data):
    fit = hiersel.shrink("y ~ (age + dose + arm)^2", data)
    findings = findings_of(fit)
    assert f"{fit.shares['interaction']:.0%} interaction" in findings.headline
    assert findings.groups[1].cards[0].label == next(term for term in fit.terms if ":" in term)
    assert [card.verdict for group in findings.groups for card in group.cards] == 6 * [None]
    assert "steps" not in contents(fit, findings)


def test_bands_need_one_split_of_the_same_response(fits, data):
    for inference, message in [
        (fits("weak"), "result of hiersel.infer"),
        (hiersel.infer("triple ~ age", data, force="age"), "another response"),
        (hiersel.infer("y ~ age", data, splits=2), "splits=1"),
    ]:
        with pytest.raises(hiersel.HierselError, match=message):
            fits("three terms").explore(inference=inference)

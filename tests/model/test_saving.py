"""The files in tests/data/saved were written by released versions. Never regenerate them."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hiersel
from tests.reference import mixed_frame

SAVED = Path(__file__).parent.parent / "data" / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:The model's columns put")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_file_opens_whole(name, tmp_path):
    fit, expected, rows = hiersel.load(SAVED / name), EXPECTED[name], pd.read_csv(SAVED / "rows.csv")
    assert fit.terms == expected["terms"]
    params = fit.params.stack().to_dict() if fit.family == "multinomial" else fit.params.to_dict()
    assert list(params.values()) == pytest.approx(list(expected["params"].values()))
    assert list(map(str, params)) == list(expected["params"])
    if "response" in expected:
        np.testing.assert_allclose(fit.predict(rows), expected["response"])
    links = [fit.at(step).predict(rows, "link") for step in range(len(fit.path))]
    np.testing.assert_allclose(links, expected["links"], atol=1e-9)
    np.testing.assert_allclose(fit.path.values(fit.criterion), expected["criterion"])
    if fit.family == "cox":
        np.testing.assert_allclose(fit.predict(rows, "survival", times=[0.5]), expected["survival"])
    fit.save(tmp_path / name)
    assert hiersel.load(tmp_path / name).summary() == fit.summary()


def test_the_file_holds_no_rows_and_takes_back_only_the_right_ones(tmp_path):
    data, file = mixed_frame(0, n=300), tmp_path / "model.json"
    fit = hiersel.forward("y ~ (a + b + c + g)^2 + offset(o)", data, weights="w")
    fit.save(file)
    assert not any(f"{value:.9f}"[:-1] in file.read_text() for value in data["y"].abs())
    with pytest.raises(hiersel.HierselError, match="training rows"):
        _ = hiersel.load(file).resid
    np.testing.assert_allclose(hiersel.load(file, data).resid, fit.resid)
    with pytest.raises(hiersel.HierselError, match="not the data"):
        hiersel.load(file, mixed_frame(1, n=300))


@pytest.mark.parametrize("call", ["open(a)", "I((a).real)", "I([a for a in a])", "np.save(a)"])
def test_a_call_that_was_put_into_the_file_is_not_run(call, tmp_path):
    file = tmp_path / "model.json"
    hiersel.forward("y ~ log(w)", mixed_frame(0), force="log(w)").save(file)
    file.write_text(file.read_text().replace('"call":"log(w)"', f'"call":"{call}"'))
    with pytest.raises(hiersel.HierselError, match=r"own transforms|may not run|not a valid"):
        hiersel.load(file)


def test_a_changed_digit_is_noticed(tmp_path):
    file = tmp_path / "model.json"
    hiersel.forward("y ~ a", mixed_frame(0)).save(file)
    file.write_text(file.read_text().replace('"nobs":120', '"nobs":121'))
    with pytest.raises(hiersel.HierselError, match="damaged"):
        hiersel.load(file)


def edited(fit, file, edit):
    """Save, change the document, and give it the checksum that it then has."""
    fit.save(file)
    document = json.loads(file.read_text())
    edit(document["model"])
    text = json.dumps(document["model"], separators=(",", ":"))
    file.write_text(json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))
    return file


EDITS = {
    "class count": lambda model: model["classes"][0].__setitem__(1, 10**8),
    "smaller class count": lambda model: model["classes"][0].__setitem__(1, 10**4),
    "class number": lambda model: model["classes"][0].__setitem__(0, 10**10),
    "family": lambda model: model["search"].update(family="cauchy"),
    "hierarchy": lambda model: model["search"].update(hierarchy=3),
    "step": lambda model: model.update(step=999),
    "width": lambda model: model["variables"][0][1].update(width=10**9),
    "level": lambda model: model["variables"][-1][1].update(levels=[["x"], "b", "c"]),
    "coefficients": lambda model: model["steps"][1]["coefs"].append(1.0),
    "term": lambda model: model["steps"][1]["terms"].append([99]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_sizes_and_names_are_checked_whatever_the_checksum(edit, tmp_path):
    fit = hiersel.forward("y ~ (a + b + g)^2", mixed_frame(0), force="g")
    assert hiersel.load(edited(fit, tmp_path / "same.json", lambda model: None)).terms == fit.terms
    with pytest.raises(hiersel.HierselError, match="damaged"):
        hiersel.load(edited(fit, tmp_path / "model.json", EDITS[edit]))


def test_no_code_in_a_file_reaches_the_formula_that_r_will_run(tmp_path):
    fit = hiersel.forward("log(w) ~ a", mixed_frame(0), force="a")
    file = edited(
        fit, tmp_path / "model.json", lambda model: model["search"].update(formula="system('ls') ~ a")
    )
    assert hiersel.load(file).formula == '`system("ls")` ~ a'

    old = json.loads((SAVED / "format1_gaussian.json").read_text())
    old["model"]["about"]["response_code"] = "system('ls')"
    old["sha256"] = hashlib.sha256(json.dumps(old["model"], separators=(",", ":")).encode()).hexdigest()
    file.write_text(json.dumps(old))
    assert hiersel.load(file).formula == hiersel.load(SAVED / "format1_gaussian.json").formula

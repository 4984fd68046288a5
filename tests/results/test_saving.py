"""The files in tests/data/saved were written by released versions. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hiersel
from tests.reference import mixed_frame

SAVED = Path(__file__).parent.parent / "data" / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_file_opens_whole(name, tmp_path):
    fit, expected, rows = hiersel.load(SAVED / name), EXPECTED[name], pd.read_csv(SAVED / "rows.csv")
    assert fit.terms == expected["terms"]
    assert fit.params.to_dict() == pytest.approx(expected["params"])
    links = [fit.at(step).predict(rows, "link") for step in range(len(fit.path))]
    np.testing.assert_allclose(links, expected["links"], atol=1e-9)
    np.testing.assert_allclose(fit.path.table[fit.criterion], expected["criterion"])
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

"""Prediction from raw rows, and models that keep."""

import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError


@cache
def fitted(study):
    return study.fit("a * scale(b) + g + c", study.data(), force="g")


def test_any_subset_of_rows_and_columns_predicts_as_in_the_full_frame(study):
    data, fit = study.data(), fitted(study)
    needed = [name for name in ("g", "c", "b", "a") if name != "c" or "c" in fit.terms]
    for rows in (data[5:6], data[data.g == "w"], data[::-1][needed], data[:0]):
        pd.testing.assert_series_equal(fit.predict(rows), fit.fittedvalues[rows.index], check_names=False)
    for row in (data.iloc[5], data.iloc[5].to_dict(), data[5:6].to_records()):
        assert fit.predict(row).item() == pytest.approx(fit.fittedvalues[5])


def test_an_unseen_level_is_never_taken_for_the_reference(study):
    with pytest.raises(HierselError, match="g has the level 'new'"):
        fitted(study).predict(study.data().replace({"w": "new"}))


def test_a_level_that_one_fold_lacks_does_not_end_cross_validation(study):
    data = study.data()
    data.loc[0, "g"] = "once"
    fit = study.fit("a + g", data, criterion="cv", folds=3)
    assert fit.terms == ["a", "g"]


def test_a_missing_value_predicts_nan_for_its_row_alone(study):
    data, fit = study.data(), fitted(study)
    data.loc[1, "a"], data.loc[2, "b"], data.loc[3, "g"], data["k"] = np.nan, np.nan, None, np.nan
    expected = fit.fittedvalues.mask(data.index.isin([1, 2, 3]))
    pd.testing.assert_series_equal(fit.predict(data), expected, check_names=False)


def test_a_column_that_changed_its_kind_is_named(study):
    data, fit = study.data(), fitted(study)
    with pytest.raises(HierselError, match=r"g was a factor.*now holds numbers"):
        fit.predict(data.assign(g=data.k))
    with pytest.raises(HierselError, match="a was numeric"):
        fit.predict(data.assign(a=data.g))
    with pytest.raises(HierselError, match="no column 'a'"):
        fit.predict(data.drop(columns="a"))


@pytest.mark.parametrize(
    ("call", "degree"), [("scale(a)", 1), ("poly(a, 3)", 3), ("bs(a, 3)", 3), ("ns(a, 1)", 1)]
)
def test_new_rows_use_the_training_basis_beyond_its_range(study, call, degree):
    data, outside = study.data(), np.array([-4.0, 0.3, 5.0])
    fit = study.fit(call, data)
    assert fit.terms == [call]
    curve = np.polynomial.Polynomial.fit(data.a, fit.predict(data, type="link"), degree)
    np.testing.assert_allclose(fit.predict({"a": outside}, type="link"), curve(outside), atol=1e-8)


def test_a_new_process_predicts_the_same_after_load_or_pickle(studies, tmp_path):
    data = studies["gaussian"].data()
    for family, study in studies.items():
        fitted(study).save(tmp_path / f"{family}.json")
    fits = {family: (fitted(study), fitted(study).predict(data)) for family, study in studies.items()}
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((data, fits)))
    script = """if True:
        import pathlib, pickle, sys, numpy, hiersel
        folder = pathlib.Path(sys.argv[1])
        data, fits = pickle.loads((folder / "all.pickle").read_bytes())
        for family, (fit, expected) in fits.items():
            for each in (fit, hiersel.load(folder / f"{family}.json")):
                numpy.testing.assert_allclose(each.predict(data), expected, rtol=1e-12)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_damaged_or_newer_file_is_a_clear_error(study, tmp_path):
    path = tmp_path / "fit.json"
    fitted(study).save(path)
    text = path.read_text(encoding="utf-8")
    for damaged in ("", text[: len(text) // 2], "[]", '{"a": 1}'):
        path.write_text(damaged, encoding="utf-8")
        with pytest.raises(HierselError, match=r"damaged|not a saved"):
            hiersel.load(path)
    path.write_text(json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(HierselError, match="newer"):
        hiersel.load(path)


def test_a_failed_save_leaves_the_old_file_whole(study, tmp_path):
    resource = pytest.importorskip("resource")
    path, fit = tmp_path / "fit.json", fitted(study)
    path.write_text("the old model")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # as if the disk were full
    try:
        with pytest.raises((OSError, HierselError)):
            fit.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "the old model"
    assert list(tmp_path.iterdir()) == [path]

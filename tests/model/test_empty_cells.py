"""A cell that no row has is not estimable, however its variables are stored."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import hiersel


@pytest.mark.parametrize("values", [(0, 1), (False, True), (2.5, 7), ("no", "yes")])
def test_two_values_are_two_levels(values, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(list("pqr"), 300), "high": rng.integers(0, 2, 300)})
    data = data[(data.g != "r") | (data.high == 0)]
    data["y"] = data.high * (1 + 3 * (data.g == "q")) + rng.normal(size=len(data))
    data["b"] = np.array(values)[data.pop("high")]
    hiersel.forward("y ~ g * b", data).save(tmp_path / "model.json")
    fit = hiersel.load(tmp_path / "model.json")
    assert fit.params.isna().tolist() == [False] * 5 + [True]
    assert "g = r with b =" in " ".join(fit.summary().split())
    np.testing.assert_allclose(
        fit.design(data) @ fit.params.fillna(0), smf.ols("y ~ g * b", data).fit().predict()
    )
    with pytest.warns(hiersel.HierselWarning, match="No training row was in the cell"):
        assert fit.predict({"g": ["r", "r"], "b": list(values)}).isna().tolist() == [False, True]

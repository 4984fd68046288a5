import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError
from hiersel.pipeline.folds import fold_numbers
from hiersel.resampling import splitting
from hiersel.resampling.splitting import Splitter

EFFECTS = {"x1": 1, "x2": 1, "x1:x2": 0.7, "x3": 0.4}


@pytest.fixture(scope="module")
def data():
    return hiersel.simulate.quadratic(200, 8, EFFECTS).data


@pytest.mark.parametrize("method", ["forward", "lasso"])
def test_frequencies_count_separate_fits_to_the_halves(data, method):
    result = hiersel.stability("y ~ .^2", data, method=method, resamples=10, seed=4)
    splitter = Splitter.of(method, "y ~ .^2", data, None, 0.5, {"seed": 4})
    halves = [splitter.split(number)[0] for number in range(10)]
    models = [getattr(hiersel, method)("y ~ .^2", data.iloc[rows]).terms for rows in halves]
    assert {len(rows) for rows in halves} == {100}
    assert result.models == models
    counts = pd.Series([term for model in models for term in model]).value_counts()
    assert result.table.frequency.to_dict() == (counts / 10).to_dict()
    assert result.table.frequency.is_monotonic_decreasing
    assert 0 < result.table.frequency["x3"] < 1
    assert result.variables.frequency["x3"] == result.table.frequency["x3"]


@pytest.mark.parametrize("method", ["forward", "lasso", "convex"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_every_method_and_family_with_weights_an_offset_and_a_rare_level(method, family):
    data = hiersel.simulate.quadratic(300, 3, {"x1": 1.2}, family=family).data
    data["g"], data["w"] = ["rare"] + ["a", "b"] * 149 + ["a"], np.tile([1, 2, 1], 100)
    formula = f"{'Surv(time, event)' if family == 'cox' else 'y'} ~ (x1 + x2 + g)^2 + offset(0.1 * x3)"
    options = {"method": method, "family": family, "weights": "w", "force": "g", "folds": 3}
    assert hiersel.stability(formula, data, resamples=2, **options).table.frequency["x1"] == 1
    assert hiersel.infer(formula, data, **options).variables.p_value["x1"] < 0.01


def test_the_seed_fixes_the_halves(data):
    first, again, other = (
        hiersel.stability("y ~ .", data, resamples=6, criterion="aic", seed=seed) for seed in (1, 1, 2)
    )
    assert first.models == again.models != other.models


def test_halves_share_out_a_rare_class_and_every_row_has_an_even_chance():
    data = pd.DataFrame({"x": np.arange(41.0), "y": np.arange(41) < 4})
    splitter = Splitter.of("forward", "y ~ x", data, None, 0.5, {"family": "binomial"})
    halves = [splitter.split(number)[0] for number in range(1000)]
    assert {int(data.y[rows].sum()) for rows in halves} == {2}
    np.testing.assert_allclose(np.bincount(np.concatenate(halves)) / 1000, 0.5, atol=0.07)


def test_groups_stay_together_in_the_halves_and_in_their_folds(data, monkeypatch):
    groups, seen, search = np.arange(200) % 40, [], splitting.search
    monkeypatch.setattr(splitting, "search", lambda request: seen.append(request) or search(request))
    hiersel.stability("y ~ .", data, groups=groups, resamples=2, criterion="cv", folds=4)
    assert len(seen) == 2
    for request in seen:
        folds = pd.Series(fold_numbers(request.sample, request.folds, request.seed)).groupby(
            groups[request.sample.table.rows]
        )
        assert folds.size().tolist() == [5] * 20
        assert (folds.nunique() == 1).all()
        assert folds.first().value_counts().tolist() == [5] * 4


def test_a_half_with_a_constant_response_selects_nothing():
    data = pd.DataFrame({"x": np.arange(20.0), "y": 1.0 * (np.arange(20) == 19)})
    assert [] in hiersel.stability("y ~ x", data, resamples=6).models


def test_the_whole_data_is_checked_although_only_halves_are_searched(data):
    with pytest.raises(HierselError, match="name"):
        hiersel.stability("y ~ .", data.assign(name=[f"{i},5" for i in range(200)]))


def test_the_printout_the_plot_and_the_explorer_show_the_frequencies(data):
    data = data.rename(columns={"x1": r"<i>$\no$"})
    result = hiersel.stability("y ~ .^2", data, resamples=4)
    name = result.table.index[0]
    assert "bounds no error rate" in " ".join(repr(result).split())
    assert "&lt;i&gt;" in result._repr_html_()
    assert "<i>" not in result._repr_html_()
    figure = result.plot(top=3)
    figure.savefig(io.BytesIO())
    assert [bar.get_width() for bar in figure.axes[0].patches] == result.table.frequency[:3].tolist()
    assert figure.axes[0].get_yticklabels()[0].get_text() == name
    plt.close(figure)
    plt.close(hiersel.forward("y ~ .^2", data).plot("graph", stability=result))


def test_nothing_selected_is_a_result(data):
    result = hiersel.stability("y ~ 1", data, resamples=2)
    assert result.table.empty
    assert "0.0 terms" in repr(result)
    plt.close(result.plot())


def test_progress_is_shown_on_request(data, capsys):
    hiersel.stability("y ~ .", data, resamples=3, progress=True)
    assert "1/3" in capsys.readouterr().err


@pytest.mark.parametrize("resamples", [0, 2.5, "many", 10**9])
def test_a_bad_count_is_refused(data, resamples):
    with pytest.raises(HierselError, match="resamples="):
        hiersel.stability("y ~ .", data, resamples=resamples)


def test_too_few_events_to_split_are_refused():
    with pytest.raises(HierselError, match="too small to split"):
        hiersel.stability("y ~ x", {"x": np.arange(30.0), "y": np.arange(30) == 0}, family="binomial")

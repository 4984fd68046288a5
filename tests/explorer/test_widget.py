"""The kernel's side of the widget, and the magic that opens it."""

import base64
import sys

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import hiersel
from hiersel.explorer.widget import Explorer


def test_the_fit_follows_the_step_from_either_side(fits):
    fit = fits("factors")
    explorer, seen = fit.explore(), []
    explorer.observe(lambda change: seen.append(change.new), "step")
    assert explorer.fit is fit
    explorer.set_state({"step": 2})  # as the browser does
    assert explorer.fit.terms == fit.at(2).terms
    explorer.step = np.int64(-1)
    explorer.fit = fit.at(3)
    assert seen == [2, len(fit.path) - 1, 3]
    assert repr(explorer) == f"<Explorer at step 3: {fit.at(3).formula}>"


def test_a_step_or_a_fit_from_elsewhere_is_refused(fits):
    explorer = fits("factors").explore()
    with pytest.raises(hiersel.HierselError, match="no step 500"):
        explorer.step = 500
    with pytest.raises(hiersel.HierselError, match="this explorer's path"):
        explorer.fit = fits("weak")
    assert explorer.step == fits("factors").step


def test_the_choice_of_another_criterion_can_be_assigned(data):
    fit = hiersel.forward("y ~ age * dose + weight + smoker", data, folds=3)
    explorer = fit.at(0).explore()
    explorer.fit = fit.select("cv")
    assert explorer.step == fit.select("cv").step > 0


def test_the_picture_and_the_table_are_of_the_step_shown(fits, markup):
    explorer = fits("markup").explore()
    explorer.step = 2
    bundle, _ = explorer._repr_mimebundle_()
    assert base64.b64decode(bundle["image/png"]).startswith(b"\x89PNG")
    assert fits("markup").at(2).summary()._repr_html_() in bundle["text/html"]
    assert not any(text in bundle["text/html"] for text in markup)


def test_without_matplotlib_the_sentences_and_the_table_remain(fits, monkeypatch):
    for name in ("hiersel.explorer.canvas", "hiersel.explorer.effect_figure"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    bundle, _ = fits("three terms").explore()._repr_mimebundle_()
    assert "image/png" not in bundle
    assert all(text in bundle["text/html"] for text in ("As age goes from", "<table>", "hiersel[plot]"))


@pytest.fixture
def shell(data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell puts its own there
    monkeypatch.setattr(Explorer, "_still", lambda _: {"text/plain": "a picture"})
    names = {"df": data.rename(columns={"weight": "a --b #$df {1}"}), "halve": lambda x: x / 2}
    settings = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(user_ns=names, config=settings, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "hiersel")
    yield shell
    InteractiveShell.clear_instance()


@pytest.fixture
def magic(shell):
    return lambda line: shell.run_line_magic("hiersel", line)


def test_the_magic_shows_once_and_leaves_a_handle_unless_it_is_assigned(shell, capsys):
    for cell in ["%hiersel y ~ age --data df", "other = %hiersel y ~ arm --data df\nother", "other"]:
        shell.run_cell(cell).raise_error()
        assert capsys.readouterr().out.count("a picture") == 1
    assert [shell.user_ns[name].fit.terms for name in ("explorer", "other")] == [["age"], ["arm"]]
    with pytest.warns(hiersel.HierselWarning, match="explorer is in use"):
        shell.run_cell("explorer = 'mine'\n%hiersel y ~ age --data df")
    assert shell.user_ns["explorer"] == "mine"


def test_the_magic_in_a_function_takes_its_variables(shell):
    cell = "def rows(df):\n    found = %hiersel y ~ age --data df  # --method lasso\n    return found.fit"
    fit = shell.run_cell(f"{cell}\nrows(df[:50])").result
    assert (fit.nobs, fit.glance().method[0]) == (50, "forward")


def test_a_row_option_of_the_magic_is_a_column_or_a_variable(shell, magic, data):
    shell.user_ns["w"] = data.years.to_numpy()
    expected = hiersel.forward("y ~ age", data, weights="years", folds="site", criterion="cv")
    for weights in ("w", "years", "df.years"):
        fit = magic(f"y ~ age --data df --weights {weights} --folds site --criterion cv").fit
        assert fit.path.table.cv.tolist() == pytest.approx(expected.path.table.cv.tolist())


def test_the_magic_fits_as_the_call_does(magic, data):
    options = "--method lasso --family binomial --refit False --max-terms=4 --force smoker + age"
    explorer = magic(f"cured ~ (age + dose + arm)^2 - arm:age --data df[df.age > 30] {options}")
    expected = hiersel.lasso(
        "cured ~ (age + dose + arm)^2 - arm:age",
        data[data.age > 30],
        family="binomial",
        refit=False,
        max_terms=4,
        force="smoker + age",
    )
    assert explorer.fit.params.equals(expected.params)


def test_the_magic_leaves_names_alone_and_finds_the_notebooks_functions(magic):
    assert magic("y ~ `a --b #$df {1}` + halve(age) --data df").fit.terms == [
        "`a --b #$df {1}`",
        "halve(age)",
    ]
    assert magic("'y ~ age' --data df").fit.terms == ["age"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y ~ age", "needs a formula and --data"),
        ("y ~ age --data frame", "'frame' is not defined"),
        ("y ~ age --data df --method ridge", "'forward', 'lasso', 'convex'"),
        ("y ~ age --data df --penalty mcp", "forward has no option --penalty"),
    ],
)
def test_the_magic_says_what_is_wrong(magic, line, message):
    with pytest.raises(hiersel.HierselError, match=message):
        magic(line)


@pytest.mark.parametrize("call", [hiersel.infer, hiersel.shrink])
def test_a_result_without_a_path_has_a_widget_and_a_figure(data, call):
    result = call("y ~ age * dose", data)
    bundle, _ = result.explore()._repr_mimebundle_()
    assert result._repr_html_() in bundle["text/html"]
    assert "age:dose" in bundle["text/plain"]
    assert len(result.plot(term="age:dose").axes[0].lines) == 3
    with pytest.raises(hiersel.HierselError, match="'effect'"):
        result.plot("path")

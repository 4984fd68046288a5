"""A real JupyterLab and its kernel: what a cell shows, and what the saved notebook keeps."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import hiersel

pytestmark = pytest.mark.browser

SETUP = """import hiersel, ipywidgets
%load_ext hiersel
df = hiersel.simulate.quadratic(300, 6, {"x1": 2, "x2": 1, "x3": 1, "x1:x2": 1.5}).data
fit = hiersel.forward("y ~ .^2", df)"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The folder and the details of a JupyterLab of this module's own, on loopback."""
    tmp_path = tmp_path_factory.mktemp("lab")
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    environment |= {
        "JUPYTER_TOKEN": secrets.token_hex(),
        "PYTHONPATH": str(Path(hiersel.__file__).parents[1]),
    }
    environment.pop("MPLBACKEND", None)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options, *offline]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not list((tmp_path / "jupyter").glob("jpserver-*-open.html")):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            info = json.loads((tmp_path / "jupyter" / f"jpserver-{server.pid}.json").read_text())
            yield tmp_path, info
        finally:
            server.terminate()


class Notebook:
    """A notebook that is open in the browser, with a kernel of its own."""

    def __init__(self, page, file):
        self.page, self.file = page, file

    def cell(self, index):
        return self.page.locator(".jp-CodeCell:visible").nth(index)

    def run(self, index):
        """The cell's output area, once it has run."""
        self.cell(index).locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")
        expect(self.cell(index).locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[\d+\]"))
        return self.cell(index).locator(".jp-OutputArea").first

    def saved(self, condition):
        """The file, once Ctrl+S has written one that meets the condition."""
        deadline = time.monotonic() + 60
        while True:
            with self.page.expect_response(lambda r: r.request.method == "PUT" and ".ipynb" in r.url):
                self.page.keyboard.press("Control+s")
            if condition(notebook := nbformat.read(self.file, as_version=4)):
                return notebook
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(500)


@pytest.fixture
def notebook(browser, lab, request):
    folder, info = lab
    page = browser.new_page(viewport={"width": 1400, "height": 3000})
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)

    def start(*cells):
        content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(content, file := folder / f"{request.node.name}.ipynb")
        page.goto(f"{info['url']}lab/workspaces/{file.stem}/tree/{file.name}?token={info['token']}")
        page.get_by_text("| Idle").wait_for()
        return Notebook(page, file)

    yield start
    page.close()


def test_figures_errors_and_bars_in_a_fresh_kernel(notebook):
    figures = [
        'fit.plot("effect");',
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        'fit.plot("path")',
        'fit.plot("graph", ax=plt.subplots()[1])',
    ]
    bar = 'stable = hiersel.stability("y ~ .^2", df, resamples=8, progress=True)'
    book = notebook(SETUP, *figures, 'hiersel.forward("y ~ x1 + xx2", df)', bar)
    outputs = [book.run(index) for index in range(7)]
    expect(outputs[5]).to_contain_text("xx2")
    cells = book.saved(lambda saved: saved.cells[6].execution_count).cells
    for output, cell in zip(outputs[1:5], cells[1:5]):
        assert output.locator("img").count() == sum("image/png" in each.data for each in cell.outputs) == 1
    lines = outputs[5].inner_text().strip().splitlines()
    assert lines[:2] == ["Cell In[6], line 1", '    hiersel.forward("y ~ x1 + xx2", df)']
    assert [line.split(":")[0] for line in lines[2:]] == ["HierselError"]
    assert [output.data for output in cells[6].outputs] == [{"text/plain": ""}]
    assert outputs[6].inner_text().strip() == ""


def test_the_explorer_from_the_magic_to_the_export(notebook, browser, tmp_path):
    fit = hiersel.forward(
        "y ~ .^2", hiersel.simulate.quadratic(300, 6, {"x1": 2, "x2": 1, "x3": 1, "x1:x2": 1.5}).data
    )
    link = """label = ipywidgets.Label()
ipywidgets.dlink((explorer, "step"), (label, "value"), lambda _: f"in the kernel: {explorer.fit.formula}")
label"""
    pair = "ipywidgets.HBox([fit.explore(), other])"
    magics = ["%hiersel y ~ .^2 --data df  # the default", "other = %hiersel y ~ x1 --data df"]
    book = notebook(SETUP, magics[0], "explorer.step = 1", magics[1], link, pair)
    page, first = book.page, [book.run(0), book.run(1)][1]
    slider = first.get_by_role("slider", name="Step")
    expect(slider).to_have_value(str(fit.step))
    expect(first.locator(".hs-snapshot")).to_be_hidden()
    book.run(2)
    expect(slider).to_have_value("1")
    expect(book.run(3).locator(".hs-root")).to_have_count(1)
    label, row = book.run(4), book.run(5)
    expect(row.locator(".hs-root")).to_have_count(2)
    widths = [root.bounding_box()["width"] for root in row.locator(".hs-root").all()]
    assert widths == pytest.approx(2 * [row.bounding_box()["width"] / 2], rel=0.15)

    # The explorer's keys stay with it, and JupyterLab has the others.
    slider.click()
    for key in ["Home", "ArrowUp", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    expect(label.locator(".widget-label")).to_have_text(f"in the kernel: {fit.at(3).formula}")
    expect(book.cell(1)).to_have_class(re.compile("jp-mod-active"))
    saved = book.saved(lambda saved: "This is step 3." in str(saved.cells[1].outputs))
    assert "<Explorer at step 3" in saved.cells[1].outputs[1].data["text/plain"]
    row.get_by_role("slider", name="Step").first.click()
    page.keyboard.press("Shift+Enter")
    expect(book.cell(5).locator(".jp-InputPrompt")).to_have_text("[7]:")
    expect(first.locator(".hs-root")).to_have_css("color-scheme", "light")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(first.locator(".hs-root")).to_have_css("color-scheme", "dark")

    def assert_is_pictured(where):
        expect(still := where.locator(".hs-snapshot").first).to_contain_text("This is step 3.")
        assert still.locator("img").evaluate("(image) => image.checkVisibility() && image.naturalWidth") > 300
        assert f"{fit.at(3).params['x1']:.5g}" in still.inner_text()
        assert "Error displaying widget" not in where.inner_text()

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.restart()")
    page.reload()
    expect(first).to_contain_text("Error displaying widget")  # which is then hidden
    assert_is_pictured(first)

    (file := tmp_path / "export.html").write_text(
        HTMLExporter().from_notebook_node(saved)[0], encoding="utf-8"
    )
    exported = browser.new_context(offline=True).new_page()
    exported.goto(file.as_uri())
    assert_is_pictured(exported.locator("body"))

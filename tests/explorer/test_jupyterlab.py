"""One round trip between a real JupyterLab and its kernel."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

import hiersel

pytestmark = pytest.mark.browser

OPEN = """import hiersel, ipywidgets
%load_ext hiersel
df = hiersel.simulate.turlach().data
explorer = %hiersel y ~ .^2 --data df
label = ipywidgets.Label()
ipywidgets.dlink((explorer, "step"), (label, "value"), lambda _: f"in the kernel: {explorer.fit.formula}")
display(label, explorer)"""
CELLS = [OPEN, "explorer.step = 5"]


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a JupyterLab of this test's own, on loopback."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "trip.ipynb")
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    environment |= {
        "JUPYTER_TOKEN": secrets.token_hex(),
        "PYTHONPATH": str(Path(hiersel.__file__).parents[1]),
    }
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
            yield f"{info['url']}lab/tree/trip.ipynb?token={info['token']}"
        finally:
            server.terminate()


def run_cell(page, index):
    page.locator(".jp-CodeCell .cm-content").nth(index).click()
    page.keyboard.press("Control+Enter")


def test_the_slider_and_the_kernel_follow_each_other(browser, lab):
    fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
    page = browser.new_page(viewport={"width": 1400, "height": 1600})
    page.set_default_timeout(120_000)
    page.goto(lab)
    page.get_by_text("| Idle").wait_for()
    run_cell(page, 0)
    slider = page.get_by_role("slider", name="Step")
    page.get_by_text(f"Step {fit.step} of").wait_for()

    slider.fill("3")
    page.get_by_role("group", name="Path explorer").press("ArrowLeft")
    expect(page.locator(".widget-label")).to_have_text(f"in the kernel: {fit.at(2).formula}", timeout=60_000)

    run_cell(page, 1)
    expect(slider).to_have_value("5", timeout=60_000)
    expect(page.locator(".hs-formula code")).to_have_text(fit.at(5).formula)

    expect(page.locator(".hs-root")).to_have_css("color-scheme", "light")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(page.locator(".hs-root")).to_have_css("color-scheme", "dark", timeout=60_000)

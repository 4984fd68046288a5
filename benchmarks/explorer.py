"""How long the explorer takes to redraw a step in Chromium, and how large its page is."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import hiersel
from benchmarks.harness import seconds, show

# A message posted during a frame arrives once that frame has been styled, laid out and painted.
MOVE = """async (step) => {
  await new Promise(requestAnimationFrame);
  const slider = document.querySelector('input[aria-label=Step]'), channel = new MessageChannel();
  slider.value = step;
  slider.dispatchEvent(new Event('input'));
  await new Promise((done) => { channel.port1.onmessage = done; channel.port2.postMessage(0); });
}"""


def fits():
    data = hiersel.simulate.quadratic(500, 5000, rho=0.5, sigma=2).data
    for name, lowest, options in [
        ("lasso", 0.2, {}),
        ("lasso, weak", 0.2, {"hierarchy": "weak", "refit": False}),
        ("lasso, far into the noise", 0.1, {"refit": False}),
    ]:
        yield name, hiersel.lasso("y ~ .^2", data, lambdas=np.geomspace(3, lowest, 100), **options)


def redraw_times(page, steps):
    """The milliseconds of CPU that the page's thread spends on each move: script, style, layout and paint."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    clock = []
    for step in steps:
        page.evaluate(MOVE, step)
        metrics = session.send("Performance.getMetrics")["metrics"]
        clock += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
    session.detach()
    return 1000 * np.diff(clock)


def measure(page, fit, file):
    """Each step's time is the best of five walks along the path."""
    writing = seconds(partial(fit.to_html, file), repeats=1)
    page.goto(file.as_uri())
    page.locator(".hs-facts", has_text="Step").wait_for()
    page.locator(".hs-formula").scroll_into_view_if_needed()  # what is out of view is not painted
    times = np.min([redraw_times(page, range(len(fit.path))) for _ in range(5)], axis=0)
    return {
        "steps": len(fit.path),
        "most terms": max(len(step.terms) for step in fit.path.steps),
        "median ms": np.median(times),
        "slowest ms": times.max(),
        "page kB": file.stat().st_size // 1000,
        "seconds to write": writing,
    }


def main():
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1100}, offline=True)
        rows = [{"path": name} | measure(page, fit, Path(folder, "page.html")) for name, fit in fits()]
    show("Explorer: one step's redraw on paths from 500 rows × 5,000 predictors", rows)


if __name__ == "__main__":
    main()

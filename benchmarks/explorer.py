"""How long the explorer takes to redraw a step in Chromium, and how large its page is."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import hiersel
from benchmarks.harness import seconds, show

# A move starts a frame, and a message posted then arrives once that frame is styled, laid out and painted.
WALK = """async (steps) => {
  const slider = document.querySelector('input[aria-label=Step]'), channel = new MessageChannel(), times = [];
  for (const step of steps) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    slider.value = step;
    slider.dispatchEvent(new Event('input'));
    await new Promise((done) => { channel.port1.onmessage = done; channel.port2.postMessage(0); });
    times.push(performance.now() - start);
  }
  return times;
}"""


def fits():
    data = hiersel.simulate.quadratic(500, 5000, rho=0.5, sigma=2).data
    for name, lowest, options in [
        ("lasso", 0.2, {}),
        ("lasso, weak", 0.2, {"hierarchy": "weak", "refit": False}),
        ("lasso, far into the noise", 0.1, {"refit": False}),
    ]:
        yield name, hiersel.lasso("y ~ .^2", data, lambdas=np.geomspace(3, lowest, 100), **options)


def measure(page, fit, file):
    """Each step's time is the best of three walks, and each walk goes up the path and down again."""
    writing = seconds(partial(fit.to_html, file), repeats=2)
    page.goto(file.as_uri())
    page.get_by_text("Step", exact=False).first.wait_for()
    walk = [*range(len(fit.path)), *range(len(fit.path) - 2, 0, -1)]
    times = np.min([page.evaluate(WALK, walk) for _ in range(3)], axis=0)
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

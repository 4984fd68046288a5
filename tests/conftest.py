"""Markers for tests that need a program besides Python, and the report of those that were skipped.

With HIERSEL_REQUIRE_ALL set, as in CI, a skip fails the run unless the test is marked `cran`.
"""

import os
import shutil
import subprocess
from collections import Counter
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

MARKERS = [
    "r: needs R 4.5 with glmnet, MASS and survival, and rpy2",
    "cran(package='hierNet'): needs R and a package that only CRAN has",
    "browser: needs chromium on PATH",
]

# An example in a docstring cannot carry a marker of its own.
EXAMPLES = {"hiersel.r.calls.glmnet": "r", "hiersel.r.calls.hiernet": "cran"}


@cache
def r_packages():
    """The packages of the R on PATH, or none if rpy2 could not use that R."""
    if not shutil.which("Rscript") or not find_spec("rpy2"):
        return set()
    listing = 'if (getRversion() >= "4.5") cat(.packages(all.available = TRUE))'
    return set(subprocess.run(["Rscript", "-e", listing], capture_output=True, text=True).stdout.split())


def lacking(marker):
    """What a marked test needs and this machine does not have."""
    if marker.name == "browser" and not shutil.which("chromium"):
        return "chromium on PATH"
    if marker.name in ("r", "cran") and not r_packages() >= {"glmnet", "MASS", "survival"}:
        return "rpy2 and R 4.5 with glmnet, MASS and survival"
    if marker.name == "cran" and (absent := set(marker.args or ["hierNet"]) - r_packages()):
        return f"{' and '.join(sorted(absent))} from CRAN"
    return None


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in EXAMPLES:
            item.add_marker(EXAMPLES[item.name])
        for need in filter(None, map(lacking, list(item.iter_markers()))):
            item.add_marker(pytest.mark.skip(reason=f"needs {need}"))


def forbidden_skips(reporter):
    skips = reporter.stats.get("skipped", []) if os.environ.get("HIERSEL_REQUIRE_ALL") else []
    return [report.nodeid for report in skips if "cran" not in getattr(report, "keywords", ())]


def pytest_terminal_summary(terminalreporter):
    skips = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skips)
    if reasons:
        terminalreporter.line("Skipped: " + "; ".join(f"{n} ({why})" for why, n in reasons.items()) + ".")
    for name in forbidden_skips(terminalreporter):
        terminalreporter.line(f"HIERSEL_REQUIRE_ALL forbids skipping {name}", red=True)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and forbidden_skips(reporter):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

"""What the R package repeats of the Python package must stay the same. Its behaviour is tested in r/tests."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_r_declares_the_python_dependencies():
    declared = re.search(r"requirements <- c\((.*?)\)", (ROOT / "r/R/python.R").read_text(), re.DOTALL)[1]
    needed = [each for each in PROJECT["dependencies"] if "widget" not in each]
    assert re.findall('"(.*?)"', declared) == needed


def test_the_versions_agree():
    assert f"\nVersion: {PROJECT['version']}\n" in (ROOT / "r/DESCRIPTION").read_text()

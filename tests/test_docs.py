"""The README and the manual: their code runs and prints what they show, and their links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

import hiersel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    """Each block of Python, with the block of text that follows it directly, if there is one."""
    pattern = r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block, shown in code_of(page):
        exec(compile(block, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


def test_the_readme_shows_what_its_example_prints():
    assert all(shown for _, shown in code_of(ROOT / "README.md"))


def test_the_changelog_and_the_packages_agree_on_the_version():
    patterns = {
        "CHANGELOG.md": "^## (.*)",
        "pyproject.toml": '^version = "(.*)"',
        "r/DESCRIPTION": "^Version: (.*)",
    }
    for file, pattern in patterns.items():
        assert re.search(pattern, (ROOT / file).read_text("utf-8"), re.MULTILINE)[1] == hiersel.__version__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

import subprocess

import pytest


@pytest.fixture
def rscript(tmp_path):
    """Runs R code in the test's own folder, and returns the lines that it prints."""

    def run(code):
        (tmp_path / "script.R").write_text(code, encoding="utf-8")
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run

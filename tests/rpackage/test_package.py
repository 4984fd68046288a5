"""The R package's copy of the Python package, and what it repeats. Its behaviour is tested in r/tests."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_r_declares_the_python_dependencies():
    declared = re.search(r"requirements <- c\((.*?)\)", (ROOT / "r/R/python.R").read_text(), re.DOTALL)[1]
    needed = [each for each in PROJECT["dependencies"] if "widget" not in each]
    assert re.findall('"(.*?)"', declared) == needed


def test_the_versions_agree():
    assert f"\nVersion: {PROJECT['version']}\n" in (ROOT / "r/DESCRIPTION").read_text()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for part in ("hiersel", "r"):
        shutil.copytree(
            ROOT / part, folder / part, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.r
@pytest.mark.parametrize(
    ("call", "has_pkgbuild"),
    [
        ('install_git(paste0("file://", getwd()), subdir = "r"', True),
        ('install_git(paste0("file://", getwd()), subdir = "r"', False),
        ('install_local("r"', False),
    ],
)
def test_remotes_installs_the_python_source(repository, tmp_path, call, has_pkgbuild):
    quick = 'c("--no-docs", "--no-byte-compile", "--no-test-load")'
    code = f"remotes::{call}, dependencies = FALSE, force = TRUE, INSTALL_opts = {quick})"
    libraries = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("R_LIBS")]))
    environment = os.environ | {"R_LIBS": libraries, "R_REMOTES_STANDALONE": str(not has_pkgbuild).lower()}
    subprocess.run(["Rscript", "-e", code], cwd=repository, env=environment, check=True, capture_output=True)

    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert files(tmp_path / "hiersel/python/hiersel") == files(repository / "hiersel")

import subprocess
import sys


def test_import_and_forward_selection_load_nothing_heavy():
    code = "import sys, hiersel as h; h.forward('y ~ .^2', h.simulate.turlach().data); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "formulaic" in loaded
    assert not {"numba", "ipywidgets", "anywidget", "matplotlib", "rpy2", "sklearn"}.intersection(loaded)

"""The process that runs R."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import hiersel
from hiersel import HierselError
from hiersel.r import session


@pytest.mark.r
def test_values_come_back_as_they_went(oracle):
    matrix, text = np.arange(6.0).reshape(2, 3), ['"); stop("run', "é`\\\n", "日本"]
    answer = oracle("echo", value={"matrix": matrix, "text": text, "none": None, "flag": True})["value"]
    np.testing.assert_array_equal(answer["matrix"], matrix)
    assert (answer["text"], answer["none"], answer["flag"].tolist()) == (text, None, [True])


@pytest.mark.r
def test_r_is_quiet(oracle, capfd):
    oracle("chatter")
    assert capfd.readouterr() == ("", "")


@pytest.mark.r
@pytest.mark.parametrize(("function", "message"), [("fail", "a fault in R"), ("leave", "status 3")])
def test_r_is_usable_after_an_error_or_an_exit(oracle, function, message):
    with pytest.raises(HierselError, match=message):
        oracle(function)
    assert oracle("echo", value=2)["value"] == 2


@pytest.mark.r
def test_ctrl_c_stops_r_and_leaves_no_stale_answer(oracle):
    oracle("echo", value=1)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            oracle("nap")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert oracle("echo", value=2)["value"] == 2


@pytest.mark.r
def test_a_missing_package_says_what_to_install():
    with pytest.raises(HierselError, match=r'install\.packages\("absent"\)'):
        session.require("absent")


@pytest.mark.parametrize(("has_rpy2", "cure"), [(False, "pip install rpy2"), (True, "r-base=4.5 r-glmnet")])
def test_without_rpy2_or_r_the_error_says_what_to_install(monkeypatch, has_rpy2, cure):
    monkeypatch.setattr(session, "_workers", {})
    monkeypatch.setattr(session, "find_spec", lambda name: has_rpy2)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(HierselError, match=cure):
        hiersel.r.glmnet("y ~ .^2", hiersel.simulate.turlach(50).data)


@pytest.mark.r
def test_the_caller_never_loads_rpy2_and_exits_in_silence():
    code = (
        "import sys, hiersel; hiersel.r.glmnet('y ~ .^2', hiersel.simulate.turlach(50).data);"
        "assert 'rpy2' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.r
def test_a_long_call_shows_a_bar(tmp_path, capsys):
    (script := tmp_path / "nap.R").write_text("nap <- function() { Sys.sleep(1.3); list(done = 1) }")
    for progress in (True, False):
        assert session.call(script, "nap", progress)["done"] == 1
        assert ("R: running, 1 s" in capsys.readouterr().err) == progress

"""Requests that cannot fit, and Ctrl-C."""

import _thread
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError

WIDE = hiersel.simulate.quadratic(20, 10_000).data
MANY_LEVELS = pd.DataFrame(
    {"y": np.arange(20_000.0), "g": np.arange(20_000) % 2000, "h": np.arange(20_000) // 10}
)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ .^5", WIDE, {"hierarchy": "none"}, r"limit|not available"),
        ("y ~ .^9", WIDE, {}, "9 variables or more, and the limit is 8"),
        ("y ~ x1 + ... + x9999999999", WIDE, {}, "limit is 1,000,000"),
        ("y ~ .", WIDE, {"force": ".^2"}, "50,005,000 terms, and the limit is 5,000"),
        ("y ~ .", WIDE, {"force": "x1 + ... + x4000"}, "20 rows cannot determine"),
        ("y ~ 1", MANY_LEVELS, {"force": "factor(g %% 200) * factor(h %% 200)"}, "39,999 columns"),
        ("y ~ bs(x1, 10^6)", WIDE, {}, "1 to 100 columns"),
        ("y ~ factor(g) * factor(h)", MANY_LEVELS, {}, "2,000 levels, and the limit is 1,000"),
    ],
)
def test_a_request_that_cannot_fit_is_refused_before_memory_is_taken(
    studies, formula, data, options, message
):
    tracemalloc.start()
    try:
        with pytest.raises(HierselError, match=message):
            studies["gaussian"].call(formula, data, **options)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_ctrl_c_ends_a_fit_and_the_next_one_works(studies):
    study = studies["gaussian"]
    data = hiersel.simulate.quadratic(400, 2000).data
    before = study.fit("a * b", study.data())
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            study.fit(".^2", data, criterion="cv", folds=200)
    finally:
        timer.cancel()
    pd.testing.assert_series_equal(study.fit("a * b", study.data()).params, before.params)

"""The 8-bit pass of a long scan, against exact integer products and against brute force."""

import os
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

from hiersel.columns import arithmetic, integers, racing, scan
from hiersel.pipeline.tracing import prepare
from hiersel.selection import request

ROUTES = {"this processor's": integers.multiplier, "ONNX Runtime": integers.onnx_multiplier}


@pytest.fixture
def heats(monkeypatch):
    """Makes small scans race, and lists the heats that they ran."""
    for name in ("HEAT_WORK", "HEAT_COLUMNS", "HEAT_PAIRS"):
        monkeypatch.setattr(scan, name, 0)
    ran = []
    monkeypatch.setattr(scan, "plan_heat", lambda *given: ran.append(racing.plan_heat(*given)) or ran[-1])
    return ran


def scanner_of(X, terms=".^2"):
    data = pd.DataFrame(X).add_prefix("x").assign(y=np.arange(len(X)))
    return prepare(request("forward", f"y ~ {terms}", data).sample).problem.scanner


def brute_force(scanner, g, count):
    columns, p = scanner.columns, len(scanner.graph.classes)
    Z = np.clip(columns.read(slice(None)), -4, 4)
    squares = ((Z * g) @ Z.T) ** 2
    squares = np.add.reduceat(np.add.reduceat(squares, columns.starts[:-1]), columns.starts[:-1], axis=1)
    scores = np.sqrt(2 * squares / (np.outer(columns.widths, columns.widths) + 1))
    scores = np.triu(scores * scanner.graph.offers_pairs(np.arange(p), np.arange(p)), 1)
    best = np.argsort(-scores, axis=None)[:count]
    return dict(zip(zip(*(each.tolist() for each in divmod(best, p))), scores.flat[best]))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("height", "width", "n"), [(1, 1, 5), (7, 6, 33), (131, 9, integers.MAX_ROWS)])
def test_products_of_codes_are_exact_even_at_the_extremes(route, height, width, n):
    rng = np.random.default_rng(n)
    values, g = rng.standard_t(2, (height, n)).astype(np.float32), np.ones(n, np.float32)
    values[::3], values[1::3] = 9, -9 * (np.arange(n) % 32 < 2)  # every product large, or all in one lane
    left, right = integers.blank_codes(height, n, np.int8), integers.blank_codes(width, n, np.uint8)
    steps, totals, dither = np.empty(height, np.float32), np.empty(height, np.int32), np.float32(0.999) * g
    integers.round_left(values, 4, g, dither, left, steps, totals)
    integers.round_right(np.resize(values, (width, n)), 4, dither, right)
    assert right.max() == 2 * integers.LEVELS
    assert np.all(np.abs(left[:, :n] - np.clip(values, -4, 4) / (steps[:, None] * 31 / 4)) <= 1.001)
    product = ROUTES[route]()(left, right)[:height, :width]
    np.testing.assert_array_equal(product, left.astype(int) @ right.T)


def test_onnx_runtime_is_told_to_report_nothing_before_it_loads():
    code = (
        "import os, sys; from hiersel.columns.integers import onnx_multiplier\n"
        "class Stop:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'onnxruntime': sys.exit(os.environ.get('ORT_DISABLE_TELEMETRY', 'unset'))\n"
        "sys.meta_path.insert(0, Stop()); onnx_multiplier()"
    )
    clean = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, env=clean).stderr.strip() == b"1"


def linked(rng, n, p):
    return np.repeat(rng.binomial(2, 0.3, (n, p // 10)), 10, axis=1) + rng.binomial(1, 0.1, (n, p))


def with_factors(rng, n, p):
    X = pd.DataFrame(rng.normal(size=(n, p)))
    return X.assign(**{f"f{j}": rng.choice(list("abcd"), n) for j in range(40)}, copy=X[0], constant=1.0)


PREDICTORS = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "skewed": lambda rng, n, p: rng.lognormal(size=(n, p)),
    "rare alleles": lambda rng, n, p: rng.binomial(2, rng.uniform(0.005, 0.1, p), (n, p)),
    "linked": linked,
    "factors": with_factors,
}
GRADIENTS = {
    "normal": lambda rng, n: rng.normal(size=n) * 1e60,
    "heavy tails": lambda rng, n: rng.standard_t(3, n),
    "rare events": lambda rng, n: rng.binomial(1, 0.05, n) + 1e-3 * rng.normal(size=n),
}


@pytest.mark.parametrize("predictors", PREDICTORS)
@pytest.mark.parametrize("gradient", GRADIENTS)
def test_a_race_has_the_winners_of_brute_force(predictors, gradient, heats):
    rng = np.random.default_rng(0)
    scanner, g = scanner_of(PREDICTORS[predictors](rng, 400, 1100)), GRADIENTS[gradient](rng, 400)
    found, expected = scanner.all_pairs(g - g.mean(), 30).by_term, brute_force(scanner, g - g.mean(), 30)
    assert np.count_nonzero(heats[0].g) < 400
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("cached", [0, 2**28])
def test_tall_data_two_sides_and_either_route_give_the_same(cached, heats, monkeypatch):
    monkeypatch.setattr(arithmetic, "MAX_CACHED_BYTES", cached)
    rng = np.random.default_rng(1)
    scanner = scanner_of(rng.binomial(2, 0.3, (4500, 200)), "(x0 + ... + x59) * (x60 + ... + x199)")
    g = rng.permutation(np.resize([1.0, -1.0], 4500)) * rng.uniform(0.9, 1.1, 4500)
    for route in ROUTES.values():
        monkeypatch.setattr(integers, "multiplier", cache(route))
        assert scanner.all_pairs(g, 10).by_term == pytest.approx(brute_force(scanner, g, 10), rel=1e-4)
    assert len(heats) == 2


def test_a_product_among_the_rows_of_least_noise_is_not_thinned_away(heats):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2000, 600))
    X[:, 0] = is_quiet = np.arange(2000) < 400
    g = np.where(is_quiet, 0.2 * np.sign(X[:, 1]), rng.normal(size=2000))
    X[400:, 1] = 0
    scanner = scanner_of(X)
    assert (0, 1) in brute_force(scanner, g - g.mean(), 3)
    assert (0, 1) in scanner.all_pairs(g - g.mean(), 3).terms


def test_bounds_never_come_from_a_heat(heats):
    rng = np.random.default_rng(3)
    scanner, g = scanner_of(rng.lognormal(size=(200, 300))), np.resize([1.0, -1.0], 200)
    hits = scanner.all_pairs(g, 10, bounded=True)
    assert not heats
    np.testing.assert_allclose(hits.scores, scanner.design.strengths(hits.terms, g), rtol=1e-4)


def test_a_heat_on_few_rows_is_not_misled_by_linkage_when_events_are_rare(heats):
    rng = np.random.default_rng(4)
    X = linked(rng, 3000, 500)
    y = rng.binomial(1, 1 / (1 + np.exp(2.5 - 1.5 * (X[:, 5] - 0.7) * (X[:, 305] - 0.7))))
    assert scanner_of(X).all_pairs(y - y.mean(), 5, rows=200).terms[0] == (5, 305)
    assert np.count_nonzero(heats[0].g) == 200


def test_the_stated_strength_is_caught_and_half_of_it_is_mostly_lost():
    rng, n, p = np.random.default_rng(5), 2000, 400
    scanner = scanner_of(rng.binomial(2, 0.3, (n, p)))
    strength = racing.strength_caught(rng.normal(size=n), p * (p - 1) // 2, 5, 100)
    caught = {1: 0, 0.5: 0}
    for share in caught:
        for j in range(40):
            product = scanner.design.stack([(j, j + 100)]).values[0]
            g = share * strength / n**0.5 * product + rng.normal(size=n)
            caught[share] += (j, j + 100) in scanner.all_pairs(g - g.mean(), 5, rows=100).terms
    assert caught[1] >= 32
    assert caught[0.5] <= 20

import numpy as np
import pytest

from hiersel import simulate
from hiersel.columns import arithmetic, scan
from hiersel.pipeline.tracing import prepare
from hiersel.selection import request
from tests.reference import columns


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    for name, size in {"PANEL": 48, "TILE": 16, "TILE_CELLS": 256}.items():
        monkeypatch.setattr(scan, name, size)
    monkeypatch.setattr(arithmetic, "ROWS", 64)


def set_up(terms, factors=0):
    data = simulate.quadratic(150, 70, {}, predictors="uniform", rho=0.4).data
    rng = np.random.default_rng(0)
    for j in range(factors):
        data[f"x{9 * j + 2}"] = rng.permutation(np.resize(list("abc"), 150))
    weights, g = rng.uniform(0.5, 2, 150), rng.standard_normal(150) * 1e60
    problem = prepare(request("forward", f"y ~ {terms}", data, weights=weights).sample).problem
    g -= g.mean()

    def strength(term):
        block = columns(data, ":".join(data.columns[list(term)]), weights)
        return np.linalg.norm(g @ block) / block.shape[1] ** 0.5

    return problem, g, strength


@pytest.mark.parametrize("terms", [".^2", "x1 * (.)", "(x1 + ... + x9)^2 + (x10 + ... + x70)^2"])
def test_the_scan_finds_the_strongest_offered_pairs(terms):
    problem, g, _ = set_up(terms)
    pairs = [term for term in problem.graph.terms(2) if term[0] != term[1]]
    strengths = problem.design.strengths(pairs, g)
    best = np.argsort(-strengths)[:12]
    hits = problem.scanner.all_pairs(g, 12, bounded=True)
    assert hits.terms == [pairs[i] for i in best]
    np.testing.assert_allclose(hits.scores, strengths[best], rtol=1e-4)


def test_strengths_are_those_of_the_columns_and_the_scan_bounds_them_for_factors():
    problem, g, strength = set_up(".^2", factors=4)
    left = np.array([0, 1, 10])
    hits = problem.scanner.pairs(left, np.arange(20), g, 1000, bounded=True)
    assert len(hits.terms) == 3 * 17 + 3
    expected = np.array([strength(pair) for pair in hits.pairs])
    np.testing.assert_allclose(
        problem.design.strengths([tuple(sorted(p)) for p in hits.pairs.tolist()], g), expected
    )
    assert np.all(hits.scores >= expected * (1 - 1e-6))
    squares = problem.scanner.squares(np.arange(20), g, 100)
    assert len(squares.terms) == 17
    np.testing.assert_allclose(squares.scores, [strength(term) for term in squares.terms])


def test_each_variable_gets_its_best_partners():
    problem, g, _ = set_up(".^2")
    Z, left = problem.design.columns.read(slice(None)), np.array([3, 40])
    scores = np.abs((Z[left] * g) @ Z.T)
    scores[[0, 1], left] = 0
    hits = problem.scanner.pairs(left, np.arange(70), g, 2, per_variable=True)
    expected = {(j, k) for j, row in zip(left, scores) for k in np.argsort(-row)[:2]}
    assert set(map(tuple, hits.pairs)) == expected


def test_several_gradients_give_the_root_mean_square_and_the_scan_bounds_it():
    problem, g, _ = set_up(".^2", factors=2)
    design, G = problem.design, np.array([g, g[::-1], np.roll(g, 7)])
    terms = [(0,), (1,), (0, 0), (0, 1), (2, 3), (1, 10)]
    for measure in (lambda g: design.strengths(terms, g), design.columns.strengths):
        np.testing.assert_allclose(measure(G), np.mean([measure(row) ** 2 for row in G], axis=0) ** 0.5)
    hits = problem.scanner.all_pairs(G, 30, bounded=True)
    assert len(hits.terms) == 30
    assert np.all(hits.scores >= design.strengths(hits.terms, G) * (1 - 1e-6))

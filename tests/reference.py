"""Slow, plain constructions that the solvers' tests compare with."""

import itertools
import re
from functools import cache

import numpy as np
import pandas as pd


def mixed_frame(seed, n=120, p=5):
    """Skewed and correlated numbers a, b, …, a factor g, weights w, an offset o, and a response y."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    X[:, 1] = np.exp(X[:, 1] / 2)
    data = pd.DataFrame(X * rng.uniform(0.5, 3, p) + rng.normal(0, 2, p), columns=list("abcdefhijk"[:p]))
    data["g"] = rng.permutation(np.resize(list("pqr"), n))
    signal = X[:, 0] + X[:, 1] + X[:, 0] * X[:, 2] + (data["g"] == "q") * (1 + X[:, 0])
    return data.assign(w=rng.uniform(0.5, 2, n), o=rng.normal(0, 0.3, n), y=signal + rng.standard_normal(n))


@cache
def variables(term):
    """'a:b' is [a, b], and 'I(a^2)' is [a, a]. So is 's(a)', which is a child of a as the square is."""
    if curve := re.fullmatch(r"s\((\w+)\)", term):
        return [curve[1]] * 2
    powers = [re.fullmatch(r"I\((\w+)\^(\d)\)|(\w+)", part).groups() for part in term.split(":")]
    return [name for base, power, plain in powers for name in [base or plain] * int(power or 1)]


def all_terms(numbers, factors=()):
    pairs = [f"{a}:{b}" for a, b in itertools.combinations([*numbers, *factors], 2)]
    return [*numbers, *factors, *pairs, *(f"I({a}^2)" for a in numbers)]


def is_admitted(term, model, hierarchy):
    names, present = variables(term), [sorted(variables(other)) for other in model]
    found = [sorted(parent) in present for parent in itertools.combinations(names, len(names) - 1)]
    return len(names) == 1 or {"strong": all(found), "weak": any(found), "none": True}[hierarchy]


def orthonormal(block, weights):
    centred = block - np.average(block, axis=0, weights=weights)
    root = np.sqrt(weights / weights.sum())[:, None]
    return np.linalg.qr(centred * root)[0] / root


def columns(data, term, weights=None):
    """A term's centred, orthonormal columns, made from centred variables, as (n, width)."""
    weights = np.ones(len(data)) if weights is None else np.asarray(weights)
    product = np.ones((len(data), 1))
    for name in variables(term):
        block = orthonormal(pd.get_dummies(data[[name]], drop_first=True).to_numpy(float), weights)
        product = np.einsum("ij,ik->ijk", product, block).reshape(len(data), -1)
    return orthonormal(product, weights)


def matrix(data, terms, weights=None):
    return np.column_stack([np.ones(len(data)), *(columns(data, term, weights) for term in terms)])

"""Fits of every shape that the explorer must draw, and a browser to draw them in."""

import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from playwright.sync_api import sync_playwright

import hiersel

MARKUP = [
    "<img src=x onerror=window.hacked=1>",
    "</script><script>window.hacked=1</script>",
    r"<!-- $\frac$ &amp;",
]


@cache
def trial():
    rng, n = np.random.default_rng(3), 600
    data = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n),
            "dose": rng.gamma(6, 0.5, n),
            "weight": rng.normal(75, 9, n),
            "smoker": rng.integers(0, 2, n),
            "arm": rng.choice(["high", "low", "placebo"], n),
            "site": rng.choice(["east", "north", "south", "west"], n),
        }
    )
    age, dose, weight = (data.age - 50) / 17, data.dose - 3, (data.weight - 75) / 9
    high, east = data.arm == "high", data.site == "east"
    eta = age + 0.7 * age * dose - 0.5 * age**2 + high * (1 + dose) + 1.5 * high * east + 0.5 * weight
    return data.assign(
        y=eta + rng.normal(0, 0.5, n),
        triple=age * dose * weight + high * age * dose + rng.normal(0, 0.5, n),
        cured=np.where(rng.logistic(size=n) < eta, "yes", "no"),
        years=rng.uniform(1, 3, n),
        visits=rng.poisson(np.exp(1 + eta / 4)),
        time=rng.exponential(np.exp(-eta)),
        event=rng.random(n) < 0.8,
        grade=pd.cut(rng.logistic(eta), [-99, -1, 0, 2, 99], labels=["none", "mild", "bad", "worst"]),
        kind=np.array(["a", "b", "c"])[
            (np.array([0 * eta, eta, age - dose]) + rng.gumbel(size=(3, n))).argmax(axis=0)
        ],
    )


def renamed(names, levels):
    data = trial()[["y", "age", "dose", "arm", "weight"]]
    data = data.assign(arm=data.arm.map(dict(zip(["high", "low", "placebo"], levels))))
    return hiersel.forward("y ~ .^2", data.rename(columns=dict(zip(["age", "dose", "arm"], names))))


def sixty_terms():
    effects = {f"x{j}": 2 - j / 25 for j in range(1, 31)}
    effects |= {f"x{j}:x{(7 * j + 3) % 30 + 1}": (-1) ** j * (0.5 + j / 30) for j in range(1, 31)}
    return hiersel.forward("y ~ .^2", hiersel.simulate.quadratic(1200, 40, effects).data)


def irregular(formula, force=None):
    """With a curve in age, a kind of smoker in two rows, and no high arm in the north."""
    data = trial().query("arm != 'high' or site != 'north'").reset_index(drop=True)
    data["y"] += 2 * np.sin(data.age / 7) + data.weight * (data.smoker == 1) / 9
    data["smoker"] = np.where(data.index < 2, "lapsed", np.where(data.smoker, "yes", "no"))
    return hiersel.forward(formula, data, force=force)


def many_levels():
    names = ["Northpark_Villa", "Northridge", "Northridge_Heights"]
    names += [f"South_and_West_of_the_{k}_State_University_Campus" for k in range(101, 126)]
    codes = np.arange(len(trial())) % len(names)
    data = trial().assign(district=np.array(names)[codes], y=trial().y + 3 * np.sin(codes))
    return hiersel.forward("y ~ age * dose + district + arm", data)


def mimic():
    """A curve in a, which the product with its twin b would mimic, beside a true product."""
    rng = np.random.default_rng(0)
    a, b, c, d, noise = rng.standard_normal((5, 500))
    data = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * b, "c": c, "d": d})
    return hiersel.forward("y ~ .^2", data.assign(y=np.exp(a / 1.2) + data.b + c + d + c * d + noise))


ALL = "(age + dose + weight + smoker + arm + site)^2"
LONG = "Systolic blood pressure at the {} visit, seated, in millimetres of mercury"
FITS = {
    "nothing offered": lambda: hiersel.forward("y ~ 1", trial()),
    "empty": lambda: hiersel.forward("y ~ .^2", hiersel.simulate.quadratic(200, 8, {}).data).at(0),
    "three terms": lambda: hiersel.forward("y ~ age * dose", trial(), squares=False),
    "sixty terms": sixty_terms,
    "factors": lambda: hiersel.forward(f"y ~ {ALL}", trial()),
    "curve and rare level": lambda: irregular("y ~ s(age) + weight * smoker"),
    "empty cell": lambda: irregular("y ~ arm * site + smoker", "arm:site"),
    "empty cell in a three-way": lambda: irregular("triple ~ age * arm * site + dose", "age:arm:site + dose"),
    "empty cell of a number": lambda: hiersel.forward(
        "y ~ smoker * arm",
        trial().query("smoker == 1 or arm != 'low'").eval("smoker = smoker + 1"),
        force="smoker:arm",
    ),
    "many levels": many_levels,
    "mimic": mimic,
    "long names": lambda: renamed(*2 * [[LONG.format(k) for k in ("first", "second", "third")]]),
    "markup": lambda: renamed(MARKUP, MARKUP),
    "weak": lambda: hiersel.forward(f"y ~ {ALL}", trial(), hierarchy="weak"),
    "no hierarchy": lambda: hiersel.lasso(f"y ~ {ALL}", trial(), hierarchy="none", refit=False),
    "spline": lambda: hiersel.forward("y ~ bs(age, 4) * dose + log(weight)", trial()),
    "three-way": lambda: hiersel.forward("triple ~ (age + dose + weight + arm)^3", trial()),
    "cross-validated": lambda: hiersel.lasso(f"y ~ {ALL}", trial(), criterion="cv", folds=3),
    "binomial": lambda: hiersel.forward(f"cured ~ {ALL}", trial(), family="binomial"),
    "poisson": lambda: hiersel.forward(f"visits ~ {ALL} + offset(log(years))", trial(), family="poisson"),
    "cox": lambda: hiersel.forward(f"Surv(time, event) ~ {ALL}", trial(), family="cox", force="smoker"),
    "ordinal": lambda: hiersel.forward(f"grade ~ {ALL}", trial(), family="ordinal"),
    "multinomial": lambda: hiersel.forward(f"kind ~ {ALL}", trial(), family="multinomial"),
    "convex": lambda: hiersel.convex(f"y ~ {ALL}", trial(), criterion="bic"),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def data():
    return trial()


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def fits():
    return cache(lambda name: FITS[name]())


@pytest.fixture(params=FITS)
def any_fit(request, fits):
    return fits(request.param)


# Playwright keeps an event loop running, which would break later tests if it outlived the module.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))

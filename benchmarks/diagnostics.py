"""How often the paper's tools give the right verdict, and what they cost.

python -m benchmarks.diagnostics
"""

from functools import partial

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import seconds, show
from hiersel.simulate import quadratic, turlach

FORMULA = "y ~ .^2"
DRAWS = 100
STRONG = {"x1": 2, "x2": 2, "x3": 2, "x1:x2": 1}
SHAPES = [(442, 10), (500, 5000), (500, 50_000), (200_000, 30)]


def shares(outcome):
    """The mean over draws of each thing that `outcome(seed)` reports."""
    return pd.DataFrame(map(outcome, range(DRAWS))).mean().to_dict()


def on_turlach(c, seed):
    data = turlach(c=c, seed=seed).data
    staged, default = hiersel.forward(FORMULA, data, two_stage=True), hiersel.forward(FORMULA, data)
    return {
        "two-stage finds x1": "x1" in staged.terms,
        "default finds x1": "x1" in default.terms,
        "missed puts x1² first": staged.missed().term[0] == "I(x1^2)",
        "check names x1": "x1" in hiersel.check_two_stage(FORMULA, data).hidden,
        "heredity at 0": default.heredity().strong,
        "heredity at c": default.heredity({"x1": c}).strong,
    }


def heavy_tailed(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_t(3, (300, 20))).add_prefix("x")
    return data.assign(y=2 * (data.x1 + data.x2 + data.x3) + 0.5 * data.x1 * data.x2 + rng.normal(size=300))


def drawn(n, p, effects=STRONG, **options):
    return lambda seed: quadratic(n, p, effects, seed=seed, **options).data


def checked(draw, family, seed):
    formula = "Surv(time, event) ~ .^2" if family == "cox" else FORMULA
    check = hiersel.check_two_stage(formula, draw(seed), family=family)
    return {"alarm": not check.justified, "symmetry fails": not check.symmetric, "hidden": not check.visible}


def alarms():
    mild = {"x1": 0.7, "x2": 0.7, "x3": 0.7, "x1:x2": 0.3}
    cases = {
        "normal, 200 × 10": (drawn(200, 10), "gaussian"),
        "uniform, 1000 × 10": (drawn(1000, 10, predictors="uniform", sigma=0.1), "gaussian"),
        "t with 3 df, 300 × 20": (heavy_tailed, "gaussian"),
        "the note's model, 200 × 1000": (
            lambda s: quadratic(200, 1000, rho=0.5, sigma=2, seed=s).data,
            "gaussian",
        ),
        **{f"{f}, 400 × 10": (drawn(400, 10, mild, family=f), f) for f in ("binomial", "poisson", "cox")},
        "skewed: lognormal, 100 × 10": (drawn(100, 10, predictors="lognormal"), "gaussian"),
        "skewed: genotypes, 300 × 100": (drawn(300, 100, predictors="genotype"), "gaussian"),
    }
    for name, (draw, family) in cases.items():
        yield {"data": name, **shares(partial(checked, draw, family))}


def costs():
    for n, p in SHAPES:
        data = quadratic(n, p, rho=0.5, sigma=2).data
        fit = hiersel.forward(FORMULA, data)
        forward, check = (
            seconds(partial(f, FORMULA, data)) for f in (hiersel.forward, hiersel.check_two_stage)
        )
        row = {"n × p": f"{n} × {p}", "forward": forward, "check_two_stage": check, "ratio": check / forward}
        tools = ("importance", "recode", "heredity", "missed")
        yield row | {name: seconds(getattr(fit, name), repeats=3) for name in tools}


def main():
    rows = [{"c": c, **shares(partial(on_turlach, c))} for c in (0.5, 0.3)]
    show(f"Turlach's example, 1000 × 10, σ = 0.1: shares of {DRAWS} draws", rows)
    show(f"check_two_stage: shares of {DRAWS} draws", alarms())
    show("Seconds", costs())


if __name__ == "__main__":
    main()

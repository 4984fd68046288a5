"""A selection among 12.5 million terms, on simulated data whose answer is known."""

import time

import hiersel


def main() -> None:
    effects = {"x1": 2.0, "x3": 2.0, "x1:x3": 1.5, "x70:x900": 2.0, "I(x40^2)": 1.0}
    data, truth = hiersel.simulate.quadratic(500, 5000, effects, rho=0.5, sigma=2)
    start = time.perf_counter()
    fit = hiersel.forward("y ~ (x1 + ... + x5000)^2", data)
    elapsed = time.perf_counter() - start
    print(fit.summary())
    print(f"\nThe true model: {' + '.join(f'{size:g}·{term}' for term, size in effects.items())}")
    print(f"Found {'exactly' if fit.terms == truth else 'in part'}, in {elapsed:.2f} seconds.")


if __name__ == "__main__":
    main()

"""Fits the rates of a predator-prey model to noisy counts, through an adaptive ODE solver.

The solver is ordinary Python: it rejects steps, changes their size, and fills in an array. Hypha
differentiates it, and SciPy's optimizer uses the gradient. It needs SciPy.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

import hypha

Array = np.ndarray
START = np.array([10.0, 5.0])
TIMES = np.linspace(0, 12, 25)


def solve(
    slope: Callable[[Array], Array], y: Array, times: Array, tolerance: float = 1e-8
) -> Array:
    """The Bogacki-Shampine method, which estimates each step's error from a second formula."""
    states = np.empty((len(times), len(y)))
    t, step = times[0], 0.1
    for i, end in enumerate(times):
        while t < end:
            h = min(step, end - t)
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + 3 * h / 4 * k2)
            new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            error = h * np.max(np.abs(-5 * k1 + 6 * k2 + 8 * k3 - 9 * slope(new))) / 72
            if error <= tolerance:
                t, y = t + h, new
            # The size of a step is the solver's own affair, and no part of the model.
            step = hypha.stop_gradient(h * min(4.0, 0.9 * (tolerance / (error + 1e-30)) ** (1 / 3)))
        states[i] = y
    return states


def populations(rates: Array) -> Array:
    birth, predation, death, growth = rates

    def slope(y: Array) -> Array:
        prey, predators = y
        return np.array(
            [prey * (birth - predation * predators), predators * (growth * prey - death)]
        )

    return solve(slope, START, TIMES, tolerance=1e-5)


def misfit(log_rates: Array, counts: Array) -> float:
    return float(np.mean(np.log(populations(np.exp(log_rates)) / counts) ** 2))


def main() -> Array:
    true_rates = np.array([1.0, 0.2, 1.5, 0.1])
    noise = np.exp(0.02 * np.random.default_rng(0).standard_normal((len(TIMES), 2)))
    counts = hypha.jit(populations)(true_rates) * noise
    guess = np.log([0.9, 0.15, 1.4, 0.12])
    found = minimize(
        hypha.value_and_grad(misfit), guess, args=(counts,), jac=True, method="L-BFGS-B"
    )
    print(f"true rates {true_rates}, fitted {np.exp(found.x).round(3)} in {found.nit} iterations")
    return np.exp(found.x)  # type: ignore[no-any-return]


if __name__ == "__main__":
    main()

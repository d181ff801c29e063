"""Probabilities and log-odds that stay finite at 0 and 1."""

import numpy as np

from fusion_heads.errors import InputError

_FLOOR = 1e-12
PRIORS = (0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)  # what calibration tries


def log_probability(p: np.ndarray | float) -> np.ndarray:
    return np.log(np.maximum(p, _FLOOR))


def logit(p: np.ndarray | float) -> np.ndarray:
    return log_probability(p) - log_probability(1 - p)


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))


def logistic_fit(
    design: np.ndarray,
    target: np.ndarray,
    importance: np.ndarray | float = 1.0,
    ridge: float = 1.0,
    fixed: dict[int, float] | None = None,
) -> np.ndarray:
    """The weights [F] with which `sigmoid(design @ weights)` best gives `target` [N]. The first stays positive.

    `fixed` holds some of them, by index, at a value.
    """
    from scipy.optimize import minimize  # slow to import

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z = design @ weights
        value = (importance * (np.logaddexp(0, z) - target * z)).sum() + ridge * weights @ weights / 2
        return value / len(z), ((importance * (sigmoid(z) - target)) @ design + ridge * weights) / len(z)

    start = np.eye(design.shape[1])[0]
    bounds = {0: (1e-3, None)} | {index: (value, value) for index, value in (fixed or {}).items()}
    return minimize(loss, start, jac=True, bounds=[bounds.get(index, (None, None)) for index in range(len(start))]).x


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")

"""Probabilities and log-odds that stay finite at 0 and 1."""

import numpy as np

from fusion_heads.errors import InputError

_FLOOR = 1e-12
_LEAST_FOR_A_CLASS = 30
_CLASS_RIDGE = 3.0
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
    centre: np.ndarray | None = None,
) -> np.ndarray:
    """The coefficients [F] with which `sigmoid(design @ coefficients)` best gives `target` [N].

    The first stays positive. `fixed` holds some, by index, at a value. `ridge` pulls them towards `centre`, or 0.
    """
    from scipy.optimize import minimize  # slow to import

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        z = design @ coefficients
        away = coefficients if centre is None else coefficients - centre
        value = (importance * (np.logaddexp(0, z) - target * z)).sum() + ridge * away @ away / 2
        gradient = (importance * (sigmoid(z) - target)) @ design + ridge * away
        return value / len(z), gradient / len(z)

    start = np.eye(design.shape[1])[0] if centre is None else centre
    bounds = {0: (1e-3, None)} | {index: (value, value) for index, value in (fixed or {}).items()}
    return minimize(loss, start, jac=True, bounds=[bounds.get(index, (None, None)) for index in range(len(start))]).x


def class_fits(design: np.ndarray, hit: np.ndarray, labels: np.ndarray, shared: np.ndarray) -> dict[int, np.ndarray]:
    """A logistic fit for each class with enough hits and false positives, pulled towards the `shared` one."""
    fits = {}
    categories, hits = np.unique(labels[hit], return_counts=True)
    for category in categories[hits >= _LEAST_FOR_A_CLASS].tolist():
        own = labels == category
        if not own.all() and (~hit[own]).sum() >= _LEAST_FOR_A_CLASS:
            fits[category] = logistic_fit(design[own], hit[own], ridge=_CLASS_RIDGE, centre=shared)
    return fits


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")

"""Logarithms of probabilities that stay finite at 0 and 1."""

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


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")

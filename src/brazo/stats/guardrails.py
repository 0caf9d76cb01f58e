"""Metrics that an arm must not harm."""

import numpy as np

from brazo.stats.verdict import Verdict


def guardrail_alpha(alpha: float, guardrails: int) -> float:
    """They share alpha, so that is the chance that any of them ever blames a harmless arm."""
    return alpha / guardrails


def harmed_by(verdict: Verdict) -> np.ndarray:
    """The arms that are worse than the control on a guardrail or, with no control, than any arm."""
    return verdict.beaten if verdict.from_control is None else verdict.worse

"""Metrics that an arm must not harm."""

import numpy as np

from brazo.stats.verdict import Question, Verdict


def guardrail_alpha(alpha: float, guardrails: int) -> float:
    """They share alpha, so that is the chance that any of them ever blames a harmless arm."""
    return alpha / guardrails


def harmed_by(verdict: Verdict) -> np.ndarray:
    """The arms that are worse than the control on a guardrail or, with no control, than any arm."""
    return verdict.beaten if verdict.from_control is None else verdict.worse


def within_tolerance(verdict: Verdict, question: Question) -> np.ndarray:
    """The arms whose harm, beside the control or else any arm, is surely within the tolerance."""
    arms = np.arange(verdict.rivals.shape[-1])
    if verdict.from_control is not None:
        worst = verdict.from_control.oriented(question.sign).high
        return np.asarray((worst < question.tolerance) | (arms == question.control))
    _, least, worst = verdict.differences.oriented(question.sign)
    leads_safely = ((least > -question.tolerance) | ~verdict.rivals).all(axis=-1, keepdims=True)
    is_leader = arms == np.asarray(verdict.leader)[..., None]
    return np.where(is_leader, leads_safely, worst < question.tolerance)

"""Gives each policy the cheapest player that its methods allow."""

import inspect
from typing import Any

from brazo.engine.players.affine import is_affine
from brazo.engine.players.base import (
    Clairvoyant,
    Leaderboard,
    Player,
    Scheduled,
)
from brazo.engine.players.rising import RisingPlayer
from brazo.engine.players.scanners import AffineScanner, Sampler, Scanner
from brazo.engine.players.surveying import SurveyPlayer
from brazo.engine.players.tails import TailSampler
from brazo.engine.players.weighing import ContextPlayer, WeightPlayer
from brazo.engine.shortcuts.slopes import slope_for

FEWEST_FOR_TAILS = 3


def player_for(policy: Any, arms: int, horizon: float) -> Player:
    if policy.clairvoyant:
        return Clairvoyant(policy)
    if policy.overrides("schedule"):
        return Scheduled(policy)
    if policy.overrides("weigh"):
        return (ContextPlayer if policy.contextual else WeightPlayer)(policy)
    if policy.surveys:
        return SurveyPlayer(policy)
    if not policy.users_own:  # a subclass of a built-in policy may have changed its score
        if slope := slope_for(policy, arms, horizon):
            return RisingPlayer(policy, slope)
        if policy.name == "thompson" and arms >= FEWEST_FOR_TAILS:
            return TailSampler(policy)
    if is_affine(policy):
        return AffineScanner(policy)
    arguments = len(inspect.signature(policy.score).parameters)
    return (Leaderboard, Scanner, Sampler)[arguments - 1](policy)

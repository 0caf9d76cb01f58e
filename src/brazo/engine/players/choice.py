"""Gives each policy the cheapest player that its methods allow."""

import inspect
from typing import Any

from brazo._base.errors import InputError
from brazo.engine.players import slates
from brazo.engine.players.affine import is_affine
from brazo.engine.players.armwise import ArmwisePlayer
from brazo.engine.players.base import (
    Clairvoyant,
    Leaderboard,
    Player,
    Scheduled,
)
from brazo.engine.players.relay import Relay
from brazo.engine.players.rising import RisingPlayer
from brazo.engine.players.scanners import AffineScanner, NormalQuantileScanner, Sampler, Scanner
from brazo.engine.players.steady import SteadyPlayer
from brazo.engine.players.surveying import SurveyPlayer
from brazo.engine.players.tails import TailSampler
from brazo.engine.players.weighing import ContextPlayer, WeightPlayer
from brazo.engine.shortcuts.slopes import slope_for

FEWEST_FOR_TAILS = 3


def player_for(
    policy: Any, arms: int, horizon: float, shortcuts: bool = True, alike: bool = False
) -> Player:
    """Without `shortcuts`, every score is worked out in every round in which it may have moved.

    `horizon` is the longest, and with `alike` it is every run's.
    """
    if policy._in_python:
        return Relay(policy, arms)
    if policy.clairvoyant:
        return Clairvoyant(policy)
    if policy.overrides("schedule"):
        return Scheduled(policy)
    if policy._armwise and shortcuts and not policy.users_own:
        return ArmwisePlayer(policy)
    if policy.overrides("weigh"):
        return (ContextPlayer if policy.contextual else WeightPlayer)(policy)
    if policy.surveys:
        return SurveyPlayer(policy)
    if shortcuts and not policy.users_own:  # a subclass may have changed a built-in's score
        if slope := slope_for(policy, arms, horizon):
            return RisingPlayer(policy, slope)
        if policy.name == "bayes-ucb" and policy.family.is_normal:
            return NormalQuantileScanner(policy)
        if policy.name == "moss" and alike:
            return SteadyPlayer(policy, arms, horizon)
        if policy.name == "thompson" and arms >= FEWEST_FOR_TAILS:
            return TailSampler(policy)
    if shortcuts and is_affine(policy):
        return AffineScanner(policy)
    return (Leaderboard, Scanner, Sampler)[_arguments(policy) - 1](policy)


def slate_player_for(policy: Any, arms: int, slots: int) -> Player:
    if policy._in_python:
        return Relay(policy, arms, slots)
    if policy.clairvoyant:
        return slates.ClairvoyantSlatePlayer(policy, slots)
    if policy.name == "round-robin" and not policy.users_own:
        return slates.RotatingSlatePlayer(policy, slots)
    if policy.overrides("schedule") or policy.overrides("weigh"):
        raise InputError(
            f"{policy.name} gives the arms no scores to rank, so it cannot fill several slots."
        )
    if policy.surveys:
        return slates.SurveySlatePlayer(policy, slots)
    kinds = slates.SteadySlatePlayer, slates.SlatePlayer, slates.RandomSlatePlayer
    return kinds[_arguments(policy) - 1](policy, slots)


def _arguments(policy: Any) -> int:
    return len(inspect.signature(policy.score).parameters)

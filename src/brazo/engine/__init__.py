"""Plays compiled policies. Other packages use only the names listed here.

They load on first use, so that defining a policy does not import numba.
"""

lazy from .leaping.choice import leaper_for
lazy from .players.choice import player_for, slate_player_for
lazy from .players.tracing import Tracer
lazy from .random.draws import Random
lazy from .random.shapes import NO_SHAPE, gamma_shape
lazy from .run_view import Run
lazy from .scheduling import Lag, Schedule, cost, working_memory
lazy from .scoreboard import Scoreboard
lazy from .session import ARM, FADE, NO_ARM, ODDS, PREDICT, REWARD, ROUND, TAKE
lazy from .stepping import SteppedRun, bits
lazy from .views import Arm, Now, Peers
lazy from .workers import Task, available_cores, play_here, run_tasks
lazy from .worlds.base import World
lazy from .worlds.changing import ChangingWorld
lazy from .worlds.contextual import LinearWorld, TableWorld
lazy from .worlds.relay import RelayWorld
lazy from .worlds.replay import ReplayWorld
lazy from .worlds.slates import slate_world

__all__ = [
    "ARM",
    "FADE",
    "NO_ARM",
    "NO_SHAPE",
    "ODDS",
    "PREDICT",
    "REWARD",
    "ROUND",
    "TAKE",
    "Arm",
    "ChangingWorld",
    "Lag",
    "LinearWorld",
    "Now",
    "Peers",
    "Random",
    "RelayWorld",
    "ReplayWorld",
    "Run",
    "Schedule",
    "Scoreboard",
    "SteppedRun",
    "TableWorld",
    "Task",
    "Tracer",
    "World",
    "available_cores",
    "bits",
    "cost",
    "gamma_shape",
    "leaper_for",
    "play_here",
    "player_for",
    "run_tasks",
    "slate_player_for",
    "slate_world",
    "working_memory",
]

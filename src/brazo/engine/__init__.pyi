from .leaping.choice import leaper_for
from .players.choice import player_for, slate_player_for
from .players.tracing import Tracer
from .random.draws import Random
from .random.shapes import NO_SHAPE, gamma_shape
from .run_view import Run
from .scheduling import Lag, Schedule, cost, working_memory
from .scoreboard import Scoreboard
from .session import ARM, FADE, NO_ARM, ODDS, PREDICT, REWARD, ROUND, TAKE
from .stepping import SteppedRun, bits
from .views import Arm, Now, Peers
from .workers import Task, available_cores, play_here, run_tasks
from .worlds.base import World
from .worlds.changing import ChangingWorld
from .worlds.contextual import LinearWorld, TableWorld
from .worlds.relay import RelayWorld
from .worlds.replay import ReplayWorld
from .worlds.slates import slate_world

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

"""What an experiment keeps between calls, beside its settings, its arms and its rows.

It is stored as JSON. Each part names the file that changes it.
"""

from dataclasses import dataclass, field

from brazo.stats.inquiry import EarlierRace, KeptHarm, Upload

Place = tuple[float, int]  # a decision's time and number; decisions close in this order
NEVER = 1e300  # JSON has no infinity
START: Place = (-NEVER, 0)
END: Place = (NEVER, 0)


@dataclass
class Answers:
    """What became of the rewards that were sent. Changed by rewarding.py."""

    accepted: int = 0
    duplicate: int = 0
    late: int = 0
    unknown: int = 0
    ignored: int = 0
    early: int = 0
    full: int = 0
    conflicting: int = 0  # duplicates with another value
    several: bool = False  # whether a decision that could close early has had two
    uploads: dict[str, Upload] = field(default_factory=dict)  # each metric's latest


@dataclass
class ArmCounts:
    served: int = 0
    closed: int = 0
    late: int = 0  # rewards
    forgotten: int = 0


@dataclass
class Batch:
    end: int  # the number of decisions at which the split next changes
    split: list[float]
    left: list[int] | None = None  # each arm's places in the block that is being dealt


@dataclass
class Served:
    """Changed by serving.py."""

    decisions: int = 0
    started: float = 0.0  # the time of the first
    has_reservations: bool = False
    batch: Batch | None = None
    features: dict[str, int] = field(default_factory=dict)  # what each has held, as bits
    cut: int = 0  # contexts with features past the limit


@dataclass
class Frontier:
    """How far decisions have closed. Changed by ledger.py."""

    place: Place = START
    closed: int = 0
    due: float = -NEVER  # nothing more can close before this time
    expired: float = -NEVER  # the time of the last decision that closed by running out of time
    stepped: float = -NEVER  # when a passing call last did some work, and
    rest: float = 0.0  # for how many seconds the next need not
    behind_since: float | None = None  # when the clock was first seen to be before `expired`


@dataclass
class Taught:
    """The policy has learned the decisions between two places. Changed by teaching.py."""

    after: Place = START
    up_to: Place = START
    warm: int | None = None  # rows of a warm start


@dataclass
class Model:
    """How far a contextual model has come. Changed by contextual.py."""

    lesson: tuple[int, int] = (0, 0)  # the last one's position and stamp
    saved: int = 0
    faded_to: float | None = None
    relearn_at: float | None = None


@dataclass
class Paused:
    arm: str | None
    everyone: bool


@dataclass
class Operations:
    """What the operator has done. Changed by operations.py."""

    starters: int  # how many arms there were when the first decision was made
    widths: list[tuple[int, int]]  # as in `Looks`
    witnesses: dict[int, int] = field(default_factory=dict)  # as in `Inquiry`
    earlier_races: list[EarlierRace] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)  # how many decisions there were at each stop
    discarded: list[tuple[float, float]] = field(default_factory=list)  # from and before
    kept_harm: list[KeptHarm] = field(default_factory=list)
    windows: list[float] = field(default_factory=list)  # the earlier ones
    exposure: float | None = None
    split_was_set: bool = False
    split: dict[str, float] | None = None
    pause: Paused | None = None
    despite_harm: bool = False  # whether it was concluded on an arm that is known to be harmful
    stopped_from: str | None = None  # the state in which a verdict stopped it
    stop_is_firm: bool = False  # whether that stop outlasts its verdict
    overruled: str | None = None  # the arm of a stop that `resume` has undone


@dataclass
class Claims:
    winner: str | None = None
    good_enough: str | None = None
    better_than_control: list[str] = field(default_factory=list)
    worse_than_control: list[str] = field(default_factory=list)
    futile: bool = False
    final: bool = False


@dataclass
class Standing:
    """What serving needs of the last review. verdicts.py replaces it whole, and no review reads
    it, so it cannot affect a verdict.
    """

    claims: Claims = field(default_factory=Claims)
    harmed: dict[str, list[str]] = field(default_factory=dict)
    ruled_out: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    runner_up: str | None = None
    stop_on: str | None = None
    since: int = 0  # the closed decisions before the last change
    trial_looks: int = 0


@dataclass
class Review:
    """The review that is under way, or the last. Changed by reviewing.py."""

    number: int = 0
    closed: int = 0
    now: float = 0.0
    waiting: list[str] = field(default_factory=list)  # the metrics that it has yet to judge
    passing: bool = False  # whether it was begun by a call that does not wait for it
    in_part: bool = False  # whether it leaves out the metrics that decide nothing
    fits: bool = False  # whether every metric has been judged since the last operation
    news: bool = True  # whether there has been a revision or an operation since it began
    next_size: int = 0  # the closed decisions, or
    next_time: float = NEVER  # the time, with which the verdict may next change


@dataclass
class Marked:
    """The timeline's last point. Changed by timeline.py."""

    position: int = 0
    closed: int = 0
    time: float | None = None


@dataclass
class ExperimentState:
    by_arm: list[ArmCounts]
    operations: Operations
    served: Served = field(default_factory=Served)
    answers: Answers = field(default_factory=Answers)
    frontier: Frontier = field(default_factory=Frontier)
    taught: Taught = field(default_factory=Taught)
    model: Model | None = None  # only where arms are chosen by context
    review: Review = field(default_factory=Review)
    standing: Standing = field(default_factory=Standing)
    marked: Marked = field(default_factory=Marked)
    events: int = 0  # in the history

    @classmethod
    def start(cls, arms: int) -> ExperimentState:
        return cls([ArmCounts() for _ in range(arms)], Operations(arms, [(0, arms)]))

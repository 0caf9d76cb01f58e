"""The stored format, as the steps from each version to the next. A released step never changes."""

FIRST = """
CREATE TABLE experiments (
    id {id},
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,      -- JSON
    arms TEXT NOT NULL,          -- JSON: names, in the order of their numbers
    retired TEXT NOT NULL,       -- JSON: numbers
    state TEXT NOT NULL,
    winner TEXT,                 -- what a concluded experiment serves
    verdict TEXT,                -- JSON: the first one reached, which never changes
    counts TEXT NOT NULL,        -- JSON
    sums {bytes} NOT NULL,
    version {whole} NOT NULL     -- of arms, state and sums
);
-- The probabilities that decisions were drawn from, and the mean reward known then.
CREATE TABLE vectors (id {id}, probabilities TEXT NOT NULL, centre {real});
CREATE TABLE decisions (
    experiment {whole} NOT NULL,
    number {whole} NOT NULL,     -- from 1, in order of time
    secret {whole} NOT NULL,     -- the part of the id that cannot be guessed
    unit TEXT,
    arm INTEGER NOT NULL,
    vector {whole} NOT NULL,
    holdout INTEGER NOT NULL,
    time {real} NOT NULL,
    reward {real},
    PRIMARY KEY (experiment, number)
) {clustered};
CREATE UNIQUE INDEX units ON decisions ({unit_key}, unit) WHERE unit IS NOT NULL;
-- Arms shown by a prefetch, which become decisions only if the unit is exposed.
CREATE TABLE reservations (
    experiment {whole} NOT NULL,
    unit TEXT NOT NULL,
    arm INTEGER NOT NULL,
    vector {whole} NOT NULL,
    holdout INTEGER NOT NULL,
    PRIMARY KEY (experiment, unit)
) {clustered}
"""
CONTEXT = """
-- Each of these three columns is JSON.
ALTER TABLE experiments ADD COLUMN arm_features TEXT;
ALTER TABLE decisions ADD COLUMN context TEXT;
ALTER TABLE reservations ADD COLUMN context TEXT;
-- A contextual model is its saved state, and then the lessons since, in order.
CREATE TABLE models (
    experiment {whole} PRIMARY KEY,
    position {whole} NOT NULL,   -- of the last lesson in it
    slots TEXT NOT NULL,         -- JSON: the encoder
    parts {bytes} NOT NULL       -- NumPy's npz
);
CREATE TABLE lessons (
    experiment {whole} NOT NULL,
    position {whole} NOT NULL,
    stamp {whole} NOT NULL,      -- random, to tell it from a lesson that was rolled back
    arm INTEGER NOT NULL,
    reward {real} NOT NULL,
    context TEXT,
    PRIMARY KEY (experiment, position)
) {clustered}
"""
HISTORY = """
-- Seconds from a decision to its reward. One that took the window or longer is late.
ALTER TABLE decisions ADD COLUMN delay {real};
-- JSON: all its rewards, as [metric, value, delay, event], unless it has just one with no event id.
-- The columns reward and delay are those of the first reward for the main metric.
ALTER TABLE decisions ADD COLUMN rewards TEXT;
ALTER TABLE experiments ADD COLUMN frontier TEXT NOT NULL DEFAULT '{{}}';
CREATE INDEX times ON decisions (experiment, time, number);
CREATE TABLE history (
    experiment {whole} NOT NULL,
    position {whole} NOT NULL,
    entry TEXT NOT NULL,         -- JSON
    PRIMARY KEY (experiment, position)
) {clustered};
CREATE TABLE timeline (
    experiment {whole} NOT NULL,
    position {whole} NOT NULL,
    entry TEXT NOT NULL,         -- JSON
    PRIMARY KEY (experiment, position)
) {clustered};
ALTER TABLE experiments ADD COLUMN archived INTEGER NOT NULL DEFAULT 0;
-- Apart from the experiment's row, which every decision rewrites. See packing.py.
CREATE TABLE sums (experiment {whole} PRIMARY KEY, packed {bytes} NOT NULL);
-- From here on, this column, experiments.sums and vectors.centre are not used.
UPDATE reservations SET context = NULL
"""
REPLAY = """
-- JSON; see state.py. From here on, the columns verdict and frontier are not used.
ALTER TABLE experiments RENAME COLUMN counts TO kept;
-- Sums of the decisions between two looks; see stored_looks.py. They can always be made again.
CREATE TABLE looks (
    experiment {whole} NOT NULL,
    metric TEXT NOT NULL,
    time {real} NOT NULL,        -- these two are those of the last of the decisions
    number {whole} NOT NULL,
    after {whole} NOT NULL,      -- how many decisions had closed before them, and
    size {whole} NOT NULL,       -- with them
    stale {whole} NOT NULL,      -- the first review that must sum them again, or 0
    layout TEXT NOT NULL,        -- JSON: the arms and the readings that it has
    blocks {bytes} NOT NULL,
    extras {bytes} NOT NULL,
    PRIMARY KEY (experiment, metric, time, number)
);
-- What the last review found, as MessagePack; see reviewing.py. It too can be made again.
CREATE TABLE findings (
    experiment {whole} NOT NULL,
    metric TEXT NOT NULL,
    packed {bytes} NOT NULL,
    PRIMARY KEY (experiment, metric)
);
-- Units that were shown an arm during a pause or by force, so that their rewards are no surprise.
CREATE TABLE bystanders (
    experiment {whole} NOT NULL,
    unit TEXT NOT NULL,
    PRIMARY KEY (experiment, unit)
) {clustered}
"""
MIGRATIONS = (FIRST, CONTEXT, HISTORY, REPLAY)
VERSION = len(MIGRATIONS)
TABLES = (
    "experiments",
    "vectors",
    "decisions",
    "reservations",
    "models",
    "lessons",
    "history",
    "timeline",
    "sums",
    "looks",
    "findings",
    "bystanders",
)

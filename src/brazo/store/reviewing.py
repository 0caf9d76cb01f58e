"""A review brings the stored sums up to date, and replays each metric's verdict from them."""

from dataclasses import dataclass, fields

import msgspec
import numpy as np

from brazo.analysis.live import LiveMetric, replayed
from brazo.stats.blocks import COUNTED, Blocks
from brazo.stats.design import Design
from brazo.stats.inquiry import MAIN, Inquiry, Metric
from brazo.stats.looks import Looks
from brazo.stats.replay import UPLOAD_PATIENCE
from brazo.stats.sums import ratio
from brazo.store import stored_looks, timeline, verdicts
from brazo.store.record import Record
from brazo.store.settings import Settings
from brazo.store.state import NEVER, Review
from brazo.store.stored_looks import Extras

# The work of a step, for each decision that it may close, in the units of stored_looks.ROW_COST.
WORK = 150
REPLAY_COST = 30_000
PASSING_EVERY = 1.0  # seconds, since heavy traffic passes many looks in each


@dataclass
class Reviewed:
    """One metric, as the last review left it."""

    replayed: LiveMetric
    due: list[float]
    silent: int
    held_out: int
    held_out_total: float


_read = msgspec.msgpack.Decoder(Reviewed).decode
_write = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode


def reviewed(record: Record) -> dict[str, Reviewed]:
    query = "SELECT metric, packed FROM findings WHERE experiment = ?"
    return {name: _read(packed) for name, packed in record.sql.execute(query, [record.id])}


def inquiry_of(record: Record, closed: int) -> Inquiry:
    """As of the present review's time. It lacks each metric's `due`."""
    settings, state = record.settings, record.state
    metrics = {
        name: Metric(
            own.outcome,
            _design(own),
            0.0 if own.leaves_out_silence and name == MAIN else own.window,
            name in settings.guardrails,
            state.answers.uploads.get(name),
        )
        for name, own in settings.by_metric.items()
    }
    extra = tuple(sorted({*state.operations.stops, *settings.looks, settings.horizon or 0} - {0}))
    return Inquiry(
        arms=record.arms,
        retired=record.retired,
        starters=state.operations.starters,
        metrics=metrics,
        looks=Looks(tuple(state.operations.widths), extra, state.served.started),
        closed=closed,
        now=state.review.now,
        confirm=settings.confirm,
        full=closed >= (settings.horizon or NEVER),
        by_context=record.contextual,
        kept_harm=state.operations.kept_harm,
        witnesses=state.operations.witnesses,
        earlier_races=state.operations.earlier_races,
    )


def _design(settings: Settings) -> Design:
    return Design(**{each.name: getattr(settings, each.name) for each in fields(Design)})


def invalidate(record: Record) -> None:
    """The question has changed, so the next call reviews the experiment."""
    review, record.state.frontier.rest = record.state.review, 0.0
    review.waiting, review.news, review.fits = [], True, False
    review.now = -NEVER


def is_due(record: Record, passing: bool) -> bool:
    """A passing call needs only the verdict, which can change only at a look."""
    review, closed = record.state.review, record.state.frontier.closed
    if passing and 0 < record.now - review.now < PASSING_EVERY and not record.settings.looks:
        return False
    if review.news or closed >= review.next_size or record.now >= review.next_time:
        return True
    if passing:
        return False
    is_old = record.now - review.now >= record.settings.window / 60
    return is_old or review.in_part or closed != review.closed or not review.fits


def begin(record: Record, passing: bool) -> None:
    state, settings = record.state, record.settings
    others = [name for name in settings.metrics if name not in settings.guardrails]
    state.review = Review(
        number=state.review.number + 1,
        closed=state.frontier.closed,
        now=max(record.now, state.frontier.expired + settings.window),  # a clock may be behind
        waiting=[*settings.guardrails, MAIN, *([] if passing else others)],
        passing=passing,
        in_part=passing and bool(others),
        fits=state.review.fits,
        news=False,
    )


def carry_on(record: Record, most: int) -> bool:
    """One step of the review. Returns whether it has ended."""
    review, budget = record.state.review, WORK * most
    inquiry, found = inquiry_of(record, review.closed), reviewed(record)
    while review.waiting and budget > 0:
        name = review.waiting[0]
        cost, is_summed = stored_looks.refresh(record, name, inquiry.looks, budget)
        if not is_summed:
            return False
        blocks, extras = stored_looks.load(record, name, inquiry.paired)
        found[name] = _judged(record, inquiry, name, blocks, extras, found)
        budget -= cost + REPLAY_COST + 3 * len(blocks) * len(inquiry.paired) ** 2
        replacing = "ON CONFLICT (experiment, metric) DO UPDATE SET packed = excluded.packed"
        record.sql.insert("findings", [(record.id, name, _write(found[name]))], replacing)
        review.waiting.pop(0)
        if name == MAIN:
            deciding = {key: found[key] for key in (*record.settings.guardrails, MAIN)}
            verdicts.publish(record, {key: each.replayed for key, each in deciding.items()})
            timeline.mark(record, found[MAIN].replayed.from_first)
            review.next_size = _next_size(record, inquiry)
            review.next_time = _next_time(record, inquiry, deciding)
    if not (review.waiting or review.in_part):
        review.fits = True
    return not review.waiting


def _judged(
    record: Record,
    inquiry: Inquiry,
    name: str,
    blocks: Blocks,
    extras: Extras,
    earlier: dict[str, Reviewed],
) -> Reviewed:
    metric, count = inquiry.metrics[name], blocks.readings[COUNTED].count.sum(axis=0)
    due = extras.arrivals.due(
        count,
        mean_age=inquiry.now - ratio(extras.times, count),
        youngest=inquiry.now - blocks.last_time[-1],
        window=record.settings.window,
        binary=metric.design.binary,
    )
    metric.due = due.tolist() if due.any() else []
    return Reviewed(
        replayed(inquiry, name, blocks, {key: each.replayed for key, each in earlier.items()}),
        metric.due,
        round(extras.silent.sum()),
        round(extras.held_out.sum()),
        float(extras.held_out_total.sum()),
    )


def _next_size(record: Record, inquiry: Inquiry) -> int:
    settings, closed = record.settings, inquiry.closed
    if settings.guardrails or not (settings.looks or record.contextual):
        sizes = inquiry.looks.up_to(2 * closed + 2)
    else:  # only the trial's own looks and the console's charts need a review
        sizes = np.array([*settings.looks, timeline.next_size(closed)])
    return int(sizes[sizes > closed].min())


def _next_time(record: Record, inquiry: Inquiry, deciding: dict[str, Reviewed]) -> float:
    """When time alone may next change the verdict."""
    now, times = inquiry.now, [NEVER]
    for name, each in deciding.items():
        findings = each.replayed.findings
        times.append(findings.provisional_until or NEVER)
        if each.replayed.awaited and (upload := inquiry.metrics[name].upload):
            times.append(upload.time + UPLOAD_PATIENCE)
        if each.due or (findings.guardrail and findings.margin):
            times.append(now + record.settings.window / 10)
    return min(time for time in times if time > now)

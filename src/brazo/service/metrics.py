"""Prometheus metrics. Those of experiments come from the ledger, so they survive a restart."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from brazo.store.status import Status

BUCKETS = (0.001, 0.005, 0.02, 0.1, 0.5, 2.0)
Statuses = dict[str, Status | str]  # or why an experiment cannot be served


class Metrics:
    def __init__(self) -> None:
        self.statuses: Statuses = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self._seconds = Histogram(
            "brazo_request_seconds",
            "Time to answer.",
            ["route", "status"],
            registry=self.registry,
            buckets=BUCKETS,
        )
        self._series: dict[tuple[str, int], Any] = {}

    def observe(self, route: str, status: int, seconds: float) -> None:
        if (route, status) not in self._series:
            self._series[route, status] = self._seconds.labels(route, status)
        self._series[route, status].observe(seconds)

    def text(self, statuses: Statuses) -> bytes:
        self.statuses = statuses
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Any]:
        decisions = CounterMetricFamily(
            "brazo_decisions", "Decisions stored.", labels=["experiment", "arm"]
        )
        rewards = CounterMetricFamily(
            "brazo_rewards", "Rewards sent.", labels=["experiment", "answer"]
        )
        traffic = GaugeMetricFamily(
            "brazo_probability", "Share of new traffic.", labels=["experiment", "arm"]
        )
        waiting = GaugeMetricFamily(
            "brazo_open_decisions", "Not closed yet.", labels=["experiment"]
        )
        servable = GaugeMetricFamily(
            "brazo_servable", "1, or 0 if it cannot be served.", labels=["experiment"]
        )
        for name, status in self.statuses.items():
            servable.add_metric([name], not isinstance(status, str))
            if isinstance(status, str):
                continue
            waiting.add_metric([name], status["open"])
            for key in ("rewards", "duplicate", "late", "unknown"):
                rewards.add_metric([name, key.replace("rewards", "accepted")], status[key])
            for arm in status["arms"]:
                decisions.add_metric([name, arm["name"]], arm["decisions"])
                traffic.add_metric([name, arm["name"]], arm["probability"])
        yield from (decisions, rewards, traffic, waiting, servable)

"""`connect`: the experiments of a running service."""

import logging
import os
import secrets
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from brazo._base.errors import InputError, StoreError
from brazo._base.files import replacing
from brazo.client.link import Link
from brazo.stats.design import read_design
from brazo.store.ledger import UNCOUNTED
from brazo.store.rewarding import as_given
from brazo.store.rows import MADE_UP
from brazo.store.serving import Decision
from brazo.store.status import Status

IN_A_REQUEST = 1000


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, datetime | timedelta):
        return value.isoformat() if isinstance(value, datetime) else value.total_seconds()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value


def _decisions(reply: Any) -> list[Decision]:
    return [Decision(**each) for each in reply.get("decisions", [reply])]


def _status(reply: Any) -> Status:
    del reply["answer"]
    return Status(reply)


def _instead(error: StoreError, fallback: str | None) -> Decision:
    if fallback is None:
        raise error
    logging.getLogger("brazo").warning("%s Showing the fallback.", error)
    return Decision(UNCOUNTED, fallback, 1.0, {fallback: 1.0}, "unreachable")


class RemoteExperiment:
    """An experiment of a service. Its methods are those of `Experiment`."""

    def __init__(self, link: Link, name: str) -> None:
        self.name, self._link, self._path = name, link, f"v1/experiments/{quote(name, safe='')}"

    def __repr__(self) -> str:
        return f"<remote experiment {self.name!r}>"

    def _change(self, route: str, **body: Any) -> None:
        self._link.send("POST", f"{self._path}/{route}", _status, _plain(body), slow=True)

    def _decided(self, route: str, body: Any, units: Sequence[Any]) -> list[Decision]:
        """Without a unit, a second request would be a second decision."""
        path = f"{self._path}/{route}"
        return self._link.send("POST", path, _decisions, _plain(body), once=None in units)

    def decide(
        self,
        unit: str | int | None = None,
        *,
        context: Any = None,
        eligible: Iterable[str] | None = None,
        force: str | None = None,
        fallback: str | None = None,
    ) -> Decision:
        """Choose an arm. While the service is down, return `fallback` if one is given."""
        body = {"unit": unit, "context": _named(context), "eligible": eligible, "force": force}
        try:
            return self._decided("decisions", body, [unit])[0]
        except StoreError as error:
            return _instead(error, fallback)

    def decide_many(
        self,
        units: Sequence[str | int | None],
        *,
        contexts: Sequence[Any] | None = None,
        eligible: Iterable[str] | None = None,
        fallback: str | None = None,
    ) -> list[Decision]:
        """Return a decision for each unit."""
        if contexts is not None and len(contexts) != len(units):
            raise InputError(f"There are {len(units):,} units but {len(contexts):,} contexts.")
        made: list[Decision] = []
        eligible = _plain(eligible)
        for first in range(0, len(units), IN_A_REQUEST):
            some = slice(first, first + IN_A_REQUEST)
            named = None if contexts is None else list(map(_named, contexts[some]))
            body = {"units": units[some], "contexts": named, "eligible": eligible}
            try:
                made += self._decided("decisions/batch", body, units[some])
            except StoreError as error:  # each further request would take the whole timeout again
                return made + [_instead(error, fallback)] * (len(units) - first)
        return made

    def reward(self, decision: str | None = None, value: float = 1, **details: Any) -> str:
        """Record a reward. However often the request is tried, it counts once."""
        return self.reward_many([{"decision": decision, "value": value, **details}])[0]

    def reward_many(self, rewards: Sequence[Any]) -> list[str]:
        """Record several rewards, a thousand to a request, and return what became of each."""
        sent = [each._asdict() for each in map(as_given, rewards)]
        for each in sent:
            each["event"] = (
                MADE_UP + secrets.token_hex(8) if each["event"] is None else each["event"]
            )
        answers = []
        for first in range(0, len(sent), IN_A_REQUEST):
            body = _plain({"rewards": sent[first : first + IN_A_REQUEST]})
            path = f"{self._path}/rewards/batch"
            answers += self._link.send("POST", path, itemgetter("statuses"), body)
        return answers

    def status(self) -> Status:
        """Return the experiment as it stands."""
        return self._link.send("GET", self._path, _status, slow=True)

    def pause(self, arm: str | None = None, *, everyone: bool = False) -> None:
        self._change("pause", arm=arm, everyone=everyone)

    def resume(self) -> None:
        self._change("resume")

    def conclude(self, winner: str | None = None, *, override: bool = False) -> None:
        self._change("conclude", winner=winner, override=override)

    def discard(self, *, before: Any = None, since: Any = None) -> None:
        self._change("discard", before=before, since=since)

    def restore(self) -> None:
        self._change("restore")

    def archive(self, archived: bool = True) -> None:
        self._change("archive", archived=archived)

    def set_exposure(self, exposure: float) -> None:
        self._change("exposure", exposure=exposure)

    def set_split(self, split: Mapping[str, float] | Sequence[float] | None = None) -> None:
        self._change("split", split=split)

    def lengthen_window(self, window: Any) -> None:
        self._change("window", window=window)

    def add_arm(self, arm: str, features: Any = None) -> None:
        self._change("arms", arm=arm, features=_named(features))

    def retire_arm(self, arm: str) -> None:
        self._change("arms/retire", arm=arm)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the closed decisions to a .csv file."""
        if Path(path).suffix.lower() != ".csv":
            raise InputError(f"The service exports CSV, so the name must end in .csv: not {path}.")
        content = self._link.download(f"{self._path}/export", "text/csv")
        with replacing(path, private=True) as temporary:
            temporary.write_bytes(content)


def _named(context: Any) -> Any:
    return dict(enumerate(context)) if isinstance(context, list | tuple | np.ndarray) else context


class RemoteStore:
    """A service's experiments by name, as `connect` returns them.

    Threads may share it, and so may processes that are forked from this one.
    """

    def __init__(self, link: Link) -> None:
        self._link = link

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections."""
        self._link.close()

    def __getitem__(self, name: str) -> RemoteExperiment:
        """It asks nothing of the service, so that an app can start while that is down."""
        return RemoteExperiment(self._link, name)

    def __iter__(self) -> Iterator[str]:
        yield from self._link.send("GET", "v1/experiments", itemgetter("experiments"))

    def create(self, name: str, arms: Any = None, **settings: Any) -> RemoteExperiment:
        """Create an experiment, as `Store.create` does."""
        if settings.get("design") is not None:
            settings["design"] = read_design(settings["design"])
        body = _plain({"name": name, "arms": arms, **settings})
        return self[self._link.send("POST", "v1/experiments", itemgetter("name"), body, slow=True)]

    def forget(self, *units: str | int) -> int:
        """Erase these units from every experiment, and return how many decisions they had."""
        return int(self._erase("POST", "v1/forget", "decisions", _plain({"units": units})))

    def delete(self, name: str) -> None:
        """Erase an experiment and all its data, for good."""
        self._erase("DELETE", self[name]._path, "deleted", once=True)

    def _erase(self, method: str, path: str, key: str, body: Any = None, once: bool = False) -> Any:
        def read(reply: Any) -> tuple[Any, str | None]:
            return reply[key], reply.get("warning")

        result, warning = self._link.send(method, path, read, body, slow=True, once=once)
        if warning:
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return result

    def token(self, *experiments: str, metrics: Iterable[str] | None = None) -> str:
        """Return a client token that is good for these experiments only.

        With `metrics`, it may send rewards for those alone, where "reward" is the main metric.
        With `metrics=[]`, it may only ask for decisions.
        """
        body: dict[str, Any] = {"experiments": experiments}
        if metrics is not None:
            body["metrics"] = [metrics] if isinstance(metrics, str) else list(metrics)
        return str(self._link.send("POST", "v1/tokens", itemgetter("token"), body))


def connect(url: str, token: str, *, timeout: float = 2.0) -> RemoteStore:
    """Use the experiments of a running service, with the methods that a store has.

    Parameters
    ----------
    url : str
        The service's address.
    token : str
        A client token to decide and reward, or the admin token to manage.
    timeout : float
        The seconds that a decision or a reward may take, with its retries. After that it raises
        `StoreError`, or returns the `fallback` arm.

    Returns
    -------
    RemoteStore
        Index it by an experiment's name. Use it in a `with` block, or `close` it.

    Examples
    --------
    >>> with bz.connect("https://brazo.example", token) as service:  # doctest: +SKIP
    ...     arm = service["banner"].decide("user-17", fallback="red").arm
    """
    return RemoteStore(Link(url, token, timeout))

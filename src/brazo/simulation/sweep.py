"""`sweep`: a TOML study that crosses problems, policies and grids of parameters."""

import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from brazo._base.errors import InputError, choices
from brazo.policies.machinery.lookup import labelled
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Part, Picture
from brazo.presentation.text import figure, quoted
from brazo.problems.description import FILE_KEYS, TYPED_KEYS, described
from brazo.simulation import summary
from brazo.simulation.comparison import Comparison, compare
from brazo.simulation.simulate import DEFAULT_POLICIES
from brazo.simulation.sites import Folder
from brazo.simulation.tidy import Tidy
lazy from brazo.simulation.reports.regret_charts import regret

GRID_KEYS = ("horizon", "delay", "batch")
MOST_CELLS = 100_000
CHARTED, SETTINGS_AT_ONCE = 12, 16


@dataclass(repr=False)
class Study(Answer, Tidy):
    cells: list[tuple[dict[str, Any], Comparison]]  # each problem and setting, and its result
    source: str
    seed: int

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                **setting,
                "policy": label,
                "regret": o.mean,
                "stderr": finite(o.stderr),
                "runs": len(o.regret),
            }
            for setting, comparison in self.cells
            for label, o in comparison.result.items()
        ]

    def columns(self, table: str) -> dict[str, Any]:
        rows = self.rows()
        return {key: [row[key] for row in rows] for key in rows[0]}

    def ratios(self) -> dict[str, float]:
        """Each policy's regret over the best's, in geometric mean over settings with any loss."""
        labels = [label for label in self.cells[0][1].result if label != "oracle"] or ["oracle"]
        regrets = np.array([[cell[label].mean for label in labels] for _, cell in self.cells])
        regrets = regrets[regrets.min(axis=1) > 0]
        logs = np.log(regrets / regrets.min(axis=1, keepdims=True))
        return dict(zip(labels, np.exp(logs.sum(axis=0) / max(len(logs), 1)).tolist(), strict=True))

    def warnings(self) -> list[str]:
        found = (f"{s['problem']}: {text}" for s, cell in self.cells for text in cell.warnings())
        return list(dict.fromkeys(found))

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows(),
            "ratios": self.ratios(),
            "seed": self.seed,
            "warnings": self.warnings(),
        }

    def _parts(self) -> tuple[str, Grid, Grid]:
        ratios = dict(sorted(self.ratios().items(), key=lambda item: item[1]))
        best = next(iter(ratios))
        answer = (
            f"Over {len(self.cells):,} settings, {quoted(best)} lost least, at "
            f"{ratios[best]:.2f} times each setting's best in geometric mean."
        )
        overall = Grid(["Policy", "Times the best"], [[k, figure(v, 3)] for k, v in ratios.items()])
        rows = [
            [
                _title(setting),
                label,
                figure(o.mean),
                figure(o.stderr, 2),
                _standing(cell.result, label),
            ]
            for setting, cell in self.cells
            for label, o in cell.result.items()
        ]
        return (
            answer,
            overall,
            Grid(["Setting", "Policy", "Regret", "Std. error", ""], rows, words=2),
        )

    def describe(self) -> Document:
        answer, overall, table = self._parts()
        return Document([answer, *self.warnings(), overall, table])

    def page(self, lang: str, command: str | None) -> Page:
        answer, overall, table = self._parts()
        pictures: list[Part] = [
            Picture(_title(setting), summary.verdict(cell.result), regret(cell))
            for setting, cell in self.cells[:CHARTED]
        ]
        heading = "Regret over time" + f", in the first {CHARTED} settings" * (
            len(self.cells) > CHARTED
        )
        tables: list[Part] = [
            overall,
            table._replace(
                rows=[[f"{r[0]}: {r[1]}", *r[2:]] for r in table.rows],
                headings=["Setting and policy", "Regret", "Std. error", "Rank"],
            ),
        ]
        sections = [("Results", tables), (heading, pictures)]
        return Page(
            "A study",
            answer,
            self.warnings(),
            sections,
            command or f"bz.sweep({self.source})",
            self.seed,
        )


def _standing(result: Any, label: str) -> str:
    level = [d.policy for d in result.differences() if not d.low > 0 and d.policy != "oracle"]
    if label == result.best or label in level:
        return "tied" if level else "best"
    return ""


def _title(setting: dict[str, Any]) -> str:
    usual = {"delay": 0, "batch": 1}
    shown = (f"{k} {setting[k]:,.0f}" for k in GRID_KEYS if setting[k] != usual.get(k))
    return ", ".join([setting["problem"], *shown])


def _crossed(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    lists = [value if isinstance(value, list) else [value] for value in options.values()]
    if not 0 < math.prod(map(len, lists)) <= MOST_CELLS:
        raise InputError(f"A grid must have from 1 to {MOST_CELLS:,} cells; see {list(options)}.")
    return (dict(zip(options, values, strict=True)) for values in product(*lists))


def _policies(entries: Any) -> Iterator[str]:
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        if isinstance(entry, str):
            yield entry
        elif isinstance(entry, dict) and "name" in entry:
            for cell in _crossed(entry):
                name, parameters = cell.pop("name"), ",".join(f"{k}={v}" for k, v in cell.items())
                yield f"{name}:{parameters}" if parameters else str(name)
        else:
            raise InputError(f"A policy is text, or a table with a name, and not {entry!r}.")


def _few(items: Iterable[Any], most: int) -> list[Any]:
    if len(listed := list(islice(items, most + 1))) > most:
        raise InputError(f"The study has more than {MOST_CELLS:,} cells, which is the limit.")
    return listed


def _known(table: Any, keys: tuple[str, ...], where: str) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be a table of keys and values.")
    for key in table:
        if key not in keys:
            raise InputError(f"{where} has an unknown key {key!r}. It takes: {choices(key, keys)}")
    return dict(table)


def sweep(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    seed: int | None = None,
    threads: int | None = None,
    client: Any = None,
    checkpoint: Folder = None,
) -> Study:
    """Simulate every combination of some problems, policies and settings.

    Parameters
    ----------
    study : path or dict
        A TOML file, or the same as a dict. Paths in a file are relative to that file.
    seed : int, optional
        It replaces the study's own seed.
    threads, client, checkpoint : optional
        As for `simulate`.

    Returns
    -------
    Study
        It prints as a table, and its `to_polars()` has a row for each setting and policy.

    Examples
    --------
    >>> problems = {"easy": {"bernoulli": [0.2, 0.8]}}
    >>> study = bz.sweep({"policies": ["thompson"], "horizon": [100, 1000], "problems": problems})
    >>> study.to_polars()["horizon"].to_list()
    [100, 1000]
    """
    folder, origin = Path(), study if isinstance(study, Mapping) else os.fspath(study)
    if not isinstance(study, Mapping):
        try:
            folder, study = Path(study).parent, tomllib.loads(Path(study).read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {origin!r}: {error}") from None
    plan = _known(study, ("problems", "policies", "runs", "seed", *GRID_KEYS), "The study")
    texts = _few(_policies(plan.get("policies", DEFAULT_POLICIES)), MOST_CELLS)
    policies = dict(
        zip(
            texts,
            labelled([str(folder / t) if ".py" in t else t for t in texts]).values(),
            strict=True,
        )
    )
    if not plan.get("problems") or not isinstance(plan["problems"], Mapping):
        raise InputError("The study needs a table such as [problems.name], with bernoulli = [...].")
    jobs: list[tuple[str, Any, Any, Any]] = []
    for name, table in plan["problems"].items():
        keys = _known(
            table, (*TYPED_KEYS, "file", *FILE_KEYS, "minimize", *GRID_KEYS), f"Problem {name!r}"
        )
        grid = {"horizon": None, "delay": 0, "batch": 1}
        grid = {key: keys.pop(key, plan.get(key, usual)) for key, usual in grid.items()}
        data = described(keys, "") or folder / str(keys["file"])
        options = {key: keys[key] for key in (*FILE_KEYS, "minimize") if key in keys}
        settings = _few(_crossed(grid), MOST_CELLS // len(policies) - len(jobs))
        jobs += [(str(name), data, options, setting) for setting in settings]
    source = repr(origin)  # only now, since a study that is refused may be huge
    shared: dict[str, Any] = {
        "runs": plan.get("runs"),
        "seed": plan.get("seed", 0) if seed is None else seed,
    }
    shared |= {"threads": threads, "client": client, "checkpoint": checkpoint}

    def play(job: tuple[str, Any, Any, Any]) -> tuple[dict[str, Any], Comparison]:
        name, data, options, setting = job
        result = compare(data, policies, **options, **setting, **shared, progress=client is None)
        return {"problem": name, **setting, "horizon": result.result.horizon}, result

    if client is None:
        return Study(list(map(play, jobs)), source, shared["seed"])
    pool = ThreadPoolExecutor(SETTINGS_AT_ONCE)  # or small ones would leave most workers idle
    try:
        cells = list(pool.map(play, jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return Study(cells, source, shared["seed"])

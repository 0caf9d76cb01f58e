"""Results as tidy columns, which pandas and Polars both accept."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
lazy import pandas
lazy import polars

from brazo._base.errors import InputError, choices

Parts = Iterator[dict[str, Any]]  # blocks of rows; a scalar fills its column


class Tidy:
    def columns(self, table: str) -> dict[str, Any]:
        raise NotImplementedError

    def to_polars(self, table: str = "summary") -> polars.DataFrame:
        """A tidy table. A simulation has "summary", "runs", "arms", "curves" and "differences"."""
        import polars

        return polars.DataFrame(self.columns(table))

    def to_pandas(self, table: str = "summary") -> pandas.DataFrame:
        """The same tables as `to_polars`."""
        try:
            import pandas
        except ImportError:
            raise InputError("to_pandas needs pandas: pip install pandas") from None
        return pandas.DataFrame(self.columns(table))


def _summary(result: Any) -> Parts:
    for label, outcome in result.items():
        row = outcome.to_dict()
        quantiles = {f"q{float(q) * 100:02.0f}": value for q, value in row["quantiles"].items()}
        figures = {"regret": outcome.mean, "stderr": outcome.stderr, **quantiles}
        yield {"policy": label, **figures, "best_share": outcome.best_share}


def _by_group(result: Any) -> Iterator[tuple[dict[str, str], Any]]:
    groups = getattr(result, "groups", None)
    for name, part in groups.items() if groups else [(None, result)]:
        for label, outcome in part.items():
            yield {**({} if name is None else {"group": name}), "policy": label}, outcome


def _runs(result: Any) -> Parts:
    for keys, outcome in _by_group(result):
        yield {**keys, "run": np.arange(len(outcome.regret)), "regret": outcome.regret}


def _arms(result: Any) -> Parts:
    for keys, outcome in _by_group(result):
        pulls, names = outcome.pulls.mean(axis=0), np.array(outcome.problem.names, dtype=object)
        yield {**keys, "arm": names, "pulls": pulls, "regret": outcome.regret_by_arm}


def _curves(result: Any) -> Parts:
    for label, outcome in result.items():
        yield {"policy": label, **outcome.curve._asdict()}


def _differences(result: Any) -> Parts:
    return (difference._asdict() for difference in result.differences())


TABLES: dict[str, Callable[[Any], Parts]] = {
    "summary": _summary,
    "runs": _runs,
    "arms": _arms,
    "curves": _curves,
    "differences": _differences,
}


def tidy_columns(result: Any, table: str) -> dict[str, Any]:
    if table not in TABLES:
        raise InputError(f"There is no table {table!r}. The tables: {choices(table, TABLES)}")
    columns: dict[str, list[np.ndarray]] = {}
    for part in TABLES[table](result):
        rows = max(map(np.size, part.values()))
        for name, values in part.items():
            typed = np.asarray(values, dtype=object if isinstance(values, str) else None)
            columns.setdefault(name, []).append(np.broadcast_to(typed, rows))
    joined = {name: np.concatenate(parts) for name, parts in columns.items()}
    return {name: v.tolist() if v.dtype == object else v for name, v in joined.items()}

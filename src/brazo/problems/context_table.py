"""A table of requests as a contextual problem."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.context.columns import feature_roles, other_columns, read_features
from brazo.presentation.text import Text, quoted
from brazo.problems.changing import Exact
from brazo.problems.contextual import ArmFeatures, ContextProblem
from brazo.problems.observed import read_rewards
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.unknown import UnknownFamily
from brazo.tables.files import read_table
from brazo.tables.header import Wanted
from brazo.tables.observations import note_near_twins
from brazo.tables.table import FileOptions
lazy from brazo.engine import TableWorld

MOST_LABELS = 1000


class ContextTable(ContextProblem):
    """A table in which each row is a request. Each run meets the rows once, in an order of its own.

    Parameters
    ----------
    table : path, data frame or dict of columns
        The requests.
    label : str, optional
        A column with the right arm. A right guess pays 1, and regret counts the mistakes.
    columns : list of str, optional
        In place of `label`, a column of rewards for each arm. Regret is against each row's best.
    context : list of str, optional
        The columns of features. The default is all the others.
    minimize, arm_features
        As for `Linear`.
    encoding, decimal, sheet : str, optional
        As for `compare`.

    Examples
    --------
    >>> pets = {"sound": ["woof", "miaow"] * 50, "pet": ["dog", "cat"] * 50}
    >>> bz.simulate(bz.ContextTable(pets, label="pet"), ["auto", "uniform"], runs=20).best
    'auto'
    """

    def __init__(
        self,
        table: Any,
        *,
        label: str | None = None,
        columns: Sequence[str] | None = None,
        context: Sequence[str] | None = None,
        minimize: bool = False,
        arm_features: ArmFeatures = None,
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> None:
        if (label is None) == (columns is None):
            raise InputError("Give the --label to guess, or the --columns of rewards: one of them.")
        if label is not None and minimize:
            raise InputError("--minimize does not go with --label, where a right guess pays 1.")
        roles = {f"arm {k}": name for k, name in enumerate(columns or ())} or {"label": str(label)}
        wanted = Wanted(roles, **({} if context is None else feature_roles(context)))
        wanted.optional = other_columns(list(roles.values())) if context is None else None
        read = read_table(table, wanted, FileOptions(encoding, decimal, sheet))
        if columns is not None:
            self.outcomes, names = read_rewards(read, list(roles)), list(columns)
            self.rows = np.arange(len(self.outcomes))
        else:
            read.parse_labels("label")
            read.drop(
                pl.col("label").is_null(), Text("with no {column}", column=quoted(str(label)))
            )
            codes, names = read.labels("label")
            if not 2 <= len(names) <= min(MOST_LABELS, max(len(codes) // 2, 2)):
                raise InputError(
                    f"The column {label!r} has {len(names):,} values in {len(codes):,} rows. A "
                    f"label needs 2 to {MOST_LABELS:,} classes, which repeat."
                )
            self.outcomes, self.rows = np.eye(len(names)), codes.astype(np.int64)
            self.labelled = True
            note_near_twins(read, "label")
        encoder, self.feature_slots, self.values = read_features(
            read, chosen=context is not None
        ).encoded()
        self.features, self.notes, self.usual_horizon = len(encoder), read.notes, len(self.rows)
        self.shares = np.bincount(self.rows) / len(self.rows)
        binary = np.isin(self.outcomes, (0, 1)).all()
        self.family, self.source = (BernoulliFamily if binary else UnknownFamily)(minimize), Exact()
        self._settle(names, minimize, arm_features)

    def __repr__(self) -> str:
        return "ContextTable(table, ...)"

    def over(self, horizon: int) -> Self:
        if horizon > len(self.rows):
            raise InputError(
                f"The table has {len(self.rows):,} rows, not {horizon:,}; a policy that met one "
                "twice could learn its answer by heart."
            )
        return self

    def world(self, usual: Any, horizon: int) -> Any:
        return TableWorld(
            **vars(usual),
            **self.placement(),
            feature_slots=self.feature_slots,
            values=self.values,
            rewards=self.outcomes,
            outcomes=self.rows,
            half_bits=((len(self.rows) - 1).bit_length() + 1) // 2,
        )

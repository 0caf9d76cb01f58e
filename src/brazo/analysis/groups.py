"""Many tests from one file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from brazo.analysis import claims
from brazo.analysis.result import Analysis
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid
from brazo.presentation.page import Page
from brazo.presentation.text import Numeral, Text, paragraph

LISTED = 200


@dataclass(repr=False)
class Analyses(Answer, Mapping[str, Analysis]):
    """Each group's analysis, by its name."""

    groups: dict[str, Analysis]
    warnings: list[str]
    code: str = ""

    def __getitem__(self, name: str) -> Analysis:
        return self.groups[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def claims(self) -> dict[str, Any]:
        return {name: each.claims for name, each in self.items()}

    def answer(self) -> str:
        won, alpha = (
            sum(each.winner is not None for each in self.values()),
            next(iter(self.values())).alpha,
        )
        return Text(
            "Tests with a winner: {won:,} of {n:,}. Each has its own error rate, so if no arms "
            "differed, up to {false:.3g} would be expected to.",
            won=won,
            n=len(self),
            false=alpha * len(self),
        )

    def to_dict(self) -> dict[str, Any]:
        groups = [each.to_dict() for each in self.values()]
        return {"groups": groups, "answer": self.answer(), "warnings": self.warnings}

    def table(self) -> Grid:
        rows = []
        for each in sorted(self.values(), key=lambda each: each.winner is None)[:LISTED]:
            gap, count = claims.main_gap(each.facts()), sum(arm.n for arm in each.arms)
            assert gap
            names = each.name, each.winner or "", gap["arm"], gap["versus"]
            lift = claims.lift_figure(gap["relative"]), claims.lift_span(gap)
            rows.append([*names, *lift, Numeral(f"{count:,}"), str(len(each.warnings) or "")])
        headings = [Text("Test"), Text("Winner"), Text("Arm"), Text("Against"), Text("Lift")]
        caption = paragraph(
            Text("These are the first {n} tests.", n=LISTED) if len(self) > LISTED else "",
            Text("--json gives each test in full, with its notes."),
        )
        return Grid(
            [*headings, Text("Its interval"), Text("Count"), Text("Notes")], rows, caption, words=4
        )

    def describe(self) -> Document:
        notes = [Text("Note: {warning}", warning=warning) for warning in self.warnings]
        return Document([self.answer(), *notes, self.table()])

    def page(self, lang: str, command: str | None) -> Page:
        sections = [(Text("The tests"), [self.table()])]
        return Page(
            Text("Many experiments"), self.answer(), self.warnings, sections, command or self.code
        )

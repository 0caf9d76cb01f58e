"""What a verdict claims, by name and in words. A file and a live experiment say it alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from brazo.presentation.text import quoted
from brazo.stats.course import Course
from brazo.stats.outlook import Outlook
from brazo.stats.verdict import LATE, MISSING, NO_WINNER

NAMED = 5
LIKE_FOR_LIKE = "Arms ran at different times, so compare them like for like, not by plain means."


def claims_of(course: Course, names: Sequence[str]) -> dict[str, Any]:
    return {
        "winner": None if course.winner == NO_WINNER else names[course.winner],
        "good_enough": None if course.good_enough == NO_WINNER else names[course.good_enough],
        "better_than_control": [names[arm] for arm in np.flatnonzero(course.better).tolist()],
        "worse_than_control": [names[arm] for arm in np.flatnonzero(course.worse).tolist()],
        "futile": bool(course.futile),
    }


def listed(names: Sequence[str]) -> str:
    words = [*map(quoted, names[:NAMED]), *[f"{len(names) - NAMED:,} more"] * (len(names) > NAMED)]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def control_sentences(claims: Mapping[str, Any], control: str | None) -> list[str]:
    sentences, base = [], f"the control, {quoted(control or '')}"
    if better := claims["better_than_control"]:
        sentences.append(f"{listed(better)} {'beat' if better[1:] else 'beats'} {base}.")
    if worse := claims["worse_than_control"]:
        sentences.append(f"{listed(worse)} {'are' if worse[1:] else 'is'} worse than {base}.")
    return sentences


def good_enough_sentence(arm: str) -> str:
    return f"{quoted(arm)} is the best, or within the margin of it."


def no_winner_sentence(claims: Mapping[str, Any], final: bool) -> str:
    if claims.get("futile"):
        return "The trial stopped for futility."
    if len(claims.get("better_than_control", ())) > 0:
        return "Which arm is best of all is " + ("not settled." if final else "still open.")
    return "No winner." if final else "No winner yet."


def obstacle_sentence(obstacle: str, leader: str) -> str:
    return {
        MISSING: "{} leads on the rewards that came, but the missing ones could reverse that.",
        LATE: "{} leads within the window, but slower rewards could reverse that.",
    }[obstacle].format(quoted(leader))


def outlook_sentences(outlook: Outlook) -> list[str]:
    if outlook.futile:
        return ["Going on is futile: any difference that is left is too small to matter."]
    if outlook.more_needed:
        return [
            f"If the lead holds, a verdict needs roughly {outlook.more_needed:,} more visitors."
        ]
    return []

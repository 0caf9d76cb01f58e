"""Keeps a database's password out of messages and file names, however it was spelled."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from brazo._base.errors import InputError

_CONNECTION = re.compile(
    r"://|^\W*(jdbc:)?postgres[\w+]*([:;]|.*@)|(password|passwd|pwd)\s*[=:]"
    r"|(^|\s)(host|dbname|user)\s*=|^(?![a-z]:[/\\])[^:]*:.*@",
    re.IGNORECASE | re.DOTALL,
)


def may_hold_password(text: str) -> bool:
    """Whether the text looks like the address of a database, even a mistyped one."""
    return bool(_CONNECTION.search(text))


def require_plain_path(path: object) -> None:
    if may_hold_password(str(path)) and not os.path.exists(str(path)):
        raise InputError(
            "That looks like the address of a database and not the name of a file. It is not "
            "shown, as it may hold a password. An address is written "
            "postgresql://user@host:port/name."
        )


def without_passwords(message: str, given: Iterable[str]) -> str:
    """The message, less any of the `given` texts that may hold a password."""
    for text in filter(may_hold_password, given):
        value = text.partition("=")[2] if text.startswith("--") else text
        for form in (text, value, repr(value)[1:-1], str(Path(value))):
            message = message.replace(form, "<address>") if may_hold_password(form) else message
    return message

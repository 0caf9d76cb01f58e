"""Writing a file so that a failure leaves the old one whole."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brazo._base.errors import InputError
from brazo._base.passwords import require_plain_path

PRIVATE = 0o600


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yields a temporary path, which then takes the place of `path`.

    Nobody can read the new file who could not read the old one. Only its owner can read a
    `private` file that is new.
    """
    require_plain_path(path)
    try:
        with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
            yield (temporary := Path(folder, Path(path).name))
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if Path(path).exists():
                old = Path(path).stat()
                same_group = old.st_gid == temporary.stat().st_gid
                temporary.chmod(stat.S_IMODE(old.st_mode) & (0o777 if same_group else 0o707))
            elif private:
                temporary.chmod(PRIVATE)
            temporary.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None

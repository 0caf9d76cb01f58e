"""Files that end in a checksum, for work that can be done again if they are damaged."""

from hashlib import sha256
from pathlib import Path

from brazo._base.files import replacing

SEAL_BYTES = sha256().digest_size


def write_sealed(path: Path, contents: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(contents + _seal(path, contents))


def read_sealed(path: Path) -> bytes | None:
    """Exactly what was written under this name, or None."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    contents = stored[:-SEAL_BYTES]
    return contents if stored[-SEAL_BYTES:] == _seal(path, contents) else None


def _seal(path: Path, contents: bytes) -> bytes:
    # It covers the name too, so that a whole file in another's place does not pass.
    return sha256(path.name.encode() + contents).digest()

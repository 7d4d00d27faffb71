"""Tags in the soak's files, by which it sees how much of an item is staged without knowing how Ferry stages it."""

import os
import struct
from collections import defaultdict
from pathlib import Path

PIECE_BYTES: int = 64 * 1024
MAGIC: bytes = b"\xf5soak\xf5"
# The magic, the item's number, and the piece's number within the item.
TAG: struct.Struct = struct.Struct(f"<{len(MAGIC)}sII")


class Pieces:
    """Tags the start of each piece of a file. A last piece that is shorter than a tag has none."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = defaultdict(int)
        self._numbers: dict[str, int] = {}
        self._names: dict[int, str] = {}

    def tagged(self, name: str, contents: bytes) -> bytearray:
        """The contents for one file of the item `name`."""
        number: int = self._numbers.setdefault(name, len(self._numbers))
        self._names[number] = name
        result: bytearray = bytearray(contents)
        for offset in _offsets(len(result)):
            TAG.pack_into(result, offset, MAGIC, number, self.counts[name])
            self.counts[name] += 1
        return result

    def staged(self, inbox: Path) -> dict[str, set[int]]:
        """The pieces of each item in an inbox's staging. It looks twice, since a file may be renamed meanwhile."""
        found: dict[str, set[int]] = defaultdict(set)
        for _ in range(2):
            for folder, _, files in os.walk(inbox / ".ferry"):
                for file in files:
                    for number, piece in _tags(Path(folder, file)):
                        found[self._names[number]].add(piece)
        return found


def _offsets(size: int) -> range:
    return range(0, size - TAG.size + 1, PIECE_BYTES)


def _tags(path: Path) -> list[tuple[int, int]]:
    try:
        with path.open("rb", buffering=0) as file:
            size: int = os.fstat(file.fileno()).st_size
            heads: list[bytes] = [os.pread(file.fileno(), TAG.size, offset) for offset in _offsets(size)]
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return []
    tags: list[bytes] = [head for head in heads if len(head) == TAG.size and head.startswith(MAGIC)]
    return [(number, piece) for _, number, piece in map(TAG.unpack, tags)]

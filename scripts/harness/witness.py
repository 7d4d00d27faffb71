"""Watches an inbox and a Sent folder, and checks each item at the moment it shows there."""

import ctypes
import hashlib
import os
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

MODIFIED: int = 0x2
MOVED_IN: int = 0x80
CREATED: int = 0x100
OVERFLOWED: int = 0x4000
EVENT_HEADER: struct.Struct = struct.Struct("iIII")


def fingerprint(path: Path) -> str:
    """A digest of a file's bytes, a link's target, or a folder's names and contents."""
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_dir():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    listing: list[tuple[str, str]] = sorted((child.name, fingerprint(child)) for child in path.iterdir())
    return hashlib.sha256(repr(listing).encode()).hexdigest()


class Witness:
    """Collects every broken promise in `faults`.

    It moves some items out of the inbox as they arrive, as a person would. Ferry skips a file that the
    inbox already holds, so only those items can reveal a second delivery.
    """

    def __init__(self, inbox: Path, sent: Path, taken: Path) -> None:
        self.faults: list[str] = []
        self.arrived: set[str] = set()
        self.confirmed: set[str] = set()
        # How often one of Ferry's own temporary names has shown.
        self.staged: int = 0
        self._inbox: Path = inbox
        self._sent: Path = sent
        self._taken: Path = taken
        self._expected: dict[str, str] = {}
        self._to_take: set[str] = set()
        libc: ctypes.CDLL = ctypes.CDLL(None)
        # One queue for both folders keeps their events in the order they happened.
        self._queue: int = libc.inotify_init1(os.O_CLOEXEC)
        self._inbox_watch: int = libc.inotify_add_watch(self._queue, bytes(inbox), MODIFIED | MOVED_IN | CREATED)
        if min(self._inbox_watch, libc.inotify_add_watch(self._queue, bytes(sent), MOVED_IN | CREATED)) < 0:
            raise OSError("cannot watch the inbox and Sent")
        threading.Thread(target=self._watch, daemon=True).start()

    def expect(self, source: Path, take: bool) -> None:
        self._expected[source.name] = fingerprint(source)
        if take:
            self._to_take.add(source.name)

    @property
    def outstanding(self) -> set[str]:
        return self._expected.keys() - self.confirmed.copy()

    def check_everything(self) -> None:
        """The last look, once both processes have stopped."""
        for name in self._expected:
            self._compare((self._taken if name in self._to_take else self._inbox) / name, "at the end")
            self._compare(self._sent / name, "at the end")

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            batch: bytes = os.read(self._queue, 1 << 16)
            offset: int = 0
            while offset < len(batch):
                watch, mask, _, length = EVENT_HEADER.unpack_from(batch, offset)
                offset += EVENT_HEADER.size + length
                yield watch, mask, batch[offset - length : offset].rstrip(b"\0").decode()

    def _watch(self) -> None:
        for watch, mask, name in self._events():
            if mask & OVERFLOWED:
                self.faults.append("the witness missed events")
            elif name.startswith(".ferry"):
                self.staged += 1
            elif name not in self._expected:
                folder: Path = self._inbox if watch == self._inbox_watch else self._sent
                self.faults.append(f"duplicated or invented: {folder / name} appeared")
            elif watch != self._inbox_watch:
                if name not in self.arrived:
                    self.faults.append(f"lost: {name} moved to Sent before it was in the inbox")
                self.confirmed.add(name)
            elif mask & MODIFIED:
                self.faults.append(f"partial: {name} was written while it showed in the inbox")
            elif name in self.arrived:
                self.faults.append(f"duplicated: {name} arrived twice")
            else:
                self.arrived.add(name)
                if self._compare(self._inbox / name, "when it appeared") and name in self._to_take:
                    (self._inbox / name).rename(self._taken / name)

    def _compare(self, path: Path, moment: str) -> bool:
        try:
            if fingerprint(path) == self._expected[path.name]:
                return True
            self.faults.append(f"partial or different: {path} {moment}")
        except OSError as error:
            self.faults.append(f"lost: {path} {moment}: {error.strerror}")
        return False

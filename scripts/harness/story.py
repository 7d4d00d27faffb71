"""What happened in a soak, in order: its drops, kills and commands, and the events that Ferry printed."""

import re
import time
from pathlib import Path
from typing import TextIO

ITEM_NAME: re.Pattern[str] = re.compile(r"item-\d+\.dat")
# A line with one of these bears on every item.
FOR_A_QUEUE: re.Pattern[str] = re.compile(r"\S+ \S+ \$ ferry \w+ --(all|to)")
FOR_ALL: re.Pattern[str] = re.compile(rf"{FOR_A_QUEUE.pattern}|\S+ \S+ (killed|started again)")
LINES_TOLD: int = 120
LINE_LENGTH: int = 260


class Story:
    """A log that every thread of the soak writes to, so that a failure can be told item by item."""

    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self._file: TextIO = path.open("a", buffering=1)
        self._began: float = time.monotonic()

    def note(self, host: str, text: str) -> None:
        self._file.write(f"{time.monotonic() - self._began:.3f} {host} {text}\n")

    def tell(self, name: str) -> str:
        """The lines that name an item, and between them those that bear on every item."""
        lines: list[str] = self.path.read_text().splitlines()
        own: list[int] = [number for number, line in enumerate(lines) if name in line]
        if not own:
            return f"{name} has no story."
        # The item may have been dropped into a queue that was paused.
        earlier: list[str] = [line for line in lines[: own[0]] if FOR_A_QUEUE.match(line)]
        span: list[str] = earlier[-1:] + lines[own[0] : own[-1] + 1]
        told: list[str] = [_about(name, line) for line in span if name in line or FOR_ALL.match(line)]
        if len(told) > LINES_TOLD:
            half: int = LINES_TOLD // 2
            told[half:-half] = [f"... {len(told) - LINES_TOLD} more lines in {self.path}"]
        return "\n  ".join([f"The story of {name}:", *told])


def _about(name: str, line: str) -> str:
    """The line without the names of other items, and without the keys that tell nothing here."""
    line = re.sub(r',"(peerId|trusted|direction|entries)":("[^"]*"|\w+)', "", line)
    line = re.sub(rf"( (?!{re.escape(name)}){ITEM_NAME.pattern})+", " ...", line)
    return line[:LINE_LENGTH]

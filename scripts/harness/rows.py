"""What every row of the benchmark is given, and what it returns."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

MEMORY: Path = Path("/dev/shm")


@dataclass(frozen=True)
class Bench:
    ferry: str
    rounds: int
    # On disk. It is removed at the end, not sooner: ext4 is slow to reuse inodes freed in the last seconds.
    work: Path
    # The peers to run, or None for all.
    tools: list[str] | None

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def includes(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools


@dataclass(frozen=True)
class Result:
    # Labels carry their unit.
    figures: dict[str, float]
    target: str
    is_met: bool

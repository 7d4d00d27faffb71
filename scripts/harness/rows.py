"""What every row of the benchmark is given, and what it returns."""

import statistics
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

MEMORY: Path = Path("/dev/shm")
LAP_MEBIBYTES: int = 768


@dataclass(frozen=True)
class Bench:
    ferry: str
    # Another build of ferry to compare with.
    baseline: str | None
    rounds: int
    # On disk. It is removed at the end, not sooner: ext4 is slow to reuse inodes freed in the last seconds.
    work: Path
    # The peers to run, or None for all.
    tools: list[str] | None

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def includes(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools

    @property
    def ferries(self) -> dict[str, str]:
        return ({"baseline": self.baseline} if self.baseline else {}) | {"ferry": self.ferry}

    def take_turns(self, contestants: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
        """Measures each once a round. Another one goes first each time."""
        names: list[str] = list(contestants)
        laps: dict[str, list[float]] = {name: [] for name in names}
        for number in range(self.rounds):
            turn: int = number % len(names)
            for name in names[turn:] + names[:turn]:
                laps[name].append(contestants[name]())
        return laps


@dataclass(frozen=True)
class Result:
    # Labels carry their unit.
    figures: dict[str, float]
    target: str
    is_met: bool


Row = Callable[[Bench], Result]


def warm_memory() -> None:
    """Touches and frees more memory than a lap will fill.

    A virtual machine returns free pages to its host after a moment, and their next use then costs several times as much.
    Without this, a tool's time would depend on how long ago the lap before it freed its copy.
    """
    with tempfile.TemporaryFile(dir=MEMORY) as file:
        for _ in range(LAP_MEBIBYTES):
            file.write(bytes(1 << 20))


def median_ratio(dividends: list[float], divisors: list[float]) -> float:
    return statistics.median(dividend / divisor for dividend, divisor in zip(dividends, divisors))


def beside_baseline(row: Row) -> Row:
    """Makes a row that measures one ferry run for both: the baseline, ferry twice, and the baseline again."""

    def both(bench: Bench) -> Result:
        if not bench.baseline:
            return row(bench)
        old: Bench = replace(bench, ferry=bench.baseline, tools=[])
        first_old, first, second, second_old = (row(each) for each in (old, bench, replace(bench, tools=[]), old))
        figures: dict[str, float] = dict(first.figures)
        for label in second.figures:
            figures[label] = (first.figures[label] + second.figures[label]) / 2
            old_label: str = f"baseline {label.removeprefix('ferry ')}"
            figures[old_label] = (first_old.figures[label] + second_old.figures[label]) / 2
        return Result(figures, first.target, first.is_met and second.is_met)

    return both

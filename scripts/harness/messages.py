"""The row about the library: how long a message waits while a transfer fills the link."""

import json
import statistics
import subprocess
from pathlib import Path

from .lab import RECEIVER, SENDER, run, start, stopping
from .rows import Bench, Result


def example_beside(ferry: Path) -> Path | None:
    # Release 0f03546 has the shorter name.
    candidates: list[Path] = [ferry.with_name(name) for name in ("nearby-round-trip", "round-trip")]
    return next((path for path in candidates if path.exists()), None)


def round_trip(bench: Bench) -> Result:
    program: Path | None = example_beside(Path(bench.ferry))
    laps: list[dict[str, float]] = []
    for _ in range(bench.rounds):
        with stopping(start(RECEIVER, f"exec {program} serve", subprocess.PIPE)) as server:
            assert server.stdout
            laps.append(json.loads(run(SENDER, f"{program} {server.stdout.readline().decode().strip()}")))
    labels: dict[str, str] = {
        "idle_median_ms": "idle ms",
        "median_ms": "busy ms",
        "p99_ms": "busy p99 ms",
        "bulk_mb_per_s": "bulk MB/s",
    }
    figures: dict[str, float] = {label: statistics.median(lap[key] for lap in laps) for key, label in labels.items()}
    return Result(figures, "busy under 20 ms", figures["busy ms"] < 20)

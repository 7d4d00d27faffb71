"""The rows about many loose files in the outbox, and about a disk that another program keeps busy."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import inputs, lab, race
from .command import Event, status
from .growth import Cost, tenfold
from .lab import ADDRESSES, RECEIVER, SENDER, run, stopping
from .rows import Bench, Result, median_ratio, warm_memory
from .service import status_mebibytes

FILES: int = 5000
FEW_FILES: int = 40
UNWRITTEN_MEBIBYTES: int = 1430
PATIENCE_SECONDS: int = 3600

# Called once the files are on disk, just before the clock starts.
Disturbance = Callable[[], object]


def _timed(action: Callable[[], object], disturb: Disturbance = lambda: None) -> float:
    os.sync()
    disturb()
    began: float = time.perf_counter()
    action()
    return time.perf_counter() - began


def _drop(bench: Bench, ferry: str, files: int, disturb: Disturbance = lambda: None) -> Cost:
    """From the first drop until the outbox is empty."""
    folder: Path = bench.folder()
    sources: list[Path] = inputs.make_loose(folder / "desk", files)
    sender, receiver = lab.trusting_pair(ferry, folder)

    def drop() -> None:
        for source in sources:
            source.rename(sender.outbox / source.name)
        # Listing a full folder takes its lock from the service, so that waits until the last file has gone.
        last: Path = sender.outbox / sources[-1].name
        lab.wait_for("the last file to go", lambda: not last.exists(), PATIENCE_SECONDS, pause=0.005)
        lab.wait_for("the outbox to empty", sender.has_empty_outbox, PATIENCE_SECONDS, pause=0.005)

    with stopping(receiver.receive("run")) as receiving, stopping(sender.receive("run")) as sending:
        lab.wait_for("the outbox", sender.outbox.exists)
        seconds: float = _timed(drop, disturb)
        cost: Cost = Cost(seconds, status_mebibytes(sending.pid, "VmHWM"), status_mebibytes(receiving.pid, "VmHWM"))
        lab.wait_for("the last move", lambda: not status(sender)["outbox"])
    _expect_copies(receiver.inbox, files)
    _expect_copies(sender.sent, files)
    return cost


def _expect_copies(folder: Path, files: int) -> None:
    if faults := inputs.loose_faults(folder, files):
        sys.exit(f"{folder}: {len(faults)} files are missing, extra or different, such as {faults[0]}")


def _send(bench: Bench, files: int, disturb: Disturbance = lambda: None) -> float:
    """The same files as one folder."""
    folder: Path = bench.folder()
    inputs.make_loose(folder / "desk", files)
    sender, receiver = lab.trusting_pair(bench.ferry, folder)
    with stopping(receiver.receive("run")):
        command: str = f"{sender.command} send {folder}/desk --to {receiver.target}"
        seconds: float = _timed(lambda: run(SENDER, command), disturb)
    _expect_copies(receiver.inbox / "desk", files)
    return seconds


def _rsync(bench: Bench) -> float:
    source, inbox = bench.folder(), bench.folder()
    inputs.make_loose(source, FILES)
    rsync: str = f"rsync -a --remove-source-files -e 'ssh {race.ssh_options(bench.work)}'"
    command: str = f"{rsync} {source}/ {ADDRESSES[RECEIVER]}:{inbox}/ && sync -f {inbox}"
    seconds: float = _timed(lambda: run(SENDER, command), warm_memory)
    _expect_copies(inbox, FILES)
    return seconds


def loose(bench: Bench) -> Result:
    def drop(ferry: str) -> float:
        return _drop(bench, ferry, FILES, warm_memory).seconds

    laps: dict[str, list[float]] = bench.take_turns(
        {"send": partial(_send, bench, FILES, warm_memory)}
        | ({"rsync": partial(_rsync, bench)} if bench.includes("rsync") else {})
        | {name: partial(drop, ferry) for name, ferry in bench.ferries.items()}
    )
    figures: dict[str, float] = {f"{tool} s": statistics.median(values) for tool, values in laps.items()}
    figures["ferry/send"] = median_ratio(laps["ferry"], laps["send"])
    for tool in sorted(laps.keys() - {"ferry", "send"}):
        figures[f"{tool}/ferry"] = median_ratio(laps[tool], laps["ferry"])
    is_met: bool = figures["ferry/send"] <= 1.7 and figures.get("rsync/ferry", 0) >= 1.6
    return Result(figures, "at most 1.7 times `send`, and 1.6 times as fast as rsync", is_met)


def crowd(bench: Bench) -> Result:
    def median_drop(files: int) -> Cost:
        costs: list[Cost] = [_drop(bench, bench.ferry, files) for _ in range(bench.rounds)]
        return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]

    small, large = ((f"{files:,}", median_drop(files)) for files in (FILES, FILES * 10))
    return tenfold(small, large, mebibytes=100, most_ratio=11)


def queued(bench: Bench) -> Result:
    sender, _ = lab.trusting_pair(bench.ferry, bench.folder())
    files: int = len(inputs.make_loose(sender.outbox, FILES * 10, size=100))

    def are_all_queued() -> bool:
        report: Event = status(sender)
        return bool(report["running"] and len(report["outbox"]) + report["outboxOmitted"] == files)

    with stopping(sender.receive("run")) as process:
        lab.wait_for(f"{files} items to be queued", are_all_queued, PATIENCE_SECONDS, pause=1)
        laps: list[float] = [_timed(lambda: run(SENDER, f"{sender.command} status")) for _ in range(bench.rounds)]
        mebibytes: float = status_mebibytes(process.pid, "VmHWM")
    figures: dict[str, float] = {"status s": statistics.median(laps), "slowest s": max(laps), "sender MiB": mebibytes}
    return Result(figures, "at most 0.3 s", figures["status s"] <= 0.3)


def busy(bench: Bench) -> Result:
    unwritten: Path = bench.folder() / "unwritten"
    ways: dict[str, Callable[[Disturbance], float]] = {
        "send": lambda disturb: _send(bench, FEW_FILES, disturb),
        "outbox": lambda disturb: _drop(bench, bench.ferry, FEW_FILES, disturb).seconds,
    }

    def lap(way: str, mebibytes: int) -> float:
        seconds: float = ways[way](lambda: run(None, f"head --bytes {mebibytes}M /dev/zero >{unwritten}"))
        unwritten.unlink()
        return seconds

    figures: dict[str, float] = {}
    for way in ways:
        laps: dict[str, list[float]] = bench.take_turns(
            {"calm": partial(lap, way, 0), "busy": partial(lap, way, UNWRITTEN_MEBIBYTES)}
        )
        figures |= {f"{way} {disk} s": statistics.median(values) for disk, values in laps.items()}
        figures[f"{way} busy/calm"] = median_ratio(laps["busy"], laps["calm"])
    return Result(figures, "busy at most 3 times calm", all(figures[f"{way} busy/calm"] <= 3 for way in ways))

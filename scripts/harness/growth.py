"""The rows about Ferry alone: how time and memory grow with the input, and how well a limit holds."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import inputs, lab
from .lab import MIB, SENDER, run, stopping
from .rows import Bench, Result
from .service import status_mebibytes


@dataclass(frozen=True)
class Cost:
    seconds: float
    sender_mebibytes: float
    receiver_mebibytes: float

    def figures(self, label: str) -> dict[str, float]:
        return {
            f"{label} s": self.seconds,
            f"{label} sender MiB": self.sender_mebibytes,
            f"{label} receiver MiB": self.receiver_mebibytes,
        }


def _send(bench: Bench, make: Callable[[Path], None], options: str = "") -> Cost:
    """One transfer from disk to disk."""
    folder: Path = bench.folder()
    source: Path = folder / "item"
    make(source)
    sender, receiver = lab.trusting_pair(bench.ferry, folder)
    with stopping(receiver.receive()) as process:
        os.sync()
        began: float = time.perf_counter()
        run(SENDER, f"/usr/bin/time -f %M -o {folder}/peak {sender.command} send {source} --to {receiver.target} {options}")
        seconds: float = time.perf_counter() - began
        cost: Cost = Cost(seconds, int((folder / "peak").read_text()) / 1024, status_mebibytes(process.pid, "VmHWM"))
    run(None, f"diff -rq {source} {receiver.inbox}/item >&2")
    if source.is_file():
        source.unlink()
        (receiver.inbox / "item").unlink()
    return cost


def tenfold(small: tuple[str, Cost], large: tuple[str, Cost], mebibytes: int, most_ratio: int = 12) -> Result:
    ratio: float = large[1].seconds / small[1].seconds
    return Result(
        small[1].figures(small[0]) | large[1].figures(large[0]) | {"time ratio": ratio},
        f"ratio at most {most_ratio}, under {mebibytes} MiB a side",
        ratio <= most_ratio and max(large[1].sender_mebibytes, large[1].receiver_mebibytes) < mebibytes,
    )


def huge(bench: Bench) -> Result:
    return tenfold(
        ("512 MiB", _send(bench, lambda path: inputs.make_random(path, 512))),
        ("5 GiB", _send(bench, lambda path: inputs.make_random(path, 5120))),
        mebibytes=64,
    )


def many(bench: Bench) -> Result:
    return tenfold(
        ("20,000", _send(bench, inputs.make_tree)),
        ("200,000", _send(bench, lambda path: inputs.make_tree(path, 200_000))),
        mebibytes=128,
    )


def limit(bench: Bench) -> Result:
    figures: dict[str, float] = {}
    for spelling, rate in {"500k": 500_000, "5M": 5_000_000, "50M": 50_000_000}.items():
        mebibytes: int = round(rate * 6 / MIB)
        cost: Cost = _send(bench, lambda path: inputs.make_random(path, mebibytes), f"--limit {spelling}")
        figures[f"% of {spelling}"] = mebibytes * MIB / cost.seconds / rate * 100
    return Result(figures, "within 10%", all(90 <= percent <= 110 for percent in figures.values()))

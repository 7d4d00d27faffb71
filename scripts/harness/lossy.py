"""The rows about a link that loses packets, and about leaving room for others on one that does not.

Both use CUBIC, the default of Debian, Ubuntu and Fedora, whatever this kernel's default is.
"""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from . import inputs, lab, race
from .lab import ADDRESSES, MIB, RECEIVER, SENDER, run, start, stopping
from .rows import Bench, Result

LINK_BYTES_PER_SECOND: float = 100e6 / 8
ONE_WAY_MILLISECONDS: int = 10
MEBIBYTES: int = 64
LIMIT_BYTES_PER_SECOND: int = 4_000_000
RACE: race.Race = race.Race(
    lambda path: inputs.make_random(path, MEBIBYTES),
    ("rsync", "tar", "croc"),
    2.0,
    rate="100mbit",
    delay_milliseconds=ONE_WAY_MILLISECONDS,
    loss_percent=1,
    congestion_control="cubic",
)


@contextmanager
def _link(bench: Bench, loss_percent: float, queue_milliseconds: int) -> Iterator[None]:
    """100 Mbit/s with 20 ms of round trip. The queue is in the network, as an access point's is."""
    with lab.delayed_by(ONE_WAY_MILLISECONDS, bench.folder(), loss_percent), lab.congestion_control("cubic"):
        run(None, f"tc qdisc add dev p2 root tbf rate 100mbit burst 16kb latency {queue_milliseconds}ms")
        yield
        run(None, "tc qdisc del dev p2 root")


def _random_file(bench: Bench, mebibytes: int) -> Path:
    source: Path = bench.folder() / "item"
    inputs.make_random(source, mebibytes)
    return source


def _percent_of_limit(bench: Bench) -> float:
    source: Path = _random_file(bench, MEBIBYTES // 2)
    sender, receiver = lab.trusting_pair(bench.ferry, bench.folder())
    with _link(bench, loss_percent=1, queue_milliseconds=20), stopping(receiver.receive()):
        began: float = time.perf_counter()
        run(SENDER, f"{sender.command} send {source} --to {receiver.target} --limit {LIMIT_BYTES_PER_SECOND}")
        return source.stat().st_size / (time.perf_counter() - began) / LIMIT_BYTES_PER_SECOND * 100


def lossy(bench: Bench) -> Result:
    result: Result = RACE(bench)
    share: float = MEBIBYTES * MIB / result.figures["ferry s"] / LINK_BYTES_PER_SECOND * 100
    limited: float = _percent_of_limit(bench)
    return Result(
        result.figures | {"% of the link": share, "% of --limit": limited},
        f"{result.target}, 70% of the link, and no more than --limit",
        result.is_met and share >= 70 and limited <= 101,
    )


def _neighbour_megabits(bench: Bench, rival: str) -> float:
    """The rate of a plain TCP flow that was there first, over five seconds in which `rival` runs beside it."""
    received: Path = bench.folder() / "received"
    sink: str = f"exec socat -u TCP-LISTEN:7000,reuseaddr CREATE:{received}"
    with stopping(start(RECEIVER, sink)):
        lab.wait_for_port(7000)
        with stopping(start(SENDER, f"exec socat -u /dev/zero TCP:{ADDRESSES[RECEIVER]}:7000")):
            time.sleep(2)
            with stopping(start(SENDER, f"exec {rival}")):
                time.sleep(2)
                before: int = received.stat().st_size
                time.sleep(5)
                return (received.stat().st_size - before) * 8 / 5e6


def _beside_ferry(bench: Bench, source: Path) -> float:
    sender, receiver = lab.trusting_pair(bench.ferry, bench.folder())
    with stopping(receiver.receive()):
        return _neighbour_megabits(bench, f"{sender.command} send {source} --to {receiver.target}")


def _beside_tcp(bench: Bench) -> float:
    with stopping(start(RECEIVER, "exec socat -u TCP-LISTEN:7001,reuseaddr /dev/null")):
        lab.wait_for_port(7001)
        return _neighbour_megabits(bench, f"socat -u /dev/zero TCP:{ADDRESSES[RECEIVER]}:7001")


def neighbour(bench: Bench) -> Result:
    source: Path = _random_file(bench, 128)
    figures: dict[str, float] = {}
    is_met: bool = True
    for milliseconds in (10, 100):
        with _link(bench, loss_percent=0, queue_milliseconds=milliseconds):
            laps: dict[str, list[float]] = bench.take_turns(
                {"ferry": partial(_beside_ferry, bench, source), "tcp": partial(_beside_tcp, bench)}
            )
        rates: dict[str, float] = {rival: statistics.median(values) for rival, values in laps.items()}
        figures |= {f"{milliseconds} ms queue, beside {rival} Mbit/s": rate for rival, rate in rates.items()}
        is_met &= rates["ferry"] >= 0.75 * rates["tcp"]
    return Result(figures, "at least 75% of what it gets beside one TCP flow", is_met)

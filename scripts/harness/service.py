"""The rows about a running service, beside Syncthing: how soon a dropped file arrives, and idle cost."""

import re
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import inputs, lab
from .lab import ADDRESSES, RECEIVER, SENDER, Process, run, start, stopping
from .rows import Bench, Result

SETTLING_SECONDS: int = 15
IDLE_SECONDS: int = 30


@dataclass(frozen=True)
class Link:
    """Two services that carry files from one folder to another."""

    outbox: Path
    inbox: Path
    receiver: Process

    def carry(self, name: str) -> float:
        """The seconds from closing a file in the outbox until it is in the inbox."""
        inputs.make_tiny(self.outbox / name)
        began: float = time.perf_counter()
        lab.wait_for(f"{name} to arrive", (self.inbox / name).exists, seconds=120, pause=0.001)
        return time.perf_counter() - began


@contextmanager
def _ferry(bench: Bench) -> Iterator[Link]:
    sender, receiver = lab.trusting_pair(bench.ferry, bench.folder())
    with stopping(receiver.receive("run")) as process, stopping(sender.receive("run")):
        lab.wait_for("the outbox", sender.outbox.exists)
        yield Link(sender.outbox, receiver.inbox, process)


@contextmanager
def _syncthing(bench: Bench) -> Iterator[Link]:
    """Syncthing with its default timing, and everything that would call the internet turned off."""
    work: Path = bench.folder()
    devices: str = ""
    members: str = ""
    for host, address in ADDRESSES.items():
        run(host, f"HOME={work} syncthing generate --no-default-folder --home {work / host}")
        device: str = run(host, f"HOME={work} syncthing serve --device-id --home {work / host}")
        devices += f'<device id="{device}"><address>tcp://{address}:22000</address></device>'
        members += f'<device id="{device}"/>'
    switches: str = "".join(
        f"<{name}>false</{name}>"
        for name in ("globalAnnounceEnabled", "relaysEnabled", "natEnabled", "crashReportingEnabled", "startBrowser")
    )
    for host in ADDRESSES:
        (work / host / "files" / ".stfolder").mkdir(parents=True)
        settings: Path = work / host / "config.xml"
        header: str = settings.read_text().partition(">")[0]
        settings.write_text(
            f'{header}><folder id="bench" path="{work / host}/files" fsWatcherEnabled="true" fsWatcherDelayS="10"'
            f' rescanIntervalS="3600">{members}</folder>{devices}<options>{switches}<urAccepted>-1</urAccepted>'
            "<listenAddress>tcp://:22000</listenAddress><autoUpgradeIntervalH>0</autoUpgradeIntervalH>"
            "</options></configuration>"
        )
    serve: str = f"HOME={work} exec syncthing serve --no-browser --no-upgrade --home {work}"
    with stopping(start(RECEIVER, f"{serve}/{RECEIVER}")) as process:
        lab.wait_for_port(22000)
        with stopping(start(SENDER, f"{serve}/{SENDER}")):
            yield Link(work / SENDER / "files", work / RECEIVER / "files", process)


def _links(bench: Bench) -> Iterator[tuple[str, Link]]:
    """Each tool in turn, connected and having carried one file."""
    tools: dict[str, Callable[[Bench], AbstractContextManager[Link]]] = {"ferry": _ferry}
    if bench.includes("syncthing") and shutil.which("syncthing"):
        tools = {"syncthing": _syncthing} | tools
    for tool, connect in tools.items():
        with connect(bench) as link:
            link.carry("first")
            yield tool, link


def outbox(bench: Bench) -> Result:
    figures: dict[str, float] = {}
    for tool, link in _links(bench):
        laps: list[float] = []
        for number in range(bench.rounds):
            # Each file finds the service at rest, as a person's would.
            time.sleep(1)
            laps.append(link.carry(f"file{number}"))
        figures[f"{tool} ms"] = statistics.median(laps) * 1000
    return Result(figures, "at most 25 ms", figures["ferry ms"] <= 25)


def status_mebibytes(process: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def _family(process: int) -> list[int]:
    """Syncthing runs as a monitor and its child."""
    return [process, *map(int, run(None, f"pgrep --parent {process} || true").split())]


def _processor_seconds(processes: list[int]) -> float:
    # The kernel's clock for a whole process counts nanoseconds, and threads that have ended.
    return sum(time.clock_gettime((~process << 3) | 2) for process in processes)


def idle(bench: Bench) -> Result:
    figures: dict[str, float] = {}
    for tool, link in _links(bench):
        time.sleep(SETTLING_SECONDS)
        processes: list[int] = _family(link.receiver.pid)
        before: float = _processor_seconds(processes)
        time.sleep(IDLE_SECONDS)
        figures[f"{tool} % CPU"] = (_processor_seconds(processes) - before) / IDLE_SECONDS * 100
        figures[f"{tool} MiB"] = sum(status_mebibytes(process, "VmRSS") for process in processes)
        figures[f"{tool} MiB not from files"] = sum(status_mebibytes(process, "RssAnon") for process in processes)
    return Result(figures, "22 MiB and under 0.1% CPU", figures["ferry MiB"] <= 22 and figures["ferry % CPU"] < 0.1)

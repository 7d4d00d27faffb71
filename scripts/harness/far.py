"""The rows in which Ferry, `wormhole` and croc send by a code, between two NATs that force them through a relay."""

import functools
import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import inputs, internet, lab
from .checks import expect
from .internet import ANN, BOB, SERVER_ADDRESS, Server
from .lab import Process, run
from .rows import MEMORY, Bench, Result, median_ratio

CROC_PORT: int = 9009
CODE: re.Pattern[str] = re.compile(r"(?:^|[Cc]ode is: )(\d+-[a-z0-9-]+)\n", re.MULTILINE)
# How much more memory Ferry may need for an input than for an eighth of it.
FLAT_MEBIBYTES: int = 24
# croc looks up its public relays whenever it starts, even if it is given another. These spell the lab's address.
CROC_DEFAULTS: dict[str, str] = {
    "croc.schollz.com": f"::ffff:{SERVER_ADDRESS}",
    "croc6.schollz.com": f"0::ffff:{SERVER_ADDRESS}",
}


@dataclass(frozen=True)
class Tool:
    """Shell commands with the fields {source}, {code}, {inbox}, and {home}, which is new for each lap."""

    send: str
    receive: str


def _ferry(program: str) -> Tool:
    measured: str = f"/usr/bin/time -f %M -o {{home}}/peak-$HOST {program} --home {{home}}/$HOST"
    return Tool(f"{measured} send --code {{source}}", f"{measured} receive --accept all --inbox {{inbox}} {{code}}")


def _wormhole(command: str) -> Tool:
    # With a port to listen on, it would try direct connections for two seconds first.
    options: str = "--no-listen --hide-progress"
    return Tool(f"{command} send {options} {{source}}", f"{command} receive {options} --accept-file {{code}}")


def _croc(program: Path) -> Tool:
    relay: str = f"{SERVER_ADDRESS}:{CROC_PORT}"
    command: str = f"{program} --relay {relay} --relay6 {relay} --ignore-stdin --disable-clipboard --yes"
    return Tool(f"{command} send --no-local {{source}}", f"env CROC_SECRET={{code}} {command}")


@dataclass(frozen=True)
class Far:
    """The clock starts when the sender has shown its code, with the receiving command, and stops when that ends."""

    make: Callable[[Path, int], None]
    # In the unit of `make`.
    size: int
    # The least that best peer / ferry may be.
    target: float
    is_on_disk: bool = False

    def __call__(self, bench: Bench) -> Result:
        with ExitStack() as stack:
            stack.enter_context(internet.two_homes())
            servers: list[Server] = [internet.mailbox_server(bench.folder()), internet.transit_relay()]
            peers: dict[str, Tool] = {
                "wormhole": _wormhole(internet.CURRENT_WORMHOLE),
                "wormhole-0.12": _wormhole(internet.DEBIAN_WORMHOLE),
            }
            if bench.includes("croc") and shutil.which("croc"):
                croc: Path = internet.copy_with_own_servers("croc", bench.folder(), CROC_DEFAULTS)
                peers["croc"] = _croc(croc)
                servers.append(Server(f"env HOME={bench.work} {croc} relay", CROC_PORT))
            for server in servers:
                stack.callback(server.start().kill)
            peers = {name: tool for name, tool in peers.items() if bench.includes(name)}
            folder: Path = (
                bench.folder() if self.is_on_disk else Path(stack.enter_context(tempfile.TemporaryDirectory(dir=MEMORY)))
            )
            self.make(folder / "eighth", self.size // 8)
            self.make(folder / "item", self.size)
            ferry: Tool = _ferry(bench.ferry)
            laps: dict[str, list[float]] = bench.take_turns(
                {
                    name: functools.partial(self._lap, tool, folder / "item")
                    for name, tool in (peers | {"ferry": ferry}).items()
                }
            )
            peaks: list[float] = [self._peak(ferry, folder / name, bench.folder()) for name in ("eighth", "item")]
        figures: dict[str, float] = {f"{name} s": statistics.median(values) for name, values in laps.items()}
        figures |= {"ferry MiB at an eighth": peaks[0], "ferry MiB": peaks[1]}
        if "croc" not in peers:
            return Result(figures, "croc on PATH, to compare with", False)
        best: str = min(peers, key=lambda name: figures[f"{name} s"])
        ratio: float = median_ratio(laps[best], laps["ferry"])
        return Result(
            figures | {f"{best}/ferry": ratio},
            f"ratio at least {self.target}, and at most {FLAT_MEBIBYTES} MiB more than at an eighth",
            ratio >= self.target and peaks[1] - peaks[0] <= FLAT_MEBIBYTES,
        )

    def _peak(self, ferry: Tool, source: Path, home: Path) -> float:
        """The most memory, in MiB, that the sender or the receiver had."""
        self._lap(ferry, source, home)
        return max(int((home / f"peak-{host}").read_text()) for host in (ANN, BOB)) / 1024

    def _lap(self, tool: Tool, source: Path, home: Path | None = None) -> float:
        inbox: Path = Path(tempfile.mkdtemp(dir=source.parent))
        home = home or Path(tempfile.mkdtemp(dir=source.parent))
        log: Path = home / "log"
        log.touch()

        def command(host: str, text: str, code: str = "") -> str:
            filled: str = text.format(source=source, code=code, inbox=inbox, home=home)
            return f"export HOST={host} HOME={home} TMPDIR={home} LC_ALL=C.UTF-8; cd {inbox}; {filled}"

        sender: Process = lab.start(ANN, command(ANN, f"{tool.send} >{log} 2>&1"))
        lab.wait_for("a code", lambda: CODE.search(log.read_text()) or sender.poll() is not None, seconds=600)
        expect(CODE.search(log.read_text()), f"{tool.send} gave no code: {log.read_text()[-500:]}")
        # A person takes longer than this to type the code, and croc shows it before it is at the relay.
        time.sleep(1)
        os.sync()
        began: float = time.perf_counter()
        run(BOB, command(BOB, f"{tool.receive} && sync -f {inbox}", CODE.findall(log.read_text())[0]))
        seconds: float = time.perf_counter() - began
        sender.wait()
        run(None, f"diff -rq {source} {inbox / source.name} >&2")
        if not self.is_on_disk:
            shutil.rmtree(inbox)
        return seconds


BIG: Far = Far(inputs.make_random, 512, 1.5)
TREE: Far = Far(inputs.make_tree, 20_000, 3.0, is_on_disk=True)

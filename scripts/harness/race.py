"""The rows in which Ferry and other tools send the same thing in turn."""

import functools
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import inputs, lab
from .lab import ADDRESSES, MIB, RECEIVER, SENDER, Device, Process, run, start
from .rows import MEMORY, Bench, Result, median_ratio, warm_memory


@dataclass(frozen=True)
class Race:
    make: Callable[[Path], None]
    peers: tuple[str, ...]
    # The least that best peer / ferry may be.
    target: float
    is_on_disk: bool = False
    rate: str | None = None
    delay_milliseconds: int = 0
    loss_percent: float = 0
    # The kernel's own default if this is None.
    congestion_control: str | None = None
    counts_bytes: bool = False

    def __call__(self, bench: Bench) -> Result:
        peers: list[str] = [
            tool for tool in self.peers if bench.includes(tool) and (tool != "croc" or shutil.which("croc"))
        ]
        laps: dict[str, list[float]] = self._laps(bench, [*peers, *bench.ferries])
        medians: dict[str, float] = {tool: statistics.median(values) for tool, values in laps.items()}
        unit: str = "KiB" if self.counts_bytes else "s"
        figures: dict[str, float] = {f"{tool} {unit}": median for tool, median in medians.items()}
        if bench.baseline:
            figures["baseline/ferry"] = median_ratio(laps["baseline"], laps["ferry"])
        rivals: list[str] = [tool for tool in peers if tool != "raw"]
        if not rivals:
            return Result(figures, "a peer to compare with", False)
        best: str = min(rivals, key=medians.__getitem__)
        ratio: float = median_ratio(laps[best], laps["ferry"])
        return Result(figures | {f"{best}/ferry": ratio}, f"ratio at least {self.target}", ratio >= self.target)

    def _laps(self, bench: Bench, tools: list[str]) -> dict[str, list[float]]:
        with ExitStack() as stack:
            folder: Path = (
                bench.folder() if self.is_on_disk else Path(stack.enter_context(tempfile.TemporaryDirectory(dir=MEMORY)))
            )
            self.make(folder / "item")
            if self.rate:
                stack.enter_context(lab.limited_to(self.rate))
            if self.delay_milliseconds:
                stack.enter_context(lab.delayed_by(self.delay_milliseconds, bench.folder(), self.loss_percent))
            if self.congestion_control:
                stack.enter_context(lab.congestion_control(self.congestion_control))
            laps: dict[str, list[float]] = bench.take_turns(
                {tool: functools.partial(self._lap, bench, tool, folder / "item") for tool in tools}
            )
        return laps

    def _lap(self, bench: Bench, tool: str, source: Path) -> float:
        inbox: Path = Path(tempfile.mkdtemp(dir=source.parent))
        if self.counts_bytes:
            shutil.copy(source.with_name("basis"), inbox / source.name)
        command, server = _prepare(bench, tool, source, inbox)
        os.sync()
        warm_memory()
        bytes_before: int = lab.wire_bytes()
        began: float = time.perf_counter()
        run(SENDER, f"{command} && sync -f {inbox}")
        if server and tool == "raw":
            server.wait()
        seconds: float = time.perf_counter() - began
        moved: int = lab.wire_bytes() - bytes_before
        run(None, f"diff -rq {source} {inbox / source.name} >&2")
        if server:
            server.terminate()
            server.wait()
        if not self.is_on_disk:
            shutil.rmtree(inbox)
        return moved / 1024 if self.counts_bytes else seconds


@functools.cache
def ssh_options(work: Path) -> str:
    """Starts the receiver's sshd, once. The cipher is ssh's fastest on processors with AES."""
    Path("/run/sshd").mkdir(exist_ok=True)
    run(None, f"cd {work}; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
    start(
        RECEIVER,
        f"exec /usr/sbin/sshd -D -f /dev/null -h {work}/host -o AuthorizedKeysFile={work}/user.pub"
        f" -o StrictModes=no -o 'SetEnv=HOME={work}' -o 'Subsystem=sftp internal-sftp'",
    )
    lab.wait_for_port(22)
    return (
        f"-F /dev/null -i {work}/user -c aes128-gcm@openssh.com -o KexAlgorithms=curve25519-sha256"
        " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    )


def _prepare(bench: Bench, tool: str, source: Path, inbox: Path) -> tuple[str, Process | None]:
    """Starts the tool's waiting side where it has one, and returns the command to time."""
    address: str = ADDRESSES[RECEIVER]
    server: Process
    if tool in bench.ferries:
        pair: tuple[Device, Device] = lab.trusting_pair(bench.ferries[tool], bench.folder())
        conflict: str = "--on-conflict replace" if (inbox / source.name).exists() else ""
        server = pair[1].receive(f"receive --inbox {inbox} {conflict}")
        return f"{pair[0].command} send {source} --to {pair[1].target}", server
    if tool == "raw":
        server = start(RECEIVER, f"exec socat -b {MIB // 4} -u TCP-LISTEN:7000,reuseaddr CREATE:{inbox / source.name}")
        lab.wait_for_port(7000)
        return f"socat -b {MIB // 4} -u OPEN:{source} TCP:{address}:7000", server
    if tool == "croc":
        croc: str = (
            f"env HOME={bench.work} CROC_SECRET=race-{time.time_ns()} croc --ignore-stdin --disable-clipboard --local"
        )
        # croc's sender is the side that waits, so its start-up and hashing go untimed.
        server = start(SENDER, f"exec {croc} send {source}")
        time.sleep(2)
        return f"ip netns exec {RECEIVER} {croc} --yes --overwrite --ip {ADDRESSES[SENDER]}:9009 --out {inbox}", server
    options: str = ssh_options(bench.work)
    tar: str = f"tar -b 512 -C {source.parent} -c {source.name}"
    return {
        "rsync": f"rsync -a -e 'ssh {options}' {source} {address}:{inbox}/",
        "rsync-z": f"rsync -az -e 'ssh {options}' {source} {address}:{inbox}/",
        "scp": f"scp {options} {source} {address}:{inbox}/",
        "tar": f"{tar} | ssh {options} {address} tar -b 512 -B -C {inbox} -x",
        "tar-zstd": f"{tar} | zstd | ssh {options} {address} 'zstd -d | tar -C {inbox} -x'",
    }[tool], None


BIG: Race = Race(lambda path: inputs.make_random(path, 512), ("raw", "rsync", "scp", "tar", "croc"), 2.0)
TREE: Race = Race(inputs.make_tree, ("rsync", "tar"), 1.5, is_on_disk=True)
SLOW: Race = Race(inputs.make_mixed, ("rsync-z", "tar-zstd", "croc"), 1.1, rate="100mbit")
TINY: Race = Race(inputs.make_tiny, ("rsync", "scp", "croc"), 4.0)
RESEND: Race = Race(inputs.make_edited, ("rsync",), 1.0, counts_bytes=True)
DELAY: Race = Race(lambda path: inputs.make_random(path, 128), ("raw", "tar"), 1.0, delay_milliseconds=25)

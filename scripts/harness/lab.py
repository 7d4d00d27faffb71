"""Programs and Ferry devices on the hosts of scripts/lab."""

import errno
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MIB: int = 1 << 20
SENDER: str = "h1"
RECEIVER: str = "h2"
ADDRESSES: dict[str, str] = {SENDER: "10.77.0.1", RECEIVER: "10.77.0.2"}
FERRY_PORT: int = 23779
REPOSITORY: Path = Path(__file__).resolve().parents[2]
IN_NEW_LAB: list[str] = [str(REPOSITORY / "scripts" / "lab"), "-n", "2"]

Process = subprocess.Popen[bytes]


def enter_lab(hosts: int = 2) -> None:
    """Runs this program again inside the lab, unless it is there already."""
    if "IN_LAB" not in os.environ:
        os.execv(IN_NEW_LAB[0], [*IN_NEW_LAB[:-1], str(hosts), sys.executable, *sys.argv])


def address_of(host: str) -> str:
    return f"10.77.0.{host.removeprefix('h')}"


def _arguments(host: str | None, command: str) -> list[str]:
    return [*(["ip", "netns", "exec", host] if host else []), "bash", "-e", "-o", "pipefail", "-c", command]


def start(host: str | None, command: str, output: int = subprocess.DEVNULL) -> Process:
    """Starts a shell command on a host, or beside the bridge when `host` is None."""
    return subprocess.Popen(_arguments(host, command), stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def run(host: str | None, command: str) -> str:
    """Returns what a shell command prints. Its failure ends this program."""
    done: subprocess.CompletedProcess[bytes] = subprocess.run(
        _arguments(host, command), stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        sys.exit(f"failed ({done.returncode}): {command}\n{done.stderr.decode(errors='replace')[-500:]}")
    return done.stdout.decode(errors="replace").strip()


@contextmanager
def stopping(process: Process) -> Iterator[Process]:
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def wait_for(what: str, condition: Callable[[], object], seconds: float = 60, pause: float = 0.02) -> None:
    deadline: float = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"waited {seconds:.0f} s for {what}")
        time.sleep(pause)


def wait_for_port(port: int, host: str = RECEIVER) -> None:
    wait_for(f"a listener on port {port}", lambda: run(host, f"ss -Hltn sport = :{port}"))


def wire_bytes(host: str = SENDER, directions: tuple[str, ...] = ("tx", "rx"), interface: str = "eth0") -> int:
    counters: dict[str, dict[str, int]] = json.loads(run(host, f"ip -s -j link show {interface}"))[0]["stats64"]
    return sum(counters[direction]["bytes"] for direction in directions)


@contextmanager
def limited_to(rate: str) -> Iterator[None]:
    run(SENDER, f"tc qdisc add dev eth0 root tbf rate {rate} burst 128kb latency 20ms")
    yield
    run(SENDER, "tc qdisc del dev eth0 root")


@contextmanager
def congestion_control(name: str) -> Iterator[None]:
    """Makes every TCP connection between sender and receiver use this algorithm, whatever the kernel's default."""
    for host in ADDRESSES:
        run(host, f"ip route add 10.77.0.0/25 dev eth0 congctl lock {name}")
    yield
    for host in ADDRESSES:
        run(host, "ip route delete 10.77.0.0/25 dev eth0")


@contextmanager
def delayed_by(milliseconds: int, folder: Path, loss_percent: float = 0) -> Iterator[None]:
    """Delays each direction of the receiver's link, and loses packets. It uses VDE, since not every kernel has netem."""
    run(
        None,
        """for tap in near far; do ip tuntap add $tap mode tap; ip link set $tap up txqueuelen 10000; done
        ip link add detour up type bridge mcast_snooping 0
        ip link set p2 master detour; ip link set near master detour; ip link set far master br0""",
    )
    hub: Process = start(None, f"exec vde_switch --hub --tap near --sock {folder}/hub < <(sleep infinity)")
    wait_for("the hub", (folder / "hub" / "ctl").exists)
    faults: str = f"-d {milliseconds} -l {loss_percent}"
    wire: Process = start(None, f"exec wirefilter -v {folder}/hub:tap://far {faults} < <(sleep infinity)")
    with stopping(hub), stopping(wire):
        run(SENDER, f"ping -c 2 -w 30 {ADDRESSES[RECEIVER]}")
        yield
    run(None, "ip link set p2 master br0; for link in near far detour; do ip link delete $link; done")


class Device:
    """A Ferry home on a host."""

    def __init__(self, ferry: str, host: str, home: Path) -> None:
        self.host: str = host
        self.home: Path = home
        self.inbox: Path = home / "Inbox"
        self.outbox: Path = home / "Outbox"
        self.sent: Path = home / "Sent"
        self.command: str = f"{ferry} --home {home}"
        self.id: str = run(host, f"{self.command} id")
        self.target: str = f"{self.id}@{address_of(host)}"

    def receive(self, arguments: str = "receive") -> Process:
        process: Process = start(self.host, f"exec {self.command} {arguments}")
        wait_for_port(FERRY_PORT, self.host)
        return process

    def has_empty_outbox(self) -> bool:
        """Whether it holds only folders that stay: those of devices, and those that were made in it."""
        return _holds_only_folders(self.outbox)


def _holds_only_folders(folder: Path) -> bool:
    # Stops at the first file, since benchmarks ask this of a very full folder.
    try:
        with os.scandir(folder) as entries:
            return all(
                entry.name == ".ferry" or (entry.is_dir(follow_symlinks=False) and _holds_only_folders(Path(entry.path)))
                for entry in entries
            )
    except OSError as error:
        # A folder may vanish while it is listed. sshfs reports that as a stale handle.
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return False


def strangers(ferry: str, folder: Path, receiving_ferry: str | None = None) -> tuple[Device, Device]:
    """A sender and a receiver, which runs the same program unless another is given."""
    return Device(ferry, SENDER, folder / SENDER), Device(receiving_ferry or ferry, RECEIVER, folder / RECEIVER)


def trusting_pair(ferry: str, folder: Path, receiving_ferry: str | None = None) -> tuple[Device, Device]:
    """A sender and a receiver that trust each other and know each other's address."""
    pair: tuple[Device, Device] = strangers(ferry, folder, receiving_ferry)
    _acquaint(*pair)
    return pair


def trusting_room(ferry: str, folder: Path, count: int) -> tuple[Device, list[Device]]:
    """A sender, and receivers on the next hosts that are paired with it and do not know each other."""
    sender, *receivers = (Device(ferry, f"h{number}", folder / f"h{number}") for number in range(1, count + 2))
    for receiver in receivers:
        _acquaint(sender, receiver)
    return sender, receivers


def _acquaint(*pair: Device) -> None:
    for one, other in (pair, pair[::-1]):
        run(one.host, f"{one.command} trust {other.id} --as {other.host} --address {address_of(other.host)}")

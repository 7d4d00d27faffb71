"""A small internet inside the lab: two homes behind nftables NATs, and a host for the magic-wormhole servers."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import lab
from .checks import expect
from .lab import Process, run

ANN: str = "ann"
BOB: str = "bob"
SERVERS: str = "servers"
SERVER_ADDRESS: str = "10.88.0.3"
MAILBOX_PORT: int = 4000
RELAY_PORT: int = 4001
MAILBOX: str = f"ws://{SERVER_ADDRESS}:{MAILBOX_PORT}/v1"
RELAY: str = f"{SERVER_ADDRESS}:{RELAY_PORT}"
# Where `make` installs the packages of Tests/requirements.txt.
VENV: Path = Path(os.environ.get("FERRY_TEST_VENV", lab.REPOSITORY / ".build" / "test-venv"))
WORMHOLE_OPTIONS: str = f"--relay-url {MAILBOX} --transit-helper tcp:{RELAY}"
DEBIAN_WORMHOLE: str = f"/usr/bin/wormhole {WORMHOLE_OPTIONS}"
CURRENT_WORMHOLE: str = f"{VENV}/bin/wormhole {WORMHOLE_OPTIONS}"


class Server:
    """A program on the servers' host, which can be killed and started again."""

    def __init__(self, command: str, port: int) -> None:
        self._command: str = command
        self.port: int = port
        self._process: Process | None = None

    def start(self) -> "Server":
        self._process = lab.start(SERVERS, f"exec {self._command}")
        lab.wait_for_port(self.port, SERVERS)
        return self

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def connections(self) -> int:
        return len(run(SERVERS, f"ss -Htn state established sport = :{self.port}").splitlines())


def mailbox_server(folder: Path, options: str = "", twist: str = "twist3", endpoint: str = "tcp") -> Server:
    """Debian's, unless `twist` is another installation's."""
    plugin: str = f"wormhole-mailbox --port={endpoint}:port={MAILBOX_PORT} --channel-db={folder}/mailbox.sqlite"
    return Server(f"{twist} {plugin} {options}", MAILBOX_PORT)


def transit_relay() -> Server:
    return Server(f"twist3 transitrelay --port=tcp:{RELAY_PORT}", RELAY_PORT)


def _plug(host: str, interface: str, bridge: str, address: str) -> None:
    port: str = f"{host}-{interface}"
    run(None, f"ip link add {port} up master {bridge} type veth peer name {interface} netns {host}")
    run(host, f"ip link set lo up; ip address add {address}/24 dev {interface}; ip link set {interface} up")


@contextmanager
def two_homes(keeps_ports: bool = False) -> Iterator[None]:
    """Makes the hosts, and points every Ferry at the servers' host.

    Each NAT drops what nobody inside has asked for. Unless it `keeps_ports`, no direct connection gets through.
    """
    hosts: list[str] = [SERVERS, ANN, BOB, f"{ANN}-nat", f"{BOB}-nat"]
    bridges: list[str] = ["internet", f"{ANN}-lan", f"{BOB}-lan"]
    os.environ.update(FERRY_MAILBOX_SERVER=MAILBOX, FERRY_TRANSIT_SERVER=RELAY)
    for host in hosts:
        run(None, f"ip netns add {host}")
    for bridge in bridges:
        run(None, f"ip link add {bridge} up type bridge mcast_snooping 0")
    _plug(SERVERS, "eth0", "internet", SERVER_ADDRESS)
    for number, home in enumerate((ANN, BOB), 1):
        _plug(f"{home}-nat", "wan", "internet", f"10.88.0.{number}")
        _plug(f"{home}-nat", "lan", f"{home}-lan", f"192.168.{number}.1")
        _plug(home, "eth0", f"{home}-lan", f"192.168.{number}.2")
        run(home, f"ip route add default via 192.168.{number}.1")
        run(
            f"{home}-nat",
            f"""echo 1 >/proc/sys/net/ipv4/ip_forward
            ip route add blackhole default
            nft 'add table ip home
              add chain ip home out {{ type nat hook postrouting priority 100; }}
              add rule ip home out oifname wan masquerade {"" if keeps_ports else "fully-random"}
              add chain ip home in {{ type filter hook prerouting priority 0; }}
              add rule ip home in iifname wan ct state != established drop'""",
        )
    yield
    ports: list[str] = [f"{home}-{end}" for home in (ANN, BOB) for end in ("eth0", "nat-wan", "nat-lan")]
    for link in [*bridges, *ports, f"{SERVERS}-eth0"]:
        run(None, f"ip link delete {link}")
    for host in hosts:
        run(None, f"ip netns delete {host}")


def bring_bob_to_ann() -> None:
    """Plugs Bob into Ann's network as well, and leaves his way to the internet as it is."""
    _plug(BOB, "eth1", f"{ANN}-lan", "192.168.1.3")


def copy_with_own_servers(program: str, folder: Path, hosts: dict[str, str]) -> Path:
    """A copy of a program in which the public servers that no option turns off are replaced by the lab's.

    Each replacement must be as long as the text that it replaces.
    """
    found: str | None = shutil.which(program)
    expect(found, f"{program} is not installed")
    content: bytes = Path(found or program).read_bytes()
    for public, own in hosts.items():
        expect(len(public) == len(own) and public.encode() in content, f"{program} has another default than {public}")
        content = content.replace(public.encode(), own.encode())
    copy: Path = folder / program
    copy.write_bytes(content)
    copy.chmod(0o755)
    return copy


def william(folder: Path) -> str:
    """The command of wormhole-william, which has no option for its transit relay."""
    public: str = "transit.magic-wormhole.io:4001"
    own: str = f"{SERVER_ADDRESS}:{RELAY_PORT:0{len(public) - len(SERVER_ADDRESS) - 1}}"
    return f"{copy_with_own_servers('wormhole-william', folder, {public: own})} --relay-url {MAILBOX}"

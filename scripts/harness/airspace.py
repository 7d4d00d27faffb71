"""Inside the guest: laptops that each have a Wi-Fi card, a Bluetooth adapter and the real daemons for both."""

import json
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .guest import SHARE_IN_GUEST
from .lab import Process, run, wait_for

WORK: Path = Path("/run/radio")
FERRY: Path = WORK / "ferry"
LOGS: Path = SHARE_IN_GUEST / "logs"
# Software emulation is slow, and this only ever delays a failure.
PATIENCE: float = 180
ADAPTER_SECONDS: float = 15

BUS: str = """<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""
NETWORK_MANAGER: str = "[main]\nplugins=keyfile\nauth-polkit=root-only\ndns=none\nhostname-mode=none\nfirewall-backend=none\n"


def until(what: str, condition: Callable[[], object]) -> None:
    wait_for(what, condition, PATIENCE, pause=0.5)


class Machine:
    """Network and mount namespaces that own the Wi-Fi card `wlanNUMBER`."""

    def __init__(self, name: str, number: int) -> None:
        self.name: str = name
        self.number: int = number
        self.card: str = f"wlan{number}"
        # NetworkManager does without udev if /sys is read-only.
        script: str = """mount -t sysfs -o ro sys /sys
            for folder in /run/dbus /run/NetworkManager /var/lib/NetworkManager /var/lib/bluetooth \\
              /etc/NetworkManager/system-connections; do mkdir -p $folder; mount -t tmpfs own $folder; done
            ip link set lo up; echo ready; exec sleep infinity"""
        self.holder: Process = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-ec", script], stdout=subprocess.PIPE)
        assert self.holder.stdout and self.holder.stdout.readline()
        run(None, f"iw phy phy{number} set netns {self.holder.pid}")

    def _inside(self, command: str) -> str:
        preload: str = f"LD_PRELOAD=/usr/lib/adapter.so RADIO_ADAPTER={self.number}"
        return f"exec nsenter --target {self.holder.pid} --net --mount env {preload} sh -ec {shlex.quote(command)}"

    def run(self, command: str) -> str:
        return run(None, self._inside(command))

    def start(self, log: str, command: str) -> "Program":
        return Program(self._inside(f"exec {command}"), LOGS / f"{self.name}-{log}")


class Program:
    """A running program, whose output goes to a log that the host can read."""

    def __init__(self, command: str, log: Path) -> None:
        self.log: Path = log
        with log.open("wb") as output:
            self.process: Process = subprocess.Popen(["sh", "-c", command], stdin=subprocess.PIPE, stdout=output, stderr=output)

    def text(self) -> str:
        return self.log.read_text(errors="replace")

    def events(self, name: str) -> list[dict[str, Any]]:
        lines: list[str] = [line for line in self.text().split("\n")[:-1] if line.startswith("{")]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def wait_for(self, name: str) -> dict[str, Any]:
        until(f"the event {name} in {self.log.name}", lambda: self.events(name) or self.process.poll() is not None)
        assert self.events(name), f"{self.log.name} ended without the event {name}:\n{self.text()[-1000:]}"
        return self.events(name)[0]

    def type(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def finish(self) -> int:
        return self.process.wait(PATIENCE)


class Laptop(Machine):
    """A machine with its own system bus, NetworkManager, wpa_supplicant and bluetoothd."""

    def __init__(self, name: str, number: int) -> None:
        super().__init__(name, number)
        self.home_network: str = f"cafe-of-{name}"
        bus: Program = self.start("dbus", f"dbus-daemon --nofork --print-address --config-file {WORK}/bus.conf")
        until("the system bus", bus.text)
        self.start("bluetoothd", "/usr/libexec/bluetooth/bluetoothd --nodetach --plugin=policy")
        self.start("wpa_supplicant", "wpa_supplicant -u")
        self.start("NetworkManager", f"NetworkManager --debug --config {WORK}/NetworkManager.conf")

    def network(self) -> str:
        """The name of the Wi-Fi network that the card is on, or an empty string."""
        states: list[str] = self.run("nmcli -g DEVICE,STATE,CONNECTION device || true").splitlines()
        return "".join(line.split(":")[2] for line in states if line.startswith(f"{self.card}:connected:"))

    def profiles(self) -> list[str]:
        return [name for name in self.run("nmcli -g NAME connection").splitlines() if name != "lo"]

    def adapter_property(self, interface: str, name: str) -> str:
        ask: str = f"dbus-send --system --print-reply=literal --dest=org.bluez /org/bluez/hci{self.number}"
        return self.run(f"{ask} org.freedesktop.DBus.Properties.Get string:org.bluez.{interface} string:{name}").split()[-1]

    def bluetooth_objects(self) -> str:
        ask: str = "dbus-send --system --print-reply --dest=org.bluez / org.freedesktop.DBus.ObjectManager.GetManagedObjects"
        return self.run(f"{ask} || true")


def _open_cafe(laptop: Laptop, number: int) -> None:
    """Puts a laptop on an access point of its own, from which no other machine can be reached."""
    cafe: Machine = Machine(laptop.home_network, number)
    settings: Path = WORK / f"{cafe.name}.conf"
    settings.write_text(f'network={{\nssid="{cafe.name}"\nmode=2\nfrequency=2437\nkey_mgmt=NONE\n}}\n')
    cafe.start("access-point", f"wpa_supplicant -i {cafe.card} -c {settings}")
    until("NetworkManager", lambda: "running" in laptop.run("nmcli -g RUNNING general || true").split(":"))
    laptop.run(
        f"nmcli connection add type wifi con-name {cafe.name} ssid {cafe.name} ipv4.method manual"
        f" ipv4.addresses 10.77.{number}.2/24 ipv6.method disabled connection.autoconnect-retries 0"
    )


def _add_adapters(laptops: tuple[Laptop, Laptop]) -> bool:
    """Starts btvirt, and ends it again if an adapter does not come up.

    A btvirt that starts slowly can miss the kernel's first command to an adapter, which then stays down for good.
    """
    emulator: Program = Program("LD_PRELOAD=/usr/lib/reports.so exec btvirt -l2", LOGS / "btvirt")
    deadline: float = time.monotonic() + ADAPTER_SECONDS
    while time.monotonic() < deadline:
        if all("LEAdvertisingManager1" in laptop.bluetooth_objects() for laptop in laptops):
            return True
    emulator.process.kill()
    emulator.finish()
    return False


def switch_on() -> tuple[Laptop, Laptop]:
    """Starts two laptops within radio range of each other, each on a network that the other is not on."""
    WORK.mkdir()
    LOGS.mkdir()
    (WORK / "bus.conf").write_text(BUS)
    (WORK / "NetworkManager.conf").write_text(NETWORK_MANAGER)
    run(None, f"install {SHARE_IN_GUEST}/ferry {FERRY}; modprobe mac80211_hwsim radios=4; modprobe hci_vhci")
    laptops: tuple[Laptop, Laptop] = (Laptop("alice", 0), Laptop("bob", 1))
    for laptop in laptops:
        _open_cafe(laptop, laptop.number + 2)
    # A bluetoothd that started after the adapters would list both, and wait for ever to hear about the hidden one.
    for laptop in laptops:
        until("bluetoothd", lambda: "management interface" in (LOGS / f"{laptop.name}-bluetoothd").read_text())
    until("the Bluetooth adapters", lambda: _add_adapters(laptops))
    for laptop in laptops:
        until(f"{laptop.name} to join its network", lambda: laptop.network() == laptop.home_network)
    return laptops

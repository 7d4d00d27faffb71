"""The checks of scripts/radio. Each gets two new Ferry homes, and must leave both laptops on their own networks."""

import json
import os
import re
import shutil
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .airspace import FERRY, LOGS, WORK, Laptop, Program, until
from .checks import expect, expect_equal
from .lab import MIB
from .witness import fingerprint

HOMES: Path = WORK / "homes"


class Device:
    """A Ferry home on a laptop."""

    def __init__(self, laptop: Laptop, check: str) -> None:
        self.laptop: Laptop = laptop
        self.name: str = laptop.name
        self.check: str = check
        self.home: Path = HOMES / laptop.name
        self.home.mkdir(parents=True)
        self.command: str = f"{FERRY} --home {self.home} --name {self.name}"
        self.programs: list[Program] = []

    def run(self, arguments: str) -> str:
        return self.laptop.run(f"{self.command} {arguments}")

    def start(self, arguments: str) -> Program:
        log: str = f"{self.check}-{len(self.programs)}-{arguments.split()[0]}"
        self.programs.append(self.laptop.start(log, f"{self.command} --json --verbose {arguments}"))
        return self.programs[-1]

    def serve(self, arguments: str = "run") -> Program:
        service: Program = self.start(f"{arguments} --no-notify")
        service.wait_for("ready")
        return service

    def sample(self, name: str, size: int) -> Path:
        (self.home / name).write_bytes(os.urandom(size))
        return self.home / name

    def is_at_home(self) -> bool:
        home: str = self.laptop.home_network
        return self.laptop.network() == home and self.laptop.profiles() == [home]


def _pair(alice: Device, bob: Device) -> None:
    """Pairs by Bluetooth alone. Later checks reuse the two homes that this makes."""
    sides: list[Program] = [bob.start("pair --direct"), alice.start("pair bob --direct --timeout 120")]
    codes: list[str] = [side.wait_for("pairing-code")["code"] for side in sides]
    expect_equal(codes[0], codes[1], "alice's code")
    for side in sides:
        side.type("yes")
    expect_equal([side.finish() for side in sides], [0, 0], "the statuses of `ferry pair`")
    shutil.copytree(HOMES, WORK / "paired", ignore=shutil.ignore_patterns("control"), dirs_exist_ok=True)


def _be_paired(alice: Device, bob: Device) -> None:
    if (WORK / "paired").exists():
        shutil.copytree(WORK / "paired", HOMES, dirs_exist_ok=True)
    else:
        _pair(alice, bob)


def _wait_until_home(*devices: Device) -> None:
    for device in devices:
        until(f"{device.name} to be back on its network, with no other profile", device.is_at_home)


def bluetooth(alice: Device, bob: Device) -> None:
    """Two new devices pair, and exchange a text and a small file, while their Wi-Fi stays where it is."""
    _pair(alice, bob)
    service: Program = bob.serve("receive")
    note: Path = alice.sample("note", 200_000)
    send: Program = alice.start(f"send {note} --text hello --to bob --timeout 120")
    expect_equal(send.finish(), 0, "the status of `ferry send`")
    expect_equal(fingerprint(bob.home / "Inbox/note"), fingerprint(note), "the file")
    until("the text", lambda: "hello" in [event.get("text") for event in service.events("received")])
    expect("from bluetooth=" in service.text() and "hotspot" not in send.text(), "the send did not go by Bluetooth alone")


def _sightings(program: Program, event: str, name: str) -> str:
    return "".join(json.dumps(found) for found in program.events(event) if found["name"] == name)


def _is_on_air(address: str, record: Program) -> bool:
    """Whether btmon saw an advertisement or a connection from the address. Its "LE Address" lines are not from the radio."""
    return re.search(f"^ +(Peer address|Address): {address}", record.text(), re.MULTILINE) is not None


def visibility(alice: Device, bob: Device) -> None:
    """A service in the background shows its adapter's address only when a paired device calls, or it is open to everyone.

    A paired device finds it all the same. Carol, a stranger on alice's laptop, is open to everyone throughout.
    """
    _be_paired(alice, bob)
    fixed: str = bob.laptop.adapter_property("Adapter1", "Address")
    # This records every advertisement that alice's adapter hears, and every connection to it.
    air: Program = alice.laptop.start("air", f"stdbuf -oL btmon --index {alice.laptop.number} --no-pager --color never")
    carol: str = f"{FERRY} --home {HOMES}/carol --name carol --json"
    alice.laptop.run(f"{carol} visibility everyone --for 10m")
    stranger: Program = alice.laptop.start("stranger", f"{carol} run --no-notify")
    alice.programs += [air, stranger]
    stranger.wait_for("ready")
    service: Program = bob.serve()
    friend: Program = alice.start("watch")
    until("alice to find bob", lambda: "bluetooth=paired/" in _sightings(friend, "peer-found", "bob"))
    until("bob to hear carol", lambda: alice.laptop.adapter_property("Adapter1", "Address") in bob.laptop.bluetooth_objects())
    bob.run("visibility off")
    until("alice to lose bob", lambda: _sightings(friend, "peer-lost", "bob"))
    expect("Advertising Report" in air.text(), "no advertisement was recorded")
    expect(not _is_on_air(fixed, air), "an idle device showed its adapter's address")

    bob.run("visibility trusted")
    expect_equal(alice.start("send --text hello --to bob --timeout 120").finish(), 0, "the status of `ferry send`")
    until("the text", lambda: service.events("received"))
    expect(_is_on_air(fixed, air), "the record lacks the address of a device that answered a call")
    until("the answer's end", lambda: bob.laptop.adapter_property("LEAdvertisingManager1", "ActiveInstances") == "1")
    expect(not _sightings(stranger, "peer-found", "bob"), "a stranger found a hidden device")
    bob.run("visibility everyone --for 10m")
    until("the stranger to find bob", lambda: _sightings(stranger, "peer-found", "bob"))
    until("bob to find the stranger", lambda: _sightings(service, "peer-found", "carol"))


def outbox(alice: Device, bob: Device) -> None:
    """A dropped file waits for consent, goes over a hotspot, and resumes after the receiver is killed."""
    _be_paired(alice, bob)
    film: Path = alice.sample("film", 6 * MIB)
    wanted: str = fingerprint(film)
    receiver: Program = bob.serve("receive")
    sender: Program = alice.serve("run --limit 250k")
    film.rename(alice.home / "Outbox/film")
    for device, service in ((alice, sender), (bob, receiver)):
        until(f"{device.name} to ask for consent", lambda: "needs a hotspot" in service.text())
    expect("Asking for a hotspot" in bob.run("status"), "the status does not list the request")
    alice.run("hotspot allow")
    until("alice to name who must consent", lambda: "needs consent on bob" in sender.text())
    expect(alice.is_at_home() and bob.is_at_home(), "a laptop left its network before both had consented")
    bob.run("hotspot allow")
    until("a third of the file", lambda: any(event["bytes"] > 2 * MIB for event in receiver.events("progress")))
    expect(all(device.laptop.network().startswith("Ferry hotspot") for device in (alice, bob)), "there is no hotspot")

    receiver.process.kill()
    _wait_until_home(bob, alice)
    receiver = bob.serve("receive")
    until("the file to move to Sent", (alice.home / "Sent/film").exists)
    expect_equal([fingerprint(path) for path in (bob.home / "Inbox").glob("film*")], [wanted], "the inbox")
    early: list[int] = [event["bytes"] for event in receiver.events("progress") if 0 < event["bytes"] < MIB]
    expect(not early, f"the transfer started again from {early[:1]}")
    _wait_until_home(alice, bob)
    for device in (alice, bob):
        expect("fe80" not in device.run("--json peers --wait 0"), f"{device.name} remembers an address on the hotspot")


def send(alice: Device, bob: Device) -> None:
    """`send --direct` makes a hotspot with a device whose Wi-Fi is on no network, which is not asked."""
    _be_paired(alice, bob)
    bob.laptop.run(f"nmcli connection down {bob.laptop.home_network}")
    receiver: Program = bob.serve("receive")
    film: Path = alice.sample("film", 4 * MIB)
    expect_equal(alice.start(f"send {film} --to bob --direct --timeout 120").finish(), 0, "the status of `ferry send`")
    expect_equal(fingerprint(bob.home / "Inbox/film"), fingerprint(film), "the file")
    until("the hotspot's end", lambda: "has ended" in receiver.text())
    bob.laptop.run(f"nmcli connection up {bob.laptop.home_network}")


def refusals(alice: Device, bob: Device) -> None:
    """With `direct: off` there, a large item waits and a small one goes. A stranger gets no hotspot either."""
    _be_paired(alice, bob)
    (bob.home / "config.json").write_text('{"direct": "off"}')
    (alice.home / "Outbox").mkdir(exist_ok=True)
    film: Path = alice.sample("Outbox/film", MIB)
    alice.sample("Outbox/note", 1000)
    bob.serve("receive --accept all")
    sender: Program = alice.serve()
    until("the small item to move to Sent", (alice.home / "Sent/note").exists)
    until("the cause of the wait", lambda: "on bob, the setting `direct` is off" in sender.text())
    sender.process.terminate()
    sender.finish()

    (bob.home / "config.json").write_text('{"direct": "auto"}')
    for change in ("reload", "visibility everyone --for 10m", "forget alice"):
        bob.run(change)
    attempt: Program = alice.start(f"send {film} --to bob --direct --timeout 120")
    expect_equal(attempt.finish(), 3, "the status of a stranger's `ferry send`")
    expect("only trusted devices" in attempt.text(), f"the cause is not named: {attempt.text()[-400:]}")
    expect(alice.is_at_home() and bob.is_at_home(), "a laptop left its network")


def hotspot(alice: Device, bob: Device) -> None:
    """`hotspot` and `hotspot join` make a network, which Ferry prefers to Bluetooth. kill -9 of the host ends it for both."""
    _be_paired(alice, bob)
    host: Program = alice.start("hotspot")
    key: dict[str, Any] = host.wait_for("hotspot")
    guest: Program = bob.start(f"hotspot join {key['name']}")
    guest.type(f" {key['passphrase'].upper()} ")
    guest.wait_for("hotspot-joined")
    bob.serve("receive")
    film: Path = alice.sample("film", 2 * MIB)
    alice.run(f"send {film} --to bob --timeout 120")
    expect_equal(fingerprint(bob.home / "Inbox/film"), fingerprint(film), "the file")
    places: list[Path] = [*(log for log in LOGS.iterdir() if log != host.log), *Path("/proc").glob("[0-9]*/cmdline")]
    leaks: list[Path] = [path for path in places if path.exists() and key["passphrase"].encode() in path.read_bytes()]
    expect_equal(leaks, [], "the logs and arguments with the passphrase")
    host.process.kill()
    expect_equal(guest.finish(), 1, "the status of `hotspot join` once its host has gone")
    _wait_until_home(alice, bob)


def phone(alice: Device, bob: Device) -> None:
    """A phone, played by bob's NetworkManager and curl, joins by the first code and opens the page by the second."""
    host: Program = alice.start("hotspot --page")
    fields: dict[str, str] = dict(part.split(":", 1) for part in host.wait_for("hotspot")["qr"][5:].split(";") if part)
    url: str = host.wait_for("page")["web"]
    bob.laptop.run(
        f"nmcli connection add type wifi con-name phone ssid {fields['S']} wifi.hidden yes autoconnect no"
        f" wifi-sec.key-mgmt wpa-psk wifi-sec.psk {fields['P']}; nmcli connection up phone"
    )
    expect("<html" in bob.laptop.run(f"curl --silent --show-error --fail --location {url}"), "the page did not load")
    bob.laptop.run("nmcli connection delete phone")
    host.process.send_signal(signal.SIGINT)
    _wait_until_home(alice, bob)


CHECKS: dict[str, Callable[[Device, Device], None]] = {
    check.__name__: check for check in (bluetooth, visibility, refusals, outbox, send, hotspot, phone)
}


def run_check(name: str, *laptops: Laptop) -> None:
    shutil.rmtree(HOMES, ignore_errors=True)
    alice, bob = (Device(laptop, name) for laptop in laptops)
    try:
        CHECKS[name](alice, bob)
    finally:
        for program in alice.programs + bob.programs:
            program.process.terminate()
            program.finish()
    _wait_until_home(alice, bob)

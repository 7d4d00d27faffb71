"""Three homes that hold one of everything that release 01d1566 stores: how they are written, and checked after an upgrade.

ada sends. bob has received some things and has parts of two more. carol has never run, and ada's queue for her is paused.
"""

import json
import lzma
import random
import shutil
from pathlib import Path

from . import homes, inputs, lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, serve, status, succeed
from .homes import Listings, outbox_states
from .lab import ADDRESSES, MIB, RECEIVER, SENDER, Device
from .versions import CRAWL, FILM_BYTES
from .witness import fingerprint

# Homes store absolute paths, so these always lie here.
ROOT: Path = WORK / "household"
DESK: Path = ROOT / "desk"
LISTED: Path = ROOT / "listings.json"
IMAGE: Path = WORK / "household.img"
CAROL_PORT: int = 7000
TEXT: str = "Lunch på Åland?"
# A fixture must not expire, and the films must cross at their full size.
SETTINGS: dict[str, str] = {"partial-expiry": "3650 days", "keep-sent": "3650 days", "compress": "off"}
LISTINGS: list[str] = [*homes.LISTINGS, "group", "device all"]
# The items that stay in the outbox, and their states.
WAITING: dict[str, str] = {"held": "held", "paused": "paused", "memo": "paused"}
# A prime, so that a range of a film in the wrong place shows.
PATTERN_BYTES: int = 1009


def _make_film(path: Path, size: int) -> Path:
    """A file that repeats itself, so that it takes next to no room in a packed image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((random.Random(path.name).randbytes(PATTERN_BYTES) * (size // PATTERN_BYTES + 1))[:size])
    return path


class Household:
    """The homes under ROOT, as one version of Ferry uses them."""

    def __init__(self, ferry: str) -> None:
        self._ferry: str = ferry
        self._ada: Device = Device(ferry, SENDER, ROOT / "ada")
        self._bob: Device = Device(ferry, RECEIVER, ROOT / "bob")
        self._carol: Device = Device(ferry, RECEIVER, ROOT / "carol")
        self._for_bob: Path = self._ada.outbox / "@bob"
        self._send_tape: str = f"send {DESK}/tape --to bob"

    def write(self) -> None:
        self._acquaint()
        receiving: Command = serve(self._bob, "receive")
        self._deliver()
        self._steer(receiving)
        self._interrupt(receiving)
        succeed(self._ada, f"send {inputs.make_file(DESK / 'letter', 100)} --to bob --queue")
        LISTED.write_text(json.dumps(self._list(), indent=1))

    def _list(self) -> Listings:
        return homes.list_all([self._ada, self._bob], LISTINGS)

    def _acquaint(self) -> None:
        for device in (self._ada, self._bob, self._carol):
            (device.home / "config.json").write_text(json.dumps(SETTINGS))
        succeed(self._ada, f"trust {self._bob.id} --as bob --address {ADDRESSES[RECEIVER]}")
        succeed(self._ada, f"trust {self._carol.id} --as carol --address {ADDRESSES[RECEIVER]}:{CAROL_PORT}")
        succeed(self._ada, "group crew bob carol")
        for device in (self._bob, self._carol):
            succeed(device, f"trust {self._ada.id} --as ada --address {ADDRESSES[SENDER]}")
        succeed(self._bob, "device ada --allow-update --max-size 1GB")
        succeed(self._bob, f"block {Device(self._ferry, SENDER, WORK / 'pest').id}")

    def _deliver(self) -> None:
        """A text, an updated folder, an item in Sent, and a folder that stays in the outbox to be filled."""
        succeed(self._ada, f"send --text '{TEXT}' --to bob")
        for name in ("main.c", "notes"):
            inputs.make_file(DESK / "app" / name, 100)
            succeed(self._ada, f"send {DESK}/app --update --to bob")
        watching: Command = serve(self._ada, "watch")
        (self._for_bob / "album").mkdir(parents=True)
        # A folder becomes one to fill by staying empty for half a second, and this item settles for longer.
        inputs.make_file(self._for_bob / "early" / "page", 100)
        lab.wait_for("the early item to go", lambda: self._in_sent("early"))
        inputs.make_file(self._for_bob / "album" / "first", 100)
        lab.wait_for("the album's file to go", lambda: self._in_sent("first"))
        watching.stop()

    def _steer(self, receiving: Command) -> None:
        """A held item, a paused one, and a paused queue."""
        watching: Command = serve(self._ada, f"watch {CRAWL}")
        for name, verb, heard in (("held", "cancel", "cancelled"), ("paused", "pause", "paused")):
            _make_film(self._for_bob / name, 2 * MIB)
            receiving.wait_for("progress", name=name)
            succeed(self._ada, f"{verb} {name}")
            watching.wait_for(heard, name=name)
        receiving.wait_for("cancelled", name="held")
        succeed(self._ada, "pause --to carol")
        inputs.make_file(self._ada.outbox / "@carol" / "memo", 100)
        lab.wait_for("the pauses and the hold", lambda: WAITING.items() <= outbox_states(self._ada).items())
        watching.stop()

    def _interrupt(self, receiving: Command) -> None:
        """Half of a `ferry send` that is interrupted, and half of an outbox item whose services are killed."""
        _make_film(DESK / "tape", FILM_BYTES)
        sending: Command = Command(self._ada, f"{self._send_tape} --limit 4M")
        _wait_for_half(receiving, "tape")
        sending.process.terminate()
        sending.ends_with(130)
        watching: Command = serve(self._ada, "watch --limit 4M")
        _make_film(self._for_bob / "film", FILM_BYTES)
        _wait_for_half(receiving, "film")
        receiving.kill()
        watching.kill()
        expect_equal(sorted(contents(self._bob.inbox)), ["album", "app", "early", "message.txt"], "bob's inbox")
        for kept in ("ada/state/sent.db", "bob/state/known-copies/*", "bob/Inbox/.ferry/partial-*"):
            expect(any(ROOT.glob(kept)), f"there is no {kept}")

    def _in_sent(self, name: str) -> bool:
        return any(self._ada.sent.rglob(name))

    def check(self) -> None:
        listed: Listings = json.loads(LISTED.read_text())
        expect(any(TEXT in row.values() for row in listed["history on bob"]), "the text was never in the history")
        homes.expect_listed(self._list(), listed)
        expect("tape" in str(status(self._ada)), "`ferry status` does not list the interrupted send")
        wanted: dict[str, str] = contents(self._bob.inbox) | contents(DESK) | contents(self._for_bob)
        serve(self._bob, "receive --accept trusted")
        serve(self._carol, f"receive --accept trusted --port {CAROL_PORT}")
        watching: Command = self._check_what_goes_on()
        self._check_what_waits()
        wanted["album"] = fingerprint(next(self._ada.sent.rglob("album")))
        expect_contents(self._bob.inbox, wanted)
        watching.stop()
        self._check_rule_and_expiry()

    def _check_what_goes_on(self) -> Command:
        before: int = lab.wire_bytes()
        succeed(self._ada, self._send_tape)
        watching: Command = serve(self._ada, "watch")
        lab.wait_for("the partial item to go", lambda: self._in_sent("film"))
        lab.wait_for("the queued send to go", (self._bob.inbox / "letter").exists)
        moved: float = (lab.wire_bytes() - before) / FILM_BYTES
        expect(moved < 1.4, f"half of two films was there already, yet {moved:.2f} films crossed")
        inputs.make_file(self._for_bob / "album" / "second", 100)
        lab.wait_for("a new file in the folder to fill to go", lambda: self._in_sent("second"))
        expect((self._for_bob / "album").is_dir(), "the folder to fill has left the outbox")
        return watching

    def _check_what_waits(self) -> None:
        """By now items that were dropped later have gone, so these have had their chance."""
        inputs.make_file(self._ada.outbox / "@crew" / "circular", 100)
        lab.wait_for("the group's item to reach bob", (self._bob.inbox / "circular").exists)
        states: dict[str, str] = outbox_states(self._ada)
        for name, state in WAITING.items():
            expect_equal(states.get(name), state, f"the state of the item {name}")
            expect(not (self._bob.inbox / name).exists(), f"the item {name} has arrived")
        expect_contents(self._carol.inbox, {})
        for operands, names in {"held": ["held"], "paused": ["paused"], "--to carol": ["memo", "circular"]}.items():
            succeed(self._ada, f"resume {operands}")
            lab.wait_for(f"{names} to go", lambda: all(map(self._in_sent, names)))
        expect_equal(sorted(contents(self._carol.inbox)), ["circular", "memo"], "carol's inbox")
        (self._bob.inbox / "circular").unlink()

    def _check_rule_and_expiry(self) -> None:
        inputs.make_file(DESK / "app" / "main.c", 200)
        succeed(self._ada, f"send {DESK}/app --update --to bob")
        expect_contents(self._bob.inbox / "app", contents(DESK / "app"))
        # Only what sent.db lists is ever deleted.
        expect(self._in_sent("early"), "the early item has left Sent before its time")
        (self._ada.home / "config.json").write_text(json.dumps(SETTINGS | {"keep-sent": "1 s"}))
        serve(self._ada, "watch")
        lab.wait_for("the early item to expire from Sent", lambda: not self._in_sent("early"))


def _wait_for_half(receiving: Command, name: str) -> None:
    lab.wait_for(
        f"half of {name}", lambda: any(event["bytes"] >= FILM_BYTES // 2 for event in receiving.events("progress", name=name))
    )


def _mount() -> None:
    ROOT.mkdir()
    lab.run(None, f"mount -t ext4 -o loop {IMAGE} {ROOT}")


def write_fixture(ferry: str, packed: Path) -> None:
    """Ferry knows a file by its inode and its change time, which no archive restores. So a fixture is a whole disk."""
    lab.run(None, f"truncate --size 96M {IMAGE}; mkfs.ext4 -q -m 0 -b 4096 -I 256 -N 512 -O ^has_journal {IMAGE}")
    _mount()
    Household(ferry).write()
    lab.run(None, f"rm -r {ROOT}/logs; umount {ROOT}")
    with IMAGE.open("rb") as image, lzma.open(packed, "xb") as output:
        shutil.copyfileobj(image, output)


def stored(packed: Path, new: str) -> None:
    with lzma.open(packed) as source, IMAGE.open("wb") as image:
        shutil.copyfileobj(source, image)
    _mount()
    Household(new).check()


def fresh(old: str, new: str) -> None:
    Household(old).write()
    Household(new).check()

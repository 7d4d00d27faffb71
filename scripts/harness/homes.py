"""The checks in which today's Ferry opens a home that a release wrote."""

import shutil
from pathlib import Path

from . import inputs, lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, Event, serve, status, succeed, wait_until_sent
from .lab import RECEIVER, REPOSITORY, SENDER, Device
from .versions import CRAWL, DESK, FILM_BYTES

FIXTURES: Path = REPOSITORY / "fixtures"
# What a home of any release can list.
LISTINGS: list[str] = ["id", "peers --wait 0", "history"]

Listings = dict[str, list[Event]]


def list_all(devices: list[Device], verbs: list[str]) -> Listings:
    return {f"{verb} on {device.home.name}": succeed(device, verb).events() for device in devices for verb in verbs}


def expect_listed(now: Listings, before: Listings) -> None:
    """Each row is still there, in its place. It may have gained keys."""
    for what, rows in before.items():
        expect_equal(len(now[what]), len(rows), f"the number of rows of {what}")
        for was, row in zip(rows, now[what]):
            expect(was.items() <= row.items(), f"{what} listed {was}, and now lists {row}")


def outbox_states(device: Device) -> dict[str, str]:
    """A paused item is listed as a paused transfer, or in the outbox with that reason."""
    report: Event = status(device)
    return {
        Path(entry["name"]).name: "paused" if entry.get("reason") == "paused" else entry["state"]
        for entry in report["transfers"] + report["outbox"]
    }


def upgraded_home(old: str, new: str) -> None:
    """The key, the devices, the history and a held item are as the old version left them."""
    sender, receiver = lab.trusting_pair(old, WORK)
    succeed(sender, f"block {Device(old, SENDER, WORK / 'pest').id}")
    services: list[Command] = [serve(receiver, "receive"), serve(sender, f"watch {CRAWL}")]
    inputs.make_file(sender.outbox / "early", 100)
    wait_until_sent(sender)
    inputs.make_file(sender.outbox / "film", FILM_BYTES)
    services[1].wait_for("progress", name="film")
    succeed(sender, "cancel film")
    services[0].wait_for("cancelled")
    lab.wait_for("the hold", lambda: outbox_states(sender) == {"film": "held"})
    for service in services:
        service.stop()

    before: Listings = list_all([sender, receiver], LISTINGS)
    expect(all(before.values()), f"the old version listed {before}")
    sender, receiver = lab.strangers(new, WORK)
    expect_listed(list_all([sender, receiver], LISTINGS), before)

    serve(receiver, "receive --accept trusted")
    watching: Command = serve(sender, "watch")
    inputs.make_file(sender.outbox / "late", 100)
    lab.wait_for("a new item to go", (sender.sent / "late").exists)
    expect_equal(outbox_states(sender), {"film": "held"}, "the outbox")
    expect(not watching.events("started", name="film"), "the held item was sent")
    succeed(sender, "resume film")
    wait_until_sent(sender)
    expect_equal(sorted(contents(sender.sent)), ["early", "film", "late"], "Sent")
    expect_contents(receiver.inbox, contents(sender.sent))


def upgraded_partial(old: str, sending: str, receiving: str, is_from_outbox: bool) -> None:
    """A transfer that the old version began goes on where it stopped, whichever side is upgraded."""
    sender, receiver = lab.trusting_pair(old, WORK)
    film: Path = inputs.make_file((sender.outbox if is_from_outbox else DESK) / "film", FILM_BYTES)
    wanted: dict[str, str] = contents(film.parent)
    arguments: str = "watch" if is_from_outbox else f"send {film} --to {RECEIVER}"
    commands: list[Command] = [serve(receiver, "receive"), Command(sender, f"{arguments} --limit 2M")]
    commands[0].wait_for_bytes(FILM_BYTES // 2)
    for command in commands:
        command.kill()
    expect_contents(receiver.inbox, {})

    sender, receiver = lab.strangers(sending, WORK, receiving)
    before: int = lab.wire_bytes()
    serve(receiver, "receive")
    Command(sender, arguments).wait_for("delivered", name="film")
    expect_contents(receiver.inbox, wanted)
    moved: int = lab.wire_bytes() - before
    expect(moved < FILM_BYTES * 0.7, f"half was there already, yet {moved} of {FILM_BYTES} bytes crossed")
    lab.wait_for("the partial to go", lambda: not any(receiver.inbox.glob(".ferry/partial-*")))


def upgraded_receipt(old: str, new: str) -> None:
    """An item that was delivered, but had not yet moved to Sent, does not arrive again."""
    sender, receiver = lab.trusting_pair(old, WORK)
    wanted: dict[str, str] = contents(inputs.make_album(sender.outbox / "album").parent)
    # A folder stays in the outbox while a process works in it.
    with lab.stopping(lab.start(None, f"cd {sender.outbox}/album; exec sleep infinity")):
        services: list[Command] = [serve(receiver, "receive"), serve(sender, "watch")]
        services[1].wait_for("delivered")
        for service in services:
            service.kill()
    (receiver.inbox / "album").rename(WORK / "taken")
    expect_contents(sender.outbox, wanted)

    sender, receiver = lab.strangers(new, WORK)
    serve(receiver, "receive")
    serve(sender, "watch")
    wait_until_sent(sender)
    expect_contents(sender.sent, wanted)
    expect_contents(receiver.inbox, {})


def first_fixture(old: str, new: str) -> None:
    """fixtures/home-v1 lists what the first release lists of it."""
    listings: list[Listings] = []
    for ferry in (old, new):
        shutil.rmtree(WORK / "home", ignore_errors=True)
        shutil.copytree(FIXTURES / "home-v1", WORK / "home")
        device: Device = Device(ferry, SENDER, WORK / "home")
        listings.append(list_all([device], LISTINGS))
        expect("later.txt" in str(status(device)), f"{ferry} does not list the unfinished send")
    expect(all(listings[0].values()), f"the old version listed {listings[0]}")
    expect_listed(listings[1], listings[0])

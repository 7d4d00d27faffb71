"""The checks in which two versions of Ferry meet over the network."""

import os
from pathlib import Path

from . import inputs, lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, drop_witnessed, serve, succeed, wait_until_sent
from .lab import MIB, RECEIVER, SENDER, Device

DESK: Path = WORK / "desk"
FILM_BYTES: int = 16 * MIB
# Slow enough that the film is still on its way whenever a check acts on it.
CRAWL: str = "--limit 200k"


def send(sending: str, receiving: str) -> None:
    """Files and folders with each compression, a text, and a repeat that the inbox already has."""
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    receiving_command: Command = serve(receiver, "receive")
    for compression in ("auto", "off", "zstd", "deflate"):
        album: Path = inputs.make_album(DESK / f"album-{compression}")
        (album / "best").symlink_to("cover.jpg")
        (album / "notes.txt").write_text("All aboard.\n" * 100_000)
        file: Path = inputs.make_file(DESK / f"{compression}.bin", 3 * MIB)
        file.chmod(0o700)
        os.utime(file, (1e9, 1e9))
        succeed(sender, f"send {album} {file} --to {RECEIVER} --compress {compression}")
        arrived: os.stat_result = (receiver.inbox / file.name).stat()
        expect_equal((arrived.st_mode & 0o777, arrived.st_mtime), (0o700, 1e9), "the mode and time that arrived")
    succeed(sender, f"send {DESK}/off.bin --to {RECEIVER}").wait_for("delivered", identical=1)
    expect_contents(receiver.inbox, contents(DESK))
    succeed(sender, f"send --text 'Lunch på Åland?' --to {RECEIVER}")
    receiving_command.wait_for("received", text="Lunch på Åland?")


def delta(sending: str, receiving: str) -> None:
    """An edited file crosses as its difference."""
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    old: bytes = inputs.make_file(receiver.inbox / "film", FILM_BYTES).read_bytes()
    DESK.mkdir()
    (DESK / "film").write_bytes(old[:MIB] + b"inserted" + old[MIB:])
    serve(receiver, "receive --on-conflict replace")
    succeed(sender, f"send {DESK}/film --to {RECEIVER}")
    expect_equal(contents(receiver.inbox)["film"], contents(DESK)["film"], "the film that arrived")
    expect(lab.wire_bytes() < FILM_BYTES / 10, f"{lab.wire_bytes()} bytes crossed for an edit of 8")


def mixed_room(old: str, new: str) -> None:
    """One send reaches an old receiver and two new ones, of which at least the new ones share a copy."""
    sender: Device = Device(new, SENDER, WORK / SENDER)
    receivers: list[Device] = [Device(ferry, RECEIVER, WORK / f"r{port}") for port, ferry in enumerate((new, old, new))]
    targets: str = ""
    for port, receiver in enumerate(receivers, 7000):
        succeed(receiver, f"trust {sender.id} --as {SENDER}")
        serve(receiver, f"receive --port {port}")
        targets += f" --to {receiver.target}:{port}"
    film: Path = inputs.make_file(DESK / "film", FILM_BYTES)
    with lab.limited_to("80mbit"):
        succeed(sender, f"send {film}{targets}")
    for receiver in receivers:
        expect_contents(receiver.inbox, contents(DESK))
    expect(lab.wire_bytes() < FILM_BYTES * 2.8, f"{lab.wire_bytes() / FILM_BYTES:.1f} copies crossed")


def versions_of_a_folder(sending: str, receiving: str) -> None:
    """`--update` replaces the receiver's folder, and `--separate` arrives beside it."""
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    album: Path = inputs.make_album(DESK / "album")
    inputs.make_file(receiver.inbox / "album" / "cover.jpg", 100)
    succeed(receiver, f"device {SENDER} --allow-update")
    serve(receiver, "receive")
    for option, arrival in {"--update": "album", "--separate": "album (1)"}.items():
        inputs.make_file(album / option.lstrip("-"), 100)
        succeed(sender, f"send {album} {option} --to {RECEIVER}")
        expect_contents(receiver.inbox / arrival, contents(album))


def stream(sending: str, receiving: str) -> None:
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    source: Path = inputs.make_file(DESK / "source", 3 * MIB)
    reader: lab.Process = receiver.receive(f"receive --stdout --once >{WORK}/copy")
    succeed(sender, f"send - --to {RECEIVER} < <(cat {source})")
    expect_equal(reader.wait(), 0, "the exit status of `receive --stdout`")
    expect((WORK / "copy").read_bytes() == source.read_bytes(), "the stream's bytes differ")


def outbox(sending: str, receiving: str) -> None:
    """Many loose files dropped at once arrive once, each with its own events and history on both sides."""
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    inputs.make_album(DESK / "album")
    inputs.make_file(DESK / "film", FILM_BYTES + 1)
    inputs.make_loose(DESK, 300)
    wanted: dict[str, str] = contents(DESK)
    for folder in (receiver.inbox, sender.sent):
        folder.mkdir()
    witness, watching, receiving_command = drop_witnessed(DESK, sender, receiver, "watch")
    wait_until_sent(sender)
    watching.stop()
    receiving_command.stop()
    expect(not witness.faults, "\n".join(witness.faults[:5]))
    expect_contents(receiver.inbox, wanted)
    expect_contents(sender.sent, wanted)
    for what, names in {
        "delivered": [event["name"] for event in watching.events("delivered")],
        "received": [Path(event["path"]).name for event in receiving_command.events("received")],
        "in the sender's history": [event["name"] for event in succeed(sender, "history --last 1000").events()],
    }.items():
        expect_equal(sorted(names), sorted(wanted), f"the items {what}")


def try_later(sending: str, receiving: str) -> None:
    """A receiver that is taking no transfers just now holds no item back for good."""
    sender, receiver = lab.trusting_pair(sending, WORK, receiving)
    inputs.make_file(DESK / "film", FILM_BYTES)
    once: Command = serve(receiver, "receive --once")
    Command(sender, f"send {DESK}/film --to {RECEIVER} {CRAWL}")
    once.wait_for("started")
    inputs.make_file(sender.outbox / "note", 100)
    watching: Command = serve(sender, "watch")
    lab.wait_for("the note to be turned away", watching.complaints)
    once.kill()
    serve(receiver, "receive")
    wait_until_sent(sender)
    expect_equal(contents(receiver.inbox).get("note"), contents(sender.sent)["note"], "the note")


def pairing(inviting: str, invited: str) -> None:
    """The devices find each other by name, show one code, and trust each other afterwards."""
    one, other = lab.strangers(inviting, WORK, invited)
    waiting: Command = serve(other, "pair <<<y")
    asking: Command = succeed(one, f"pair {RECEIVER} <<<y")
    waiting.ends_with(0)
    expect_equal(asking.wait_for("pairing-code")["code"], waiting.wait_for("pairing-code")["code"], "the code")
    for sender, receiver in ((one, other), (other, one)):
        receiving: Command = serve(receiver, "receive --accept trusted")
        succeed(sender, f"send --text paired --to {receiver.host}")
        receiving.wait_for("received", text="paired", trusted=True)


def start_chat(device: Device, arguments: str = "") -> tuple[Command, Path]:
    """A chat, and the file whose new lines it reads."""
    lines: Path = device.home.with_suffix(".lines")
    lines.touch()
    return serve(device, f"chat {arguments} < <(tail -n +1 -f {lines})"), lines


def chat(inviting: str, invited: str) -> None:
    one, other = lab.trusting_pair(inviting, WORK, invited)
    guest, guest_lines = start_chat(other)
    host, host_lines = start_chat(one, f"--to {RECEIVER}")
    host_lines.write_text("Hej på dig\n")
    guest.wait_for("message", text="Hej på dig", peer=SENDER)
    guest_lines.write_text("Hello\n/quit\n")
    host.wait_for("message", text="Hello", peer=RECEIVER)
    host.wait_for("left", peer=RECEIVER)
    guest.ends_with(0)


def _wait_until_called_too_old(command: Command, name: str) -> None:
    lab.wait_for(
        f"{command.label} to call {name} too old",
        lambda: any("too old" in text and name in text for text in command.complaints()),
        seconds=20,
    )


def too_old(old: str, new: str, is_sender_old: bool) -> None:
    """Today's Ferry names a device that is too old. The items wait, and go by themselves once it is upgraded."""
    sender, receiver = lab.trusting_pair(old if is_sender_old else new, WORK, new if is_sender_old else old)
    inputs.make_album(sender.outbox / "album")
    inputs.make_file(sender.outbox / "note", 100)
    wanted: dict[str, str] = contents(sender.outbox)
    receiving: Command = serve(receiver, "receive")
    watching: Command = serve(sender, "watch")
    _wait_until_called_too_old(*((receiving, SENDER) if is_sender_old else (watching, RECEIVER)))
    sending: Command = Command(sender, f"send --text hello --to {RECEIVER} --timeout 2")
    if not is_sender_old:
        _wait_until_called_too_old(sending, RECEIVER)
    expect(sending.exit_status() != 0, f"{sending.label} succeeded")
    expect_contents(receiver.inbox, {})
    expect_contents(sender.outbox, wanted)

    (watching if is_sender_old else receiving).stop()
    sender, receiver = lab.strangers(new, WORK)
    serve(*((sender, "watch") if is_sender_old else (receiver, "receive")))
    wait_until_sent(sender)
    expect_contents(receiver.inbox, wanted)
    expect_contents(sender.sent, wanted)

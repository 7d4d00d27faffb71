"""What scripts rely on: one day's use of Ferry, noted as exit statuses and the keys of JSON events."""

import re
import signal
from collections.abc import Iterator
from pathlib import Path

from . import inputs, lab
from .checks import WORK, expect
from .command import Command, serve, status
from .homes import outbox_states
from .lab import ADDRESSES, RECEIVER, SENDER, Device
from .versions import CRAWL, FILM_BYTES, start_chat

# Whether these come depends on timing, so they count only where the day waits for one.
INCIDENTAL_EVENTS: set[str] = {"progress", "queue", "waiting", "peer-found", "peer-lost", "notice", "warning"}
INCIDENTAL_KEYS: set[str] = {"rate"}
# The values of these, and of every switch, are the same on every run. Of other keys only the type is.
STEADY_KEYS: set[str] = {
    *["action", "direction", "kind", "outcome", "standing"],
    *["entries", "identical", "name", "peer", "total"],
}
SHORT_ID: re.Pattern[str] = re.compile(r"\b[0-9A-Z]{8}\b")


def _facts(where: str, value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner in value.keys() - INCIDENTAL_KEYS:
            yield from _facts(f"{where}.{inner}", value[inner], inner)
    elif isinstance(value, list):
        yield f"{where} is a list"
        for element in value:
            yield from _facts(f"{where}[]", element)
    elif key in STEADY_KEYS or isinstance(value, bool):
        yield f"{where} is {SHORT_ID.sub('ID', repr(value))}"
    else:
        yield f"{where}: {type(value).__name__}"


class Day:
    """`is_basic` leaves out the commands that the first release lacks."""

    def __init__(self, ferry: str, folder: Path, is_basic: bool) -> None:
        self.facts: set[str] = set()
        self._folder: Path = folder
        self._ada, self._bob = lab.strangers(ferry, folder)
        self._pest: Device = Device(ferry, SENDER, folder / "pest")
        self._note_file: Path = inputs.make_file(folder / "note", 100)
        self._film: Path = inputs.make_file(folder / "film", FILM_BYTES)
        self._alone()
        receiving: Command = serve(self._bob, "receive --on-conflict skip")
        self._as_strangers(receiving)
        self._pair(receiving)
        self._send(receiving)
        self._steer(receiving)
        self._watch(receiving)
        self._do("visibility", self._bob, "visibility off")
        receiving.process.terminate()
        self._note("receive", receiving)
        self._chat()
        for device in (self._ada, self._bob):
            self._do(f"history of {device.host}", device, "history")
        if not is_basic:
            self._rules_and_queues()
        self._do("forget", self._ada, f"forget {RECEIVER}")

    def _note(self, step: str, command: Command) -> None:
        self.facts.add(f"{step}: exits with {command.exit_status()}")
        for event in command.events():
            if event["event"] not in INCIDENTAL_EVENTS:
                self.facts.update(_facts(f"{step}: {event['event']}", event))

    def _do(self, step: str, device: Device, arguments: str) -> None:
        self._note(step, Command(device, arguments))

    def _await(self, command: Command, kind: str, **values: object) -> None:
        self.facts.update(_facts(f"{kind} {values or ''}", command.wait_for(kind, **values)))

    def _alone(self) -> None:
        for arguments in ("id", "config", "--version", "status", "send --no-such-flag", "config --port 70000", "pause"):
            self._do(arguments, self._ada, arguments)
        self._do("trust", self._pest, f"trust {self._bob.id} --as {RECEIVER}")
        self._do("block", self._bob, f"block {self._pest.id}")
        self._do("send to nobody", self._ada, f"send {self._note_file} --to {self._bob.target} --timeout 1")

    def _as_strangers(self, receiving: Command) -> None:
        self._do("send unpaired", self._ada, f"send {self._note_file} --to {ADDRESSES[RECEIVER]}")
        self._do("send blocked", self._pest, f"send {self._note_file} --to {self._bob.target}")
        for answer in ("accept", "decline"):
            sending: Command = Command(self._ada, f"send {self._note_file} --as {answer}.txt --to {self._bob.target}")
            self._await(receiving, "offer", name=f"{answer}.txt", state="offered")
            self._do("accept --list", self._bob, "accept --list")
            self._do(answer, self._bob, answer)
            self._note(f"send to {answer}", sending)

    def _pair(self, receiving: Command) -> None:
        asking: Command = Command(self._ada, f"pair {ADDRESSES[RECEIVER]} <<<y")
        # The service reports a request only if it comes before `ferry pair`, so the order must be fixed.
        receiving.wait_for("pairing-request")
        self._do("pair for a service", self._bob, "pair <<<y")
        self._note("pair", asking)
        self._do("peers", self._ada, "peers")

    def _send(self, receiving: Command) -> None:
        for step, what in {
            "folder": str(inputs.make_album(self._folder / "album")),
            "text": "--text hello",
            "stream": "- --as piped < <(echo hello)",
            "missing file": str(self._folder / "missing"),
            "taken name": f"{inputs.make_file(self._folder / 'other', 200)} --as accept.txt",
        }.items():
            self._do(f"send {step}", self._ada, f"send {what} --to {RECEIVER}")
        self._await(receiving, "received", text="hello")

    def _steer(self, receiving: Command) -> None:
        arguments: str = f"send {self._film} --to {RECEIVER} {CRAWL}"
        sending: Command = Command(self._ada, arguments)
        self._await(sending, "progress", name="film")
        self._await(receiving, "progress", name="film")
        lab.wait_for("a rate", lambda: any("rate" in event for event in sending.events("progress")))
        for verb in ("pause", "status", "resume"):
            self._do(f"{verb} while sending", self._ada, verb)
        self._do("status while receiving", self._bob, "status")
        sending.process.send_signal(signal.SIGINT)
        self._note("send interrupted", sending)
        self._do("status after an interruption", self._ada, "status")
        sending = Command(self._ada, arguments)
        sending.wait_for("progress")
        self._do("cancel", self._ada, "cancel film")
        self._note("send cancelled", sending)
        receiving.wait_for("cancelled")

    def _watch(self, receiving: Command) -> None:
        watching: Command = serve(self._ada, "watch")
        inputs.make_file(self._ada.outbox / "@nobody" / "stray", 100)
        self._await(watching, "warning")
        inputs.make_file(self._ada.outbox / "dropped", 100)
        watching.wait_for("delivered")
        lab.wait_for("the move to Sent", lambda: len(status(self._ada)["outbox"]) == 1)
        receiving.wait_for("received", name="dropped")
        self._await(watching, "peer-found", name=RECEIVER)
        self._do("status while watching", self._ada, "status")
        watching.process.terminate()
        self._note("watch", watching)

    def _rules_and_queues(self) -> None:
        for arguments in (f"device {RECEIVER} --max-size 1GB --allow-update", f"group crew {RECEIVER}", "group"):
            self._do(arguments, self._ada, arguments)
        self._do("send --dry-run", self._ada, f"send {self._folder}/album --dry-run --exclude empty")
        self._do("history --failed", self._ada, f"history --failed --peer {RECEIVER}")
        # Events name a queued send by its path, so both versions send from one place.
        letters: list[Path] = [inputs.make_file(WORK / name, 100) for name in ("one", "two", "three")]
        self._do("send --queue", self._ada, f"send {' '.join(map(str, letters))} --to crew --queue")
        watching: Command = serve(self._ada, "watch")
        lab.wait_for("the queued sends", lambda: {path.name for path in letters} <= outbox_states(self._ada).keys())
        for arguments in ("first two", "cancel three nothing", f"pause --to {RECEIVER}", "reload"):
            self._do(arguments, self._ada, arguments)
        receiving: Command = serve(self._bob, "receive")
        self._do("resume --to", self._ada, f"resume --to {RECEIVER}")
        for name in ("one", "two"):
            self._await(watching, "delivered", name=name)
        self._await(watching, "queue", items=2, itemsDone=2)
        for service in (watching, receiving):
            service.stop()
        self._do("group --remove", self._ada, "group crew --remove")

    def _chat(self) -> None:
        guest, guest_lines = start_chat(self._bob)
        host, host_lines = start_chat(self._ada, f"--to {RECEIVER}")
        host_lines.write_text("hello\n")
        guest.wait_for("message")
        guest_lines.write_text("/quit\n")
        self._note("chat as guest", guest)
        self._await(host, "left")
        host.kill()


def compare(old: str, new: str, is_basic: bool) -> None:
    """Everything that the old version printed, the new one prints too. It may add events and keys."""
    lost: set[str] = Day(old, WORK / "old", is_basic).facts - Day(new, WORK / "new", is_basic).facts
    expect(not lost, "\n".join(["No longer true:", *sorted(lost)]))

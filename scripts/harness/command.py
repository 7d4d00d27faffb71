"""A ferry command that runs with --json, and the events that it prints."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import lab
from .checks import WORK, expect, expect_equal
from .lab import Device, Process
from .witness import Witness

Event = dict[str, Any]

_numbers: Iterator[int] = itertools.count(1)


class Command:
    """Starts at once. `arguments` are read by the shell, so they may redirect standard input."""

    def __init__(self, device: Device, arguments: str) -> None:
        self.label: str = f"`ferry {arguments}` on {device.host}"
        self._output: Path = device.home.with_name("logs") / f"{next(_numbers):04}-{device.host}-{arguments.split()[0]}"
        self._errors: Path = self._output.with_suffix(".stderr")
        self._output.parent.mkdir(exist_ok=True)
        self._output.touch()
        program: str = f"{device.command} --name {device.host} --json"
        self.process: Process = lab.start(device.host, f"exec {program} {arguments} >{self._output} 2>{self._errors}")

    def events(self, *kinds: str, **values: object) -> list[Event]:
        """Those so far of the given kinds, or of any, that have the given values."""
        events: list[Event] = [json.loads(line) for line in self._output.read_bytes().split(b"\n")[:-1]]
        return [event for event in events if (not kinds or event["event"] in kinds) and values.items() <= event.items()]

    def complaints(self) -> list[str]:
        """What it has said about things that are held up or went wrong."""
        events: list[Event] = self.events("waiting", "failed", "warning", "notice")
        return [text for event in events if (text := event.get("reason") or event.get("message"))]

    def wait_for(self, kind: str, **values: object) -> Event:
        def has_come() -> bool:
            status: int | None = self.process.poll()
            found: bool = bool(self.events(kind, **values))
            expect(found or status is None, f"{self.label} ended with {status} before {kind} {values or ''}")
            return found

        lab.wait_for(f"{kind} {values or ''} from {self.label}", has_come)
        return self.events(kind, **values)[0]

    def wait_for_bytes(self, count: int) -> None:
        lab.wait_for(f"{count} bytes", lambda: any(event["bytes"] >= count for event in self.events("progress")))

    def exit_status(self) -> int:
        lab.wait_for(f"the end of {self.label}", lambda: self.process.poll() is not None, pause=0.002)
        return self.process.returncode

    def ends_with(self, status: int) -> "Command":
        expect_equal(self.exit_status(), status, f"the exit status of {self.label}")
        return self

    def stop(self) -> None:
        self.process.terminate()
        self.ends_with(0)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def serve(device: Device, arguments: str) -> Command:
    command: Command = Command(device, arguments)
    command.wait_for("ready")
    return command


def succeed(device: Device, arguments: str) -> Command:
    return Command(device, arguments).ends_with(0)


def status(device: Device) -> Event:
    return succeed(device, "status").wait_for("status")


def drop(folder: Path, device: Device) -> None:
    """Moves all that a folder holds into the outbox."""
    device.outbox.mkdir(exist_ok=True)
    lab.run(None, f"mv {folder}/* {device.outbox}")


def drop_witnessed(folder: Path, sender: Device, receiver: Device, watch: str) -> tuple[Witness, Command, Command]:
    """Starts `watch` and a receiver, and drops the folder's items. The sending command is returned first."""
    witness: Witness = Witness(receiver.inbox, sender.sent, WORK)
    for item in folder.iterdir():
        witness.expect(item, take=False)
    receiving: Command = serve(receiver, "receive")
    watching: Command = serve(sender, watch)
    drop(folder, sender)
    return witness, watching, receiving


def wait_until_sent(device: Device, seconds: float = 60) -> None:
    # An item that has just moved comes back if a last check fails, so the folder alone does not tell.
    lab.wait_for("the outbox to empty", lambda: device.has_empty_outbox() and not status(device)["outbox"], seconds)

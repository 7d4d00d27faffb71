"""The services that the soak kills."""

import json
import subprocess
import threading

from . import lab
from .lab import Device, Process
from .story import Story

# These would drown an item's story. The device's own log has them.
CHATTER: tuple[bytes, ...] = (b'"event":"progress"', b'"event":"queue"', b'"event":"peer-')
# So that a folder does not wait through many kills, and each of them adds to the time of a run.
SETTINGS: str = "FERRY_FOLDER_SETTLE=150ms FERRY_EMPTY_FILE_SETTLE=150ms"


class Victim:
    """A command that is started again after each kill, and the transfers it has reported starting."""

    def __init__(self, device: Device, verb: str, story: Story) -> None:
        self.device: Device = device
        self.verb: str = verb
        self.started: list[str] = []
        self.is_running: bool = True
        self._story: Story = story
        self._process: Process = self._start()

    def _start(self) -> Process:
        command: str = f"{SETTINGS} exec {self.device.command} {self.verb} --json 2>&1"
        process: Process = lab.start(self.device.host, command, subprocess.PIPE)
        threading.Thread(target=self._read, args=(process,), daemon=True).start()
        return process

    def _read(self, process: Process) -> None:
        assert process.stdout
        with process.stdout, self.device.home.with_suffix(".log").open("ab", buffering=0) as log:
            for line in process.stdout:
                log.write(line)
                if not any(kind in line for kind in CHATTER):
                    self._story.note(self.device.host, line.decode(errors="replace").rstrip())
                if b'"started"' in line and line.endswith(b"}\n"):
                    self.started.append(json.loads(line)["name"])

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self.is_running = False
        self._story.note(self.device.host, "killed")

    def restart(self) -> None:
        self._story.note(self.device.host, "started again")
        self._process = self._start()
        self.is_running = True

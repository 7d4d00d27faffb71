"""A shell command on a terminal of its own, on a host of the lab."""

import os
import re
import subprocess
import termios
import threading
from pathlib import Path

from .lab import Process

ROWS: int = 50
# Wide enough that no message is wrapped.
COLUMNS: int = 200
CONTROL_SEQUENCE: re.Pattern[str] = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    """Starts at once, in the folder `home`, on a machine whose host name is `name`."""

    def __init__(self, host: str, name: str, home: Path, environment: dict[str, str], command: str) -> None:
        self._keyboard, screen = os.openpty()
        termios.tcsetwinsize(screen, (ROWS, COLUMNS))
        named: list[str] = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name]
        shell: list[str] = ["setsid", "--ctty", "bash", "-e", "-o", "pipefail", "-c", command]
        self._process: Process = subprocess.Popen(
            ["ip", "netns", "exec", host, *named, *shell],
            stdin=screen,
            stdout=screen,
            stderr=screen,
            cwd=home,
            env={**environment, "HOME": str(home), "TERM": "xterm", "LANG": "C.UTF-8"},
        )
        os.close(screen)
        self._output: bytes = b""
        self._reader: threading.Thread = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            while data := os.read(self._keyboard, 1 << 16):
                self._output += data
        except OSError:
            pass  # Linux reports the end of a terminal's output as EIO.

    def lines(self) -> list[str]:
        """Every line that was drawn, also those that were drawn over. The last may be unfinished."""
        text: str = CONTROL_SEQUENCE.sub("", self._output.decode(errors="replace"))
        return [line for line in re.split(r"[\r\n]", text) if line.strip()]

    def status(self) -> int | None:
        """The exit status, once all the output has been read."""
        return None if self._reader.is_alive() else self._process.poll()

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

"""A desktop inside the lab: a display, a session bus, a notification daemon, and a user's eyes and hands."""

import json
import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import lab
from .checks import WORK, expect
from .lab import Device, Process, run

# An object of the accessibility tree.
Element = Any

PATIENCE: int = 40
SETTLING_SECONDS: float = 0.7
# The colour of the outline that a tile has while something is dragged over it.
ACCENT: str = "#3584E4"
# The lines that WAYLAND_DEBUG makes a program print, and GTK's remark on the age of Debian 12's sway.
NOISE: re.Pattern[str] = re.compile(r"^(\[ *\d+\.\d+\] |.*Compositor doesn't support moving popups).*\n?", re.MULTILINE)
# It starts no program on demand, so the machine's file manager and portals stay out of it.
BUS_SETTINGS: str = f"""<busconfig><type>session</type><listen>unix:path={WORK}/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""
DUNST_SETTINGS: str = f"""[global]
dmenu = {WORK}/choose
markup = full
font = Cantarell 11
show_indicators = no
"""


def _name(element: Element) -> str:
    """GTK 4.8 names a button with a mnemonic twice over: "_Send Send"."""
    name: str = element.name or ""
    half: int = len(name) // 2
    return name[half + 1 :] if "_" in name and name[:half].replace("_", "") == name[half + 1 :] else name


class Desktop:
    """With `pictures`, each state that a check names is saved there."""

    def __init__(self, program: str, pictures: Path | None = None, is_dark: bool = False, scale: int = 1) -> None:
        self.program: str = program
        self.home: Path = WORK / "user"
        self._pictures: Path | None = pictures
        self._style: str = "dark" if is_dark else "light"
        self._logs: Path = WORK / "logs"
        for folder in (self._logs, self.home / ".config/gtk-4.0", WORK / "runtime", Path("/tmp/.X11-unix")):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in [name for name in os.environ if name.startswith(("XDG_", "WAYLAND_", "FERRY_HOME", "AT_SPI_"))]:
            del os.environ[name]
        os.environ.update(
            HOME=str(self.home),
            XDG_RUNTIME_DIR=str(WORK / "runtime"),
            DBUS_SESSION_BUS_ADDRESS=f"unix:path={WORK}/bus",
            ADW_DEBUG_COLOR_SCHEME=f"prefer-{self._style}",
            GDK_SCALE=str(scale),
            GSK_RENDERER="cairo",
            GDK_DEBUG="gl-disable",
            GSETTINGS_BACKEND="memory",
            GIO_USE_VFS="local",
            GIO_USE_VOLUME_MONITOR="unix",
            LC_ALL="C.UTF-8",
        )
        (self.home / ".config/gtk-4.0/settings.ini").write_text(
            "[Settings]\ngtk-font-name=Cantarell 11\ngtk-enable-animations=0\ngtk-decoration-layout=:close\n"
        )
        self._start_display(scale)
        (WORK / "bus.conf").write_text(BUS_SETTINGS)
        self._start("bus", f"dbus-daemon --config-file={WORK}/bus.conf")
        lab.wait_for("the session bus", (WORK / "bus").exists)
        self._start("accessibility", "/usr/libexec/at-spi-bus-launcher --launch-immediately")
        self._wait_for_service("org.a11y.Bus")
        self._start_session()
        self._wait_for_service("org.freedesktop.Notifications")
        # Importing it connects to the bus.
        import pyatspi  # type: ignore

        pyatspi.setTimeout(PATIENCE * 1000, PATIENCE * 1000)
        self._atspi: Any = pyatspi

    def _start_display(self, scale: int) -> None:
        run(None, "mount -t tmpfs display /tmp/.X11-unix")
        number: Path = WORK / "display"
        screen: str = f"{1280 * scale}x{900 * scale}x24"
        self._start("xvfb", f"Xvfb -nolisten tcp -noreset -screen 0 {screen} -displayfd 3 3>{number}")
        lab.wait_for("the display", lambda: number.exists() and number.read_text().endswith("\n"))
        os.environ["DISPLAY"] = f":{number.read_text().strip()}"

    def _start_session(self) -> None:
        self._start("openbox", "openbox")
        self._start("compositor", "xcompmgr -n")
        (WORK / "dunstrc").write_text(DUNST_SETTINGS)
        self._start("dunst", f"stdbuf -oL dunst -print -config {WORK}/dunstrc")

    def _wait_for_service(self, name: str) -> None:
        run(None, f"gdbus wait --session --timeout {PATIENCE} {name}")

    def _start(self, name: str, command: str, host: str | None = None) -> Process:
        return lab.start(host, f"exec {command} >>{self._logs}/{name} 2>&1")

    def launch(self, device: Device, arguments: str = "", variables: str = "") -> Process:
        return self._start("window", f"env {variables} {self.program} --home {device.home} {arguments}", device.host)

    def complaints(self) -> str:
        """What the window has printed, which should be nothing."""
        return NOISE.sub("", self._log("window"))[:4000].strip()

    def _log(self, name: str) -> str:
        return (self._logs / name).read_text(errors="replace")

    # What is on the screen

    def _elements(self, parent: Element) -> Iterator[Element]:
        for child in parent:
            if child is not None and (parent.getRoleName() == "desktop frame" or self._is_shown(child, parent)):
                yield child
                yield from self._elements(child)

    def _is_shown(self, element: Element, parent: Element) -> bool:
        """GTK 4.8 calls a stack's hidden pages visible, but gives them no size."""
        if not element.getState().contains(self._atspi.STATE_VISIBLE):
            return False
        return parent.name != "GtkStackPage" or bool(element.queryComponent().getSize()[0])

    def _matching(self, pattern: str, role: str | None) -> Element | None:
        from gi.repository import GLib  # type: ignore

        try:
            for element in self._elements(self._atspi.Registry.getDesktop(0)):
                if re.fullmatch(pattern, _name(element), re.DOTALL) and role in (None, element.getRoleName()):
                    if role is None or element.getState().contains(self._atspi.STATE_SENSITIVE):
                        return element
        except (GLib.Error, IndexError, NotImplementedError):
            # An element went while it was being read. One that has gone implements no interface.
            return False
        return None

    def find(self, pattern: str, role: str | None = None) -> Element:
        """Waits for an element whose accessible name fits. With a role, it must also be enabled."""
        deadline: float = time.monotonic() + PATIENCE
        while (element := self._matching(pattern, role)) is None or element is False:
            if time.monotonic() > deadline:
                shown: list[str] = [_name(each) for each in self._elements(self._atspi.Registry.getDesktop(0))]
                expect(False, f"nothing is called {pattern!r} among {[name for name in shown if name and name[:3] not in ('Gtk', 'Adw')]}")
            time.sleep(0.05)
        return element

    def wait_until_gone(self, pattern: str) -> None:
        lab.wait_for(f"{pattern!r} to go", lambda: self._matching(pattern, None) is None, PATIENCE, pause=0.05)

    def window(self, title: str) -> str:
        """Waits until the window of that title is the active one, and returns its number."""
        active: str = "xdotool getactivewindow getwindowname || true"
        lab.wait_for(f"the window {title!r}", lambda: run(None, active) == title, PATIENCE, pause=0.05)
        return run(None, "xdotool getactivewindow")

    def picture(self, name: str) -> None:
        if self._pictures:
            time.sleep(SETTLING_SECONDS)
            run(None, f"import -window root -trim {shlex.quote(str(self._pictures / f'{name}-{self._style}.png'))}")

    def clipboard(self) -> bytes:
        return subprocess.run(["xclip", "-out", "-selection", "clipboard"], capture_output=True, check=False).stdout

    # What a user does

    def press(self, pattern: str) -> None:
        self.find(pattern, "push button").queryAction().doAction(0)

    def keys(self, keys: str) -> None:
        run(None, f"xdotool key {keys}")

    def type(self, text: str) -> None:
        run(None, f"xdotool type {shlex.quote(text)}")

    def choose(self, tile: str, key: str) -> None:
        """Picks from a device's menu by its mnemonic."""
        self.press(tile)
        self.find(".*", "menu")
        self.keys(key)

    def copy(self, kind: str, file: Path) -> None:
        lab.start(None, f"xclip -selection clipboard -target {kind} {file}").wait()
        targets: str = "xclip -out -selection clipboard -target TARGETS || true"
        lab.wait_for("the clipboard", lambda: kind in run(None, targets))

    def drop(self, paths: list[Path], tile: str, manner: str = "list") -> None:
        """Drags from another program's window, as from a file manager. drag.py lists the manners."""
        box: Any = self.find(tile, "push button").queryComponent().getExtents(self._atspi.WINDOW_COORDS)
        left, top = self._corner("Ferry")
        x, y = left + box.x + box.width // 2, top + box.y + box.height // 2
        source: Process = self.offer(paths, manner)
        left, top = self._corner("Drag")
        run(None, f"xdotool mousemove {left + 50} {top + 50} sleep 0.2 mousedown 1")

        def is_taken() -> bool:
            run(None, f"xdotool mousemove {x} {y} sleep 0.05 mousemove_relative 3 3")
            return self._is_drag_taken()

        run(None, "xdotool mousemove_relative 20 20 sleep 0.2 mousemove_relative 20 20")
        lab.wait_for("the tile to take the drag", is_taken, PATIENCE, pause=0.1)
        # The box leaves out the tile's padding.
        edge: str = f"import -window root -crop 24x1+{x - box.width // 2 - 14}+{y} -depth 8 txt:-"
        lab.wait_for("the tile to light up", lambda: ACCENT in run(None, edge), PATIENCE)
        run(None, "xdotool mouseup 1")
        lab.wait_for("the tile to stop being lit", lambda: ACCENT not in run(None, edge), PATIENCE)
        expect(source.wait(PATIENCE) == 0, "the other program was told to delete what was dragged")

    def _is_drag_taken(self) -> bool:
        return (WORK / "dragged.taken").exists()

    def offer(self, paths: list[Path], manner: str) -> Process:
        """Opens another program's window, from which the paths can be dragged or copied."""
        for stale in (WORK / "dragged.taken", self._logs / "drag"):
            stale.unlink(missing_ok=True)
        (WORK / "dragged").write_text(json.dumps([path.as_uri() for path in paths]))
        source: Process = self._start("drag", f"/usr/bin/python3 {Path(__file__).with_name('drag.py')} {WORK}/dragged {manner}")
        self._move_aside("Drag")
        return source

    def _corner(self, title: str) -> tuple[int, int]:
        """Where the active window of that title begins on the screen."""
        place: str = f"xdotool mousemove --window {self.window(title)} 0 0 getmouselocation"
        left, top = re.findall(r"-?\d+", run(None, place))[:2]
        return int(left), int(top)

    def _move_aside(self, title: str) -> None:
        run(None, f"xdotool windowmove --sync {self.window(title)} 0 0")

    # Notifications

    def notifications(self) -> list[tuple[str, str]]:
        """The summary and body of each that the daemon has been given."""
        return re.findall(r"\tsummary: '(.*)'\n\tbody: '(.*)'\n", self._log("dunst"))

    def wait_for_notification(self, summary: str) -> None:
        lab.wait_for(
            f"the notification {summary!r}",
            lambda: any(re.fullmatch(summary, each) for each, _ in self.notifications()[-1:]),
            PATIENCE,
        )

    def shown_notifications(self) -> int:
        return int(run(None, "dunstctl count displayed"))

    def press_in_notification(self, label: str) -> None:
        """Dunst lists the buttons for a menu program, whose part `grep` plays."""
        lab.wait_for("a notification to show", self.shown_notifications, PATIENCE)
        (WORK / "choose").write_text(f"#!/bin/sh\ngrep -F '#{label} (' | tail -n 1\n")
        (WORK / "choose").chmod(0o755)
        run(None, "dunstctl context")

"""A Wayland desktop inside the lab: sway, mako and xdg-desktop-portal.

Sway shows its one screen on the unseen X display, through which it also gets a mouse and a keyboard.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from typing import Any

from . import lab
from .checks import WORK
from .desktop import PATIENCE, Desktop
from .lab import run

SWAY_SETTINGS: str = """xwayland disable
swaybg_command -
default_border none
focus_follows_mouse no
for_window [title="Drag"] floating enable, move absolute position 0 500
"""
MAKO_COLOUR: str = "#285577"
MAKO: str = f"mako --anchor top-left --margin 0 --background-color '{MAKO_COLOUR}'"
COPY: str = "1"
PORTALS: dict[str, str] = {
    "xdg-permission-store": "org.freedesktop.impl.portal.PermissionStore",
    "xdg-document-portal": "org.freedesktop.portal.Documents",
    "xdg-desktop-portal-gtk": "org.freedesktop.impl.portal.desktop.gtk",
    "xdg-desktop-portal": "org.freedesktop.portal.Desktop",
}


def _windows(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "pid" in node:
        yield node
    for child in node["nodes"] + node["floating_nodes"]:
        yield from _windows(child)


class WaylandDesktop(Desktop):
    def _start_session(self) -> None:
        (WORK / "sway.conf").write_text(SWAY_SETTINGS)
        os.environ.update(SWAYSOCK=str(WORK / "sway"), XDG_CURRENT_DESKTOP="sway")
        # Sway does not run as root, which everything in the lab is.
        user: str = "unshare --map-user=1000 --map-group=1000"
        self._start("sway", f"{user} env WLR_BACKENDS=x11 WLR_RENDERER=pixman sway --config {WORK}/sway.conf")
        lab.wait_for("sway", lambda: run(None, "swaymsg --type get_outputs || true").count("X11-1"), PATIENCE)
        os.environ.update(WAYLAND_DISPLAY=next((WORK / "runtime").glob("wayland-?")).name, GDK_BACKEND="wayland")
        self._start("mako", MAKO)
        for program, name in PORTALS.items():
            self._start(program, f"/usr/libexec/{program}")
            self._wait_for_service(name)
        self._start("tokens", "dbus-monitor --session member=ActivationToken")
        os.environ["WAYLAND_DEBUG"] = "client"

    def _focused(self, title: str) -> dict[str, Any]:
        def matches() -> list[dict[str, Any]]:
            tree: dict[str, Any] = json.loads(run(None, "swaymsg --type get_tree"))
            return [each for each in _windows(tree) if each["focused"] and each["name"] == title]

        lab.wait_for(f"the window {title!r}", matches, PATIENCE, pause=0.05)
        return matches()[0]

    def window(self, title: str) -> str:
        return str(self._focused(title)["id"])

    def focus(self, title: str) -> None:
        run(None, f"swaymsg '[title=^{title}$] focus'")
        self.window(title)

    def _corner(self, title: str) -> tuple[int, int]:
        box: dict[str, int] = self._focused(title)["rect"]
        return box["x"], box["y"]

    def _move_aside(self, title: str) -> None:
        self.window(title)

    def _is_drag_taken(self) -> bool:
        """Whether the target has agreed to a copy. GTK 4.8 does not tell that to a drag's source under Wayland."""
        latest: dict[str, str] = dict(re.findall(r"wl_data_source@\d+\.(target|action)\((.*)\)", self._log("drag")))
        return latest.get("target", "nil") != "nil" and latest.get("action") == COPY

    def clipboard(self) -> bytes:
        return subprocess.run(["wl-paste", "--no-newline"], capture_output=True, check=False).stdout

    # Notifications

    def _shown(self) -> list[dict[str, Any]]:
        """The notifications on the screen, the newest first."""
        shown: list[dict[str, Any]] = json.loads(run(None, "makoctl list"))["data"][0]
        return shown

    def notifications(self) -> list[tuple[str, str]]:
        return [(each["summary"]["data"], each["body"]["data"]) for each in reversed(self._shown())]

    def shown_notifications(self) -> int:
        return len(self._shown())

    def press_in_notification(self, label: str) -> None:
        lab.wait_for("a notification to show", self.shown_notifications, PATIENCE)
        newest: dict[str, Any] = self._shown()[0]
        key: str = next(key for key, name in newest["actions"]["data"].items() if name == label)
        run(None, f"makoctl invoke -n {newest['id']['data']} {key}")

    def click_notification(self) -> None:
        """Only a real click makes mako send an activation token."""
        lab.wait_for("a notification to show", self.shown_notifications, PATIENCE)
        # A click before it is drawn would give the focus to the window beneath.
        pixel: str = "import -window root -crop 1x1+6+6 -depth 8 txt:-"
        lab.wait_for("the notification to be drawn", lambda: MAKO_COLOUR in run(None, pixel), PATIENCE)
        run(None, "xdotool mousemove 20 20 mousemove 22 22 click 1")

    def has_window_used_token(self) -> bool:
        """Whether the window asked for the focus with mako's token. Sway 1.7 itself honours no token of mako's."""
        tokens: list[str] = re.findall(r'member=ActivationToken\n.*\n +string (".+")', self._log("tokens"))
        return any(f".activate({token}, " in self._log("window") for token in tokens)

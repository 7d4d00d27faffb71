"""Adds "Send with Ferry" to the menu of Nautilus 43 and later."""

from typing import Any

from gi.repository import Gio, GObject, Nautilus  # type: ignore


def send(locations: list[Any]) -> None:
    # Gio.DesktopAppInfo is deprecated, and the GLib of Nautilus 43 lacks its successor.
    for program in Gio.AppInfo.get_all():
        if program.get_id() == "org.ferry.Ferry.desktop":
            program.launch(locations)


class SendWithFerry(GObject.GObject, Nautilus.MenuProvider):  # type: ignore[misc]
    def get_file_items(self, files: list[Any]) -> list[Any]:
        locations: list[Any] = [file.get_location() for file in files]
        if not locations or any(location.get_path() is None for location in locations):
            return []
        item: Any = Nautilus.MenuItem(name="SendWithFerry::send", label="Send with Ferry")
        item.connect("activate", lambda _: send(locations))
        return [item]

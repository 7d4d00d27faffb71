"""A window from which files can be dragged. It ends with the drag, and fails if it is told to delete them.

  drag.py LIST MANNER

LIST is a JSON file of addresses. LIST.taken appears once a target would take them. MANNER is one of:

  list        a plain list of addresses
  files       GTK's own list of files, as from GNOME Files. GTK offers it through the portal too
  sandboxed   the same, but the plain list names paths that only this program sees

It permits a copy and a move, as file managers do. Any key copies the files to the clipboard.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

os.environ["GTK_A11Y"] = "none"
import gi  # type: ignore

gi.require_versions({"Gdk": "4.0", "Gtk": "4.0"})
from gi.repository import Gdk, Gio, GLib, GObject, Gtk  # type: ignore


def note_action(drag: Any, _: Any) -> None:
    if drag.get_selected_action():
        Path(f"{sys.argv[1]}.taken").touch()


def end(_source: Any, _drag: Any, must_delete: bool) -> None:
    os._exit(must_delete)


def plain_list(addresses: list[str]) -> Any:
    text: str = "".join(f"{address}\r\n" for address in addresses)
    return Gdk.ContentProvider.new_for_bytes("text/uri-list", GLib.Bytes.new(text.encode()))


def content(addresses: list[str], manner: str) -> Any:
    if manner == "list":
        return plain_list(addresses)
    files: Any = Gdk.FileList.new_from_list([Gio.File.new_for_uri(address) for address in addresses])
    typed: Any = Gdk.ContentProvider.new_for_value(GObject.Value(Gdk.FileList, files))
    if manner == "files":
        return typed
    return Gdk.ContentProvider.new_union([plain_list([f"file:///sandbox{address[7:]}" for address in addresses]), typed])


offered: Any = content(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
source: Any = Gtk.DragSource(content=offered, actions=Gdk.DragAction.COPY | Gdk.DragAction.MOVE)
source.connect("drag-begin", lambda _, drag: drag.connect("notify::selected-action", note_action))
source.connect("drag-end", end)
label: Any = Gtk.Label(label="Files")
label.add_controller(source)
window: Any = Gtk.Window(title="Drag", child=label, decorated=False, default_width=150, default_height=150)
keys: Any = Gtk.EventControllerKey()
keys.connect("key-pressed", lambda *_: window.get_clipboard().set_content(offered))
window.add_controller(keys)
window.present()
GLib.MainLoop().run()

"""Stands between one program and a Wayland compositor, and tells the program of drags as Hyprland 0.54 does.

Hyprland, which Debian 12 lacks, announces the action "move" as soon as a drag's source permits it. It does so
before the drag enters a window, and never announces another action.
"""

import os
import select
import socket
import struct
import threading
from pathlib import Path

# The compositor numbers the objects that it creates from here. Of those, only a wl_data_offer has these events.
FIRST_SERVER_OBJECT: int = 0xFF000000
SOURCE_ACTIONS: int = 1
ACTION: int = 2
MOVE: int = 2
HEADER: struct.Struct = struct.Struct("=IHH")


def _retold(pending: bytearray) -> bytes:
    """Takes the whole events out of `pending`, and returns those that Hyprland would send in their place."""
    events: bytes = b""
    while len(pending) >= HEADER.size:
        sender, code, size = HEADER.unpack_from(pending)
        if len(pending) < size:
            break
        event: bytes = bytes(pending[:size])
        del pending[:size]
        is_offer: bool = sender >= FIRST_SERVER_OBJECT
        if not (is_offer and code == ACTION):
            events += event
        if is_offer and code == SOURCE_ACTIONS and event[HEADER.size] & MOVE:
            events += HEADER.pack(sender, ACTION, size) + struct.pack("=I", MOVE)
    return events


def _relay(listener: socket.socket, real: Path) -> None:
    program: socket.socket = listener.accept()[0]
    compositor: socket.socket = socket.socket(socket.AF_UNIX)
    compositor.connect(str(real))
    pending: bytearray = bytearray()
    descriptors: dict[socket.socket, list[int]] = {program: [], compositor: []}
    while True:
        for source in select.select([program, compositor], [], [])[0]:
            data, received, _, _ = socket.recv_fds(source, 4096, 28)
            if not data:
                return
            descriptors[source] += received
            if source is compositor:
                pending += data
                data = _retold(pending)
            if data:
                socket.send_fds(compositor if source is program else program, [data], descriptors[source])
                while descriptors[source]:
                    os.close(descriptors[source].pop())


def start() -> str:
    """Returns the WAYLAND_DISPLAY to give the program."""
    folder: Path = Path(os.environ["XDG_RUNTIME_DIR"])
    listener: socket.socket = socket.create_server(str(folder / "hyprland"), family=socket.AF_UNIX)
    threading.Thread(target=_relay, args=(listener, folder / os.environ["WAYLAND_DISPLAY"]), daemon=True).start()
    return "hyprland"

"""Checks of codes between Ferry and the other wormhole clients, honest and not."""

import io
import json
import re
import shlex
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import inputs, internet, lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, succeed
from .internet import ANN, BOB
from .lab import MIB, Device, Process
from .witness import fingerprint

TEXT: str = "Åland at one? \"メモ\""
CODE: re.Pattern[str] = re.compile(r"code is: (\S+)\n")
CLIENTS: dict[str, Callable[[], str]] = {
    "wormhole-0.12": lambda: internet.DEBIAN_WORMHOLE,
    "wormhole-current": lambda: internet.CURRENT_WORMHOLE,
    "wormhole-william": lambda: internet.william(WORK),
}
# Debian's `wormhole send`, made to offer whatever $OFFER says and to send the file $CONTENT.
LIAR: str = """import json, os
from wormhole.cli import cli, cmd_send
cmd_send.Sender._build_offer = lambda self: (json.loads(os.environ["OFFER"]), open(os.environ["CONTENT"], "rb"))
cli.wormhole()"""


class Client:
    """Another wormhole client's command on Bob's host. It starts at once, in `folder`."""

    def __init__(self, command: str, folder: Path) -> None:
        self._log: Path = WORK / "logs" / "9999-client"
        self._log.parent.mkdir(exist_ok=True)
        self._log.write_text("")
        folder.mkdir(exist_ok=True)
        self.process: Process = lab.start(BOB, f"cd {folder}; export LC_ALL=C.UTF-8; exec {command} >{self._log} 2>&1")

    def output(self) -> str:
        return self._log.read_text()

    def code(self) -> str:
        lab.wait_for("the client's code", lambda: CODE.search(self.output()) or self.process.poll() is not None)
        expect(CODE.search(self.output()), f"the client gave no code: {self.output()}")
        return str(CODE.findall(self.output())[0])

    def succeeds(self) -> bool:
        lab.wait_for("the client's end", lambda: self.process.poll() is not None)
        return self.process.returncode == 0


def _items(folder: Path) -> list[Path]:
    """A file of several records, an empty one, and a folder. Not every client carries an empty folder."""
    album: Path = inputs.make_album(folder / "album")
    (album / "unsorted").rmdir()
    (album / "log.txt").write_text("compressible\n" * 100_000)
    return [inputs.make_file(folder / "fïlm.mov", 3 * MIB + 5), inputs.make_file(folder / "empty", 0), album]


def _routes(command: Command) -> list[str]:
    return [event["message"] for event in command.events("notice") if event["message"].startswith("Connected")]


def _exchange(name: str, begin: Callable[[], tuple[Command, Client]]) -> tuple[Command, Client]:
    """Runs one exchange until Ferry's side has ended.

    wormhole-william's SPAKE2 library writes a point without its last byte if that is zero. So about one of its
    exchanges in a hundred gets the wrong key, with any client, and is begun again here.
    """
    for _ in range(2 if name == "wormhole-william" else 0):
        ferry, client = begin()
        ferry.exit_status()
        if not any("the two codes differ" in event["reason"] for event in ferry.events("failed")):
            return ferry, client
        client.process.kill()
    return begin()


def _send_to(ann: Device, client: str, what: str) -> tuple[Command, Client]:
    sending: Command = Command(ann, f"send --code {what}")
    return sending, Client(f"{client} receive {sending.wait_for('code')['code']} <<<y", WORK / "received")


def _receive_from(ann: Device, client: str, what: str) -> tuple[Command, Client]:
    sending: Client = Client(f"{client} send {what}", WORK)
    return Command(ann, f"receive --accept all {sending.code()}"), sending


def to_client(ann: Device, name: str) -> None:
    client: str = CLIENTS[name]()
    items: list[Path] = _items(WORK / "sources")
    for what in [f"--text {shlex.quote(TEXT)}", *map(str, items), "- --as piped < <(echo stream)"]:
        sending, receiving = _exchange(name, partial(_send_to, ann, client, what))
        expect(receiving.succeeds(), f"{name} did not take {what}: {receiving.output()}")
        sending.ends_with(0).wait_for("delivered", complete=True)
        if what.startswith("--text"):
            expect(TEXT in receiving.output(), f"{name} printed {receiving.output()}")
        else:
            expect_equal(_routes(sending), [f"Connected to guest wormhole through the relay {internet.RELAY}."], "the way")
    (WORK / "sources" / "piped").write_text("stream\n")
    expect_contents(WORK / "received", contents(WORK / "sources"))


def from_client(ann: Device, name: str) -> None:
    client: str = CLIENTS[name]()
    items: list[Path] = _items(WORK / "sources")
    for what in [f"--text {shlex.quote(TEXT)}", *map(str, items)]:
        receiving, sending = _exchange(name, partial(_receive_from, ann, client, what))
        received = receiving.ends_with(0).wait_for("received")
        expect(sending.succeeds(), f"{name} did not deliver {what}: {sending.output()}")
        expect_equal(received.get("text"), TEXT if what.startswith("--text") else None, "the text")
    (WORK / "sources" / "message.txt").write_text(TEXT)
    expect_contents(ann.inbox, contents(WORK / "sources"))


def folder_details(ann: Device) -> None:
    """Several paths arrive in one folder, with empty folders and modes. A symlink is reported as left out."""
    album: Path = inputs.make_album(WORK / "sources" / "album")
    script: Path = inputs.make_file(WORK / "sources" / "run.sh", 10)
    script.chmod(0o755)
    wanted: str = fingerprint(WORK / "sources")
    (album / "link").symlink_to("cover.jpg")
    sending: Command = Command(ann, f"send --code {album} {script}")
    command: str = f"{internet.CURRENT_WORMHOLE} receive --accept-file {sending.wait_for('code')['code']}"
    expect(Client(command, WORK / "received").succeeds(), "the client did not take the folder")
    sending.ends_with(5).wait_for("skipped", path="album/link")
    back: Client = Client(f"{internet.CURRENT_WORMHOLE} send Ferry", WORK / "received")
    succeed(ann, f"receive --accept all {back.code()}")
    expect_contents(ann.inbox, {"Ferry": wanted})
    expect((ann.inbox / "Ferry" / "run.sh").stat().st_mode & 0o100, "the script is no longer executable")


def declining(ann: Device) -> None:
    film: Path = inputs.make_file(WORK / "film", 1000)
    sending: Command = Command(ann, f"send --code {film}")
    Client(f"{internet.DEBIAN_WORMHOLE} receive {sending.wait_for('code')['code']} <<<n", WORK / "received")
    sending.ends_with(4).wait_for("failed", declined=True)
    for answer, status in (("decline", 4), ("accept", 0)):
        client: Client = Client(f"{internet.DEBIAN_WORMHOLE} send {film}", WORK)
        receiving: Command = Command(ann, f"receive {client.code()}")
        receiving.wait_for("offer", state="offered", name="film", total=1000)
        expect_contents(ann.inbox, {})
        succeed(ann, answer)
        receiving.ends_with(status)
        expect_equal(client.succeeds(), status == 0, f"whether the client succeeds after {answer}")
    expect_contents(ann.inbox, {"film": fingerprint(film)})


def _archive(*members: tuple[str, int]) -> bytes:
    """A ZIP with a good file, and then these paths with their modes. Each holds 1,000 bytes."""
    stream: io.BytesIO = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive, warnings.catch_warnings(action="ignore"):
        for path, mode in (("a-good", 0o100644), *members):
            member: zipfile.ZipInfo = zipfile.ZipInfo(path)
            member.external_attr = mode << 16
            archive.writestr(member, b"x" * 1000 if path == "a-good" else b"y" * 1000)
    return stream.getvalue()


def hostile(ann: Device) -> None:
    def file(name: str, size: int) -> dict[str, object]:
        return {"file": {"filename": name, "filesize": size}}

    def folder(archive: bytes, **changes: object) -> tuple[dict[str, object], bytes]:
        honest = {"mode": "zipfile/deflated", "dirname": "d", "zipsize": len(archive), "numbytes": 2000, "numfiles": 2}
        return {"directory": honest | changes}, archive

    plain: bytes = _archive(("b", 0o100644))
    cases: list[tuple[str, tuple[dict[str, object], bytes]]] = [
        ("contains a slash", (file("../escaped", 1), b"x")),
        ("out of range", (file("negative", -1), b"x")),
        ("lacks the space", (file("huge", 1 << 59), b"x")),
        ("longer than was offered", (file("long", 10), b"x" * 1000)),
        ("neither a text", ({"surprise": 1}, b"")),
        ("could leave the folder", folder(plain, dirname="..")),
        ("could leave the folder", folder(_archive(("../../escaped", 0o100644)))),
        ("absolute", folder(_archive((f"{WORK}/escaped", 0o100644)))),
        ("neither a file nor a folder", folder(_archive(("link", 0o120777)))),
        ("repeated", folder(_archive(("a-good", 0o100644)))),
        ("more than was offered", folder(plain, numbytes=1500)),
        ("damaged", folder(plain.replace(b"yyyy", b"yyyz", 1))),
    ]
    for complaint, (offer, content) in cases:
        (WORK / "content").write_bytes(content)
        variables: str = f"OFFER={shlex.quote(json.dumps(offer))} CONTENT={WORK}/content"
        liar: Client = Client(f"env {variables} /usr/bin/python3 -c '{LIAR}' {internet.WORMHOLE_OPTIONS} send x", WORK)
        reason: str = Command(ann, f"receive --accept all {liar.code()}").ends_with(1).wait_for("failed")["reason"]
        expect(complaint in reason, f"{offer} failed with: {reason}")
        # It may wait for ever for a confirmation.
        liar.process.kill()
        liar.process.wait()
        expect("Confirmation received" not in liar.output(), f"{offer} was confirmed")
        left: list[Path] = [path for path in ann.inbox.rglob("*") if path.name != ".ferry"] + list(WORK.rglob("escaped"))
        expect(not left, f"{offer} left {left}")

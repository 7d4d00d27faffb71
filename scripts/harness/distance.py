"""Checks of two Ferries on different networks: by a code, and with the rule --anywhere."""

import os
import shlex
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import inputs, internet, lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, drop, serve, status, succeed, wait_until_sent
from .internet import ANN, BOB, SERVERS, Server
from .lab import MIB, Device
from .witness import fingerprint

FILM_BYTES: int = 12 * MIB
# Slow enough that a transfer is still under way when something is done to it.
CRAWL: str = "--limit 1M"
RELAYED: str = f"through the relay {internet.RELAY}."


@dataclass(frozen=True)
class World:
    ann: Device
    bob: Device
    mailbox: Server
    relay: Server


def _expect_said(command: Command, words: str) -> None:
    expect(any(words in text for text in command.complaints()), f"{command.label} said {command.complaints()}, not {words}")


def _send(world: World, what: str, spell: Callable[[str], str] = str, options: str = "--accept all") -> tuple[Command, Command]:
    sending: Command = Command(world.ann, f"send --code {what}")
    return sending, Command(world.bob, f"receive {options} {spell(sending.wait_for('code')['code'])}")


def _current_mailbox_server(options: str = "") -> Server:
    (WORK / "current").mkdir(exist_ok=True)
    return internet.mailbox_server(WORK / "current", options, twist=f"{internet.VENV}/bin/twist")


def _received_bytes() -> int:
    return lab.wire_bytes(BOB, ("rx",))


# Codes.


def exchange(world: World) -> None:
    """Each item has its code spelt in another way. A service of the receiver's runs meanwhile."""
    serve(world.bob, "run")
    sources: Path = WORK / "sources"
    album: Path = inputs.make_album(sources / "album")
    (album / "link").symlink_to("cover.jpg")
    (sources / "log").write_text("compressible\n" * MIB)
    before: int = _received_bytes()
    cases: dict[str, Callable[[str], str]] = {
        str(album): lambda code: code.upper().replace("-", " "),
        f"{sources}/log --compress zstd": lambda code: shlex.quote(f"wormhole-transfer:{code}?version=0"),
        "--text hello": lambda code: shlex.quote(f" wormhole receive {code}\r\n"),
        "- --as piped < <(echo stream)": str,
    }
    for what, spell in cases.items():
        for command in _send(world, what, spell):
            _expect_said(command.ends_with(0), RELAYED)
    expect(_received_bytes() - before < 3 * MIB, "the log was not compressed")
    (sources / "message.txt").write_text("hello")
    (sources / "piped").write_text("stream\n")
    expect_contents(world.bob.inbox, contents(sources))
    database: bytes = (WORK / "mailbox.sqlite").read_bytes()
    for secret in (world.ann.id, world.bob.id, "album"):
        expect(secret.encode() not in database and secret.encode().hex().encode() not in database, f"the server saw {secret}")


def consent(world: World) -> None:
    film: Path = inputs.make_file(WORK / "film", 1000)
    for answer, ending in (("decline", 4), ("accept", 0)):
        sending, receiving = _send(world, str(film), options="")
        offer = receiving.wait_for("offer", state="offered")
        expect(f'"{ANN}"' in offer["peer"], f"the sender is shown as {offer['peer']}")
        expect_contents(world.bob.inbox, {})
        expect_equal(lab.run(BOB, "ss -Hltn sport = :23779"), "", "what listens on Ferry's port")
        succeed(world.bob, answer)
        sending.ends_with(ending)
        receiving.ends_with(ending)
    expect_contents(world.bob.inbox, {"film": fingerprint(film)})


def resume(world: World) -> None:
    """One code outlasts a restart of each server. After Ctrl-C, a new code continues the same transfer."""
    film: Path = inputs.make_file(WORK / "film", FILM_BYTES)
    sending: Command = Command(world.ann, f"send --code {film} {CRAWL}")
    code: str = sending.wait_for("code")["code"]
    world.mailbox.kill()
    world.mailbox.start()
    receiving: Command = Command(world.bob, f"receive --accept all {code}")
    receiving.wait_for_bytes(2 * MIB)
    for server in (world.relay, world.mailbox):
        server.kill()
        server.start()
    receiving.wait_for_bytes(7 * MIB)
    # The receiver goes first, since it would end by itself soon after the sender.
    for command in (receiving, sending):
        command.process.send_signal(signal.SIGINT)
        command.ends_with(130)
    before: int = _received_bytes()
    for command in _send(world, str(film)):
        command.ends_with(0)
    expect(_received_bytes() - before < FILM_BYTES - 5 * MIB, "the transfer started again")
    expect_contents(world.bob.inbox, {"film": fingerprint(film)})


def steering(world: World) -> None:
    """Either side can cancel a transfer whose record is stored, and the other then ends without waiting for `timeout`."""
    film: Path = inputs.make_file(WORK / "film", FILM_BYTES)
    for device in (world.ann, world.bob):
        sending, receiving = _send(world, f"{film} --limit 500k")
        receiving.wait_for_bytes(3 * MIB)
        ways = [[carrier.get("route") for carrier in transfer["carriers"]] for transfer in status(device)["transfers"]]
        expect_equal(ways, [[RELAYED.removesuffix(".")]], "the ways in `ferry status`")
        succeed(device, "cancel")
        for command in (sending, receiving):
            command.ends_with(1).wait_for("cancelled")
    sending, receiving = _send(world, str(film), options="")
    receiving.wait_for("offer")
    sending.process.send_signal(signal.SIGINT)
    _expect_said(receiving.ends_with(1), "has stopped")
    expect_contents(world.bob.inbox, {})
    # The sender leaves while the hook is still running.
    for command in _send(world, str(film), options=f"--accept all --on-receive 'sleep 2; touch {WORK}/hooked'"):
        command.ends_with(0)
    expect((WORK / "hooked").exists(), "the hook was cut short")


def bad_codes(world: World) -> None:
    for command in _send(world, "--text secret", lambda code: f"{code}x"):
        _expect_said(command.ends_with(4), "the two codes differ")
    sending: Command = Command(world.ann, "send --code --text once")
    code: str = sending.wait_for("code")["code"]
    succeed(world.bob, f"receive --accept all {code}")
    sending.ends_with(0)
    (world.bob.inbox / "message.txt").unlink()
    _expect_said(Command(world.bob, f"receive --accept all {code}").ends_with(3), "has been used")
    _expect_said(Command(world.bob, "receive purple").ends_with(2), "is not a code")
    link: str = f"wormhole-transfer:{code}?rendezvous=ws%3A%2F%2F{internet.SERVER_ADDRESS}%3A4005%2Fv1"
    remedy: str = f"--mailbox-server ws://{internet.SERVER_ADDRESS}:4005/v1"
    _expect_said(Command(world.bob, f"receive '{link}'").ends_with(2), remedy)
    pairing: Command = Command(world.ann, "pair --code")
    _expect_said(Command(world.bob, f"receive {pairing.wait_for('code')['code']}").ends_with(2), "ran `ferry pair`")
    pairing.ends_with(2)
    expect_contents(world.bob.inbox, {})


def bad_servers(world: World) -> None:
    world.relay.kill()
    sending, receiving = _send(world, "--text lost --timeout 12", options="--accept all")
    _expect_said(sending.ends_with(3), f"cannot reach the transit relay {internet.RELAY}: connection refused")
    receiving.kill()
    world.mailbox.kill()
    _expect_said(Command(world.ann, "send --code --text lost").ends_with(3), "connection refused")
    welcomes = [("--signal-error=closed", 1, 'refuses: "closed"'), ("--motd=$'hello\\e'", 3, 'says: "hello\\x1b"')]
    for option, ending, words in welcomes:
        server: Server = _current_mailbox_server(option).start()
        _expect_said(Command(world.bob, "receive 1-a-b").ends_with(ending), words)
        server.kill()
    web: Server = Server(f"python3 -m http.server --directory {WORK}/logs {internet.MAILBOX_PORT}", internet.MAILBOX_PORT).start()
    _expect_said(Command(world.bob, "receive 1-a-b").ends_with(3), "not as a WebSocket server")
    web.kill()
    lab.run(f"{BOB}-nat", f"nft add rule ip home in tcp dport {internet.MAILBOX_PORT} drop")
    _expect_said(Command(world.bob, "receive 1-a-b").ends_with(3), f"may block port {internet.MAILBOX_PORT}")
    expect_contents(world.bob.inbox, {})


def secure_mailbox(world: World) -> None:
    world.mailbox.kill()
    subject: str = f"-subj /CN=lab -addext subjectAltName=IP:{internet.SERVER_ADDRESS}"
    lab.run(None, f"openssl req -x509 -newkey rsa:2048 -nodes {subject} -keyout {WORK}/key.pem -out {WORK}/cert.pem")
    internet.mailbox_server(WORK, endpoint=f"ssl:privateKey={WORK}/key.pem:certKey={WORK}/cert.pem").start()
    os.environ["FERRY_MAILBOX_SERVER"] = internet.MAILBOX.replace("ws:", "wss:")
    _expect_said(Command(world.ann, "send --code --text hello").ends_with(3), "its certificate is not valid")
    os.environ["SSL_CERT_FILE"] = f"{WORK}/cert.pem"
    for command in _send(world, "--text hello"):
        command.ends_with(0)


def direct(world: World) -> None:
    """The relay is down, so only a direct connection can carry the file."""
    world.relay.kill()
    film: Path = inputs.make_file(WORK / "film", MIB)
    for command in _send(world, str(film)):
        _expect_said(command.ends_with(0), " directly.")
    expect_contents(world.bob.inbox, {"film": fingerprint(film)})


def direct_on_one_network(world: World) -> None:
    internet.bring_bob_to_ann()
    direct(world)


def direct_through_nats(world: World) -> None:
    """Only the current mailbox server tells a client its outside address."""
    world.mailbox.kill()
    _current_mailbox_server().start()
    direct(world)


# The rule --anywhere.


def _pair(world: World, answers: str = "y\\ny") -> None:
    first: Command = Command(world.ann, f"pair --code <<<$'{answers}'")
    second: Command = Command(world.bob, f"pair --code {first.wait_for('code')['code']} <<<$'{answers}'")
    digits: set[str] = {command.ends_with(0).wait_for("pairing-code")["code"] for command in (first, second)}
    expect_equal(len(digits), 1, "the number of different pairing codes")
    expect_equal([len(command.events("paired")) for command in (first, second)], [1, 1], "the `paired` events")


def _expect_once(world: World, wanted: dict[str, str]) -> None:
    wait_until_sent(world.ann, 120)
    expect_contents(world.bob.inbox, wanted)
    expect_contents(world.ann.sent, wanted)
    arrivals: list[str] = [event["name"] for event in succeed(world.bob, "history").events("history", outcome="received")]
    expect_equal(sorted(arrivals), sorted(wanted), "what the history says has arrived")


def _drop_film(world: World) -> dict[str, str]:
    inputs.make_file(WORK / "drop" / "film", FILM_BYTES)
    wanted: dict[str, str] = contents(WORK / "drop")
    drop(WORK / "drop", world.ann)
    return wanted


def outbox(world: World, victim: str) -> None:
    _pair(world)
    services: dict[str, Command] = {"sender": serve(world.ann, f"run {CRAWL}"), "receiver": serve(world.bob, "run")}
    before: int = _received_bytes()
    wanted: dict[str, str] = _drop_film(world)
    services["receiver"].wait_for_bytes(FILM_BYTES // 2)
    _expect_said(services["sender"], f"Connected to {BOB} {RELAYED}")
    expect_contents(world.bob.inbox, {})
    if victim in services:
        services[victim].kill()
        serve(world.ann if victim == "sender" else world.bob, "run")
    else:
        server: Server = world.mailbox if victim == "mailbox" else world.relay
        server.kill()
        server.start()
    _expect_once(world, wanted)
    expect(_received_bytes() - before < FILM_BYTES * 1.4, "the transfer started again")
    # The next item needs a new connection, and so needs both servers again.
    lab.wait_for("the idle connection to close", lambda: world.relay.connections() == 0)
    wanted["note"] = fingerprint(inputs.make_file(WORK / "drop" / "note", 100))
    drop(WORK / "drop", world.ann)
    _expect_once(world, wanted)


def away(world: World) -> None:
    """An item waits for a device that is off, without filling the mailbox. Both directions work, and so does `send`."""
    _pair(world)
    wanted: dict[str, str] = {"note": fingerprint(inputs.make_file(WORK / "drop" / "note", 100))}
    sending: Command = serve(world.ann, "run --verbose")
    drop(WORK / "drop", world.ann)
    lab.wait_for("three dials", lambda: sum("does not answer" in event["message"] for event in sending.events("detail")) >= 3)
    count: str = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())"
    query: str = "SELECT count(*) FROM messages GROUP BY mailbox_id ORDER BY max(server_rx) DESC"
    expect_equal(lab.run(None, f"python3 -c '{count}' {WORK}/mailbox.sqlite '{query}'"), "2", "the notes in the mailbox")
    serve(world.bob, "run")
    _expect_once(world, wanted)
    succeed(world.bob, f"send {world.bob.inbox}/note --to {ANN}")
    expect_contents(world.ann.inbox, wanted)


def homecoming(world: World) -> None:
    _pair(world)
    sending: Command = serve(world.ann, "run --limit 500k")
    receiving: Command = serve(world.bob, "run")
    wanted: dict[str, str] = _drop_film(world)
    receiving.wait_for_bytes(MIB)
    internet.bring_bob_to_ann()
    succeed(world.bob, "visibility trusted")
    lab.wait_for("the move", lambda: any("is nearby again" in text for text in sending.complaints()))
    _expect_once(world, wanted)
    expect(lab.wire_bytes(BOB, ("rx",), "eth1") > MIB, "the rest did not come over the shared network")


def silence(world: World) -> None:
    """Without the rule, no packet goes to the servers and their libraries stay unloaded. Clearing it hangs up."""
    _pair(world, answers="y\\nn")
    lab.wait_for("the pairing's connections to close", lambda: world.mailbox.connections() == 0)
    lab.run(
        SERVERS,
        """nft 'add table ip watch; add chain ip watch in { type filter hook input priority 0; }
        add rule ip watch in tcp flags syn counter'""",
    )
    services: list[Command] = [serve(device, "run") for device in (world.ann, world.bob)]
    inputs.make_file(world.ann.outbox / "note", 100)
    lab.wait_for("the item to wait", lambda: any(item["state"] == "waiting" for item in status(world.ann)["outbox"]))
    Command(world.ann, f"send --text hello --to {BOB} --timeout 2").ends_with(3)
    expect("packets 0 " in lab.run(SERVERS, "nft list table ip watch"), "a server was contacted")
    for service in services:
        mapped: str = Path(f"/proc/{service.process.pid}/maps").read_text()
        expect("libsqlite3" in mapped and "libsodium" not in mapped and "libwslay" not in mapped, "a library was loaded")
    for device, other in ((world.ann, BOB), (world.bob, ANN)):
        succeed(device, f"device {other} --anywhere").wait_for("device", anywhere=True)
    services[1].wait_for("received", name="note")
    succeed(world.ann, f"device {BOB} --no-anywhere")
    succeed(world.bob, f"forget {ANN}")
    lab.wait_for("both to leave the mailbox", lambda: world.mailbox.connections() == 0)

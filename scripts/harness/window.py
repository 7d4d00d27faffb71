"""What a person does in the window, against a real second device."""

import json
import os
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import lab
from .checks import WORK, contents, expect, expect_contents, expect_equal
from .command import Command, serve, status, succeed
from .desktop import Desktop
from .lab import MIB, Device, Process, run

MARKUP: str = "<b>a&b<b>"
QUEUED_FILES: int = 5000


def sample(name: str, size: int = 1000) -> Path:
    path: Path = WORK / "files" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(size))
    return path


def devices(ferry: str, make: Callable[[str, Path], tuple[Device, Device]]) -> tuple[Device, Device]:
    """The window's device, called h1, and the other."""
    here, there = make(ferry, WORK)
    (here.home / "config.json").write_text('{"name": "h1"} // mine\n')
    return here, there


def arrives(device: Device, name: str) -> Path:
    lab.wait_for(f"{name} to arrive", lambda: list(device.inbox.glob(name)))
    return next(device.inbox.glob(name))


def _service(device: Device) -> dict[str, Any]:
    services: list[dict[str, Any]] = [each for each in status(device)["services"] if each.get("inbox")]
    return services[0] if services else {}


def _trusts(device: Device, other: Device) -> bool:
    return bool(succeed(device, "peers --wait 0").events("peer", id=other.id, trusted=True))


def _compare_code(desktop: Desktop, other: Command, answer: Path) -> None:
    desktop.find(other.wait_for("pairing-code")["code"], "label")
    desktop.picture("pair-code")
    desktop.press("Codes Match")
    desktop.find("Waiting for the other device to confirm.")
    desktop.picture("pair-confirming")
    answer.write_text("y\n")
    other.ends_with(0)


def pairing(ferry: str, desktop: Desktop) -> None:
    here, there = devices(ferry, lab.strangers)
    answer: Path = WORK / "answer"
    os.mkfifo(answer)
    desktop.launch(here)
    desktop.find("This computer’s network works.*")
    desktop.picture("empty")

    # Started with a path and given a stranger, it pairs and then sends.
    serve(there, "run --no-notify")
    desktop.find("h2, Not paired")
    desktop.window("Ferry")
    desktop.keys("ctrl+w")
    desktop.wait_until_gone("h2, Not paired")
    desktop.launch(here, str(sample("Report.pdf"))).wait()
    desktop.window("Send to Whom?")
    desktop.find("h2, Not paired")
    desktop.picture("recipient")
    desktop.press("h2, Not paired")
    desktop.find("Waiting for somebody.*")
    desktop.picture("pair-waiting")
    _compare_code(desktop, Command(there, f"pair <>{answer}"), answer)
    arrives(there, "Report.pdf")
    expect_contents(there.inbox, contents(WORK / "files"))
    desktop.wait_until_gone("Send to Whom\\?")
    expect(_trusts(here, there) and _trusts(there, here), "pairing did not make both trust")

    desktop.window("Ferry")
    desktop.choose("h2, Nearby", "g")
    desktop.find("Forget h2\\?")
    desktop.picture("forget")
    desktop.press("Forget")
    desktop.find("h2, Not paired")
    succeed(there, "forget h1")

    # From the other side. After "Decline", or without "Codes Match", nothing is trusted.
    declined: Command = Command(there, f"pair h1 <>{answer}")
    desktop.press("Decline")
    declined.ends_with(4)
    desktop.wait_until_gone("Request to Pair")
    refused: Command = Command(there, f"pair h1 <>{answer}")
    desktop.find("Request to Pair")
    desktop.picture("pair-request")
    desktop.press("Pair")
    desktop.find(refused.wait_for("pairing-code")["code"], "label")
    desktop.press("Cancel")
    refused.ends_with(4)
    expect(not _trusts(here, there), "a cancelled pairing made trust")
    lab.wait_for("the notification to be taken back", lambda: not desktop.shown_notifications())
    asking: Command = Command(there, f"pair h1 <>{answer}")
    desktop.press_in_notification("Pair")
    _compare_code(desktop, asking, answer)
    desktop.find("h2, Nearby")


def sending(ferry: str, desktop: Desktop) -> None:
    here, there = devices(ferry, lab.trusting_pair)
    desktop.launch(here)
    dropped: list[Path] = [sample("Trip/day 1.jpg").parent, sample(f"{MARKUP}.txt")]
    desktop.drop(dropped, "h2, Away")
    # A tile takes a second drop as well as its first.
    dropped.append(sample("Later.txt"))
    desktop.drop(dropped[-1:], "h2, Away")
    desktop.find("To h2 · Waiting for h2 to appear")
    desktop.picture("queued")
    desktop.window("Ferry")
    desktop.press("h2, Away.*")
    desktop.find(".*", "menu")
    desktop.keys("t")
    desktop.window("Send Text")
    desktop.type("Call me")
    desktop.press("Send")
    lab.wait_for("the text to be queued", lambda: any("Text " in item["name"] for item in status(here)["outbox"]))
    other: Command = serve(there, "run --no-notify")
    for path in dropped:
        arrives(there, path.name)
    lab.wait_for("the queued text", lambda: any(there.inbox.glob("Text *.txt")))
    note: Path = next(there.inbox.glob("Text *.txt"))
    expect_equal(note.read_text(), "Call me", "the queued text")
    note.unlink()
    expect_contents(there.inbox, contents(WORK / "files"))

    desktop.window("Ferry")
    desktop.press("h2, Nearby")
    desktop.find(".*", "menu")
    desktop.picture("device-menu")
    desktop.keys("t")
    desktop.window("Send Text")
    desktop.type("Lunch at one?")
    desktop.picture("text")
    desktop.press("Send")
    other.wait_for("received", text="Lunch at one?")

    run(None, f"convert -size 40x30 plasma: -depth 8 {WORK}/image.png")
    desktop.copy("image/png", WORK / "image.png")
    desktop.window("Ferry")
    desktop.choose("h2, Nearby", "p")
    run(None, f"compare -metric AE {WORK}/image.png '{arrives(there, 'Image *.png')}' null:")

    film: Path = sample("Film.mov", 64 * MIB)
    with lab.limited_to("20mbit"):
        desktop.choose("h2, Nearby", "f")
        desktop.window("Send Files")
        desktop.type(str(film))
        desktop.press("Send")
        desktop.find("To h2 · .*left")
        desktop.picture("sending")
        desktop.press("Pause: Film.mov")
        other.wait_for("paused")
        desktop.find("To h2 · .* Paused")
        desktop.picture("paused")
        desktop.press("Resume: Film.mov")
        other.wait_for("resumed")
        desktop.press("Cancel: Film.mov")
        other.wait_for("cancelled", name="Film.mov")
    desktop.find("To h2 · Cancelled.*")
    expect(film.exists() and not (there.inbox / film.name).exists(), "cancelling moved the film")


def receiving(ferry: str, desktop: Desktop) -> None:
    here, there = devices(ferry, lab.strangers)
    opened: Path = WORK / "opened"
    viewer: Path = desktop.home / ".local/share/applications/viewer.desktop"
    viewer.parent.mkdir(parents=True)
    viewer.write_text(f"[Desktop Entry]\nType=Application\nName=Viewer\nExec=ln -sfT %f {opened}\n")
    run(None, "for kind in text/plain inode/directory; do gio mime $kind viewer.desktop; done")
    window: Process = desktop.launch(here)
    desktop.find("Visible as h1")

    def offer(arguments: str) -> Command:
        return Command(there, f"send {arguments} --to {here.target}")

    for number in range(12):
        sample(f"Trip/day {number}.jpg", 200_000)
    # A stranger who was declined is not asked about again for a minute, so this is another.
    other: Device = Device(ferry, there.host, WORK / "other")
    declined: Command = Command(other, f"send {WORK}/files/Trip --to {here.target}")
    desktop.find(".*Trip/day 11.jpg.*")
    desktop.picture("offer")
    desktop.press("Decline")
    declined.ends_with(4)
    lab.wait_for("the notification to be taken back", lambda: not desktop.shown_notifications())

    text: str = f"{MARKUP} C:\\new\nline"
    (WORK / "text").write_text(text)
    sent: Command = offer(f'--text "$(cat {WORK}/text)"')
    desktop.press("Accept")
    sent.ends_with(0)
    desktop.press("Copy: .*")
    lab.wait_for("the text on the clipboard", lambda: desktop.clipboard() == text.encode())
    run(None, "dunstctl close-all")

    # With the window closed.
    desktop.window("Ferry")
    desktop.keys("ctrl+w")
    desktop.wait_until_gone("Visible as h1")
    note: Path = sample(f"{MARKUP}.txt")
    note.write_text("words")
    sent = offer(f"'{note}'")
    desktop.wait_for_notification("Offer from .*")
    desktop.picture("notification")
    desktop.press_in_notification("Accept")
    sent.ends_with(0)
    desktop.wait_for_notification("Received from .*")
    desktop.press_in_notification("Open")
    lab.wait_for("the file to be opened", lambda: opened.resolve() == here.inbox / note.name)
    escaped: str = "&lt;b&gt;a&amp;b&lt;b&gt;"
    bodies: list[str] = [body for _, body in desktop.notifications()]
    expect_equal(bodies[2:], [f"{escaped} C:\\new\\nline", f"{escaped}.txt (5 B)", f"{escaped}.txt"], "notifications")

    desktop.launch(here).wait()
    desktop.press(f"Show in Folder: {re.escape(note.name)}")
    lab.wait_for("the folder to be opened", lambda: opened.resolve() == here.inbox)
    desktop.picture("history")
    (here.inbox / note.name).unlink()
    desktop.press("Open: .*")
    desktop.find(f"“{re.escape(note.name)}” has been moved or deleted.")
    desktop.picture("error")
    desktop.window("Could Not Open")
    desktop.keys("Escape")

    blocked: Command = offer(f"{WORK}/files/Trip")
    desktop.press("Block")
    expect(blocked.exit_status() != 0, "a blocked offer arrived")
    desktop.find("h2, Blocked")
    desktop.picture("blocked")
    desktop.window("Ferry")
    desktop.choose("h2, Blocked", "u")
    desktop.wait_until_gone("h2, Blocked")

    # The service outlives the program, and then notifies by itself.
    desktop.keys("ctrl+q")
    expect_equal(window.wait(), 0, "the exit status")
    Command(Device(ferry, there.host, WORK / "third"), f"send {WORK}/files/Trip --to {here.target}")
    lab.wait_for("the service's own notification", lambda: "ferry accept" in desktop.notifications()[-1][1])


def service(ferry: str, desktop: Desktop) -> None:
    here, _ = devices(ferry, lab.strangers)
    settings: Path = here.home / "config.json"
    run(here.host, "ip link set eth0 down")
    settings.write_text('{"name": "h1", "inbox": "/proc/nowhere"} // mine\n')
    window: Process = desktop.launch(here)
    desktop.find(".*/proc/nowhere.*")
    desktop.picture("failed")
    settings.write_text('{"name": "h1"} // mine\n')
    desktop.press("Try Again")
    desktop.find("No network is connected.*")
    desktop.picture("no-network")
    run(here.host, "ip link set eth0 up")

    first: int = _service(here)["pid"]
    os.kill(first, signal.SIGKILL)
    lab.wait_for("another service", lambda: _service(here).get("pid", first) != first)
    desktop.find("Visible as h1")

    for key, shown, level in (
        ("d", "Visible to paired devices", "trusted"),
        ("n", "Hidden", "off"),
        ("t", r"Visible as h1 until \d\d:\d\d", "everyone"),
    ):
        desktop.window("Ferry")
        desktop.keys("F10")
        desktop.find(".*", "menu")
        desktop.picture("main-menu")
        desktop.keys(key)
        desktop.find(shown)
        expect_equal(_service(here)["visibility"]["level"], level, "visibility")

    desktop.keys("ctrl+comma")
    desktop.window("Preferences")
    desktop.keys("ctrl+a")
    desktop.type(MARKUP)
    desktop.keys("Return")
    desktop.find(f"Visible as {re.escape(MARKUP)} until .*")
    inbox: Path = WORK / "R&D"
    inbox.mkdir()
    desktop.press("Inbox")
    desktop.window("Save Received Files In")
    desktop.type(f"{inbox}/")
    desktop.press("Select")
    desktop.find(str(inbox))
    expect_equal(_service(here)["inbox"], str(inbox), "the inbox")
    kept: object = json.loads(settings.read_text().removesuffix("// mine\n"))
    expect_equal(kept, {"inbox": str(inbox), "name": MARKUP}, "the configuration")
    desktop.find("Start at Login", "check box").queryAction().doAction(0)
    lab.wait_for("the login entry", lambda: list(desktop.home.glob(".config/autostart/*.desktop")))
    desktop.picture("preferences")
    desktop.window("Preferences")
    desktop.keys("Escape")

    desktop.window("Ferry")
    desktop.keys("F10")
    desktop.find(".*", "menu")
    desktop.keys("s")
    window.wait()
    lab.wait_for("the service to stop", lambda: not _service(here))
    lab.start(here.host, f"gio launch {desktop.home}/.config/autostart/*.desktop")
    lab.wait_for("the login entry to start the service", lambda: _service(here))
    desktop.wait_until_gone("Visible as .*")


def phone(ferry: str, desktop: Desktop) -> None:
    here, there = devices(ferry, lab.strangers)
    desktop.launch(here)
    desktop.press("Connect a Phone")
    link: str = desktop.find("http://.*").name
    desktop.picture("phone")
    scan: str = "import -window root png:- | zbarimg --quiet --raw --nodbus - || true"
    lab.wait_for("the QR code to be read", lambda: run(None, scan) == link)

    # Curl makes the requests that the page would.
    base: str = link.rstrip("/")
    curl: str = "curl --fail --silent --user-agent iPhone"
    visit: str = json.loads(run(there.host, f"""{curl} --json '{{"key": "{"k" * 16}"}}' {base}/visits"""))["visit"]
    upload: str = f"""{curl} -H 'Ferry-Visit: {visit}' --json '{{"files": [{{"path": "a.jpg", "size": 5}}]}}' {base}/uploads"""
    asking: Process = lab.start(there.host, upload)
    desktop.wait_until_gone("http://.*")
    desktop.find("iPhone, On the phone page")
    desktop.find("Accept Visit")
    desktop.picture("visitor")
    desktop.press("Accept Visit")
    expect_equal(asking.wait(), 0, "the first offer")
    run(there.host, f"timeout 20 {upload.replace('a.jpg', 'b.jpg')}")
    desktop.drop([sample("Ticket.pdf")], "iPhone, On the phone page")
    lab.wait_for("the page to list it", lambda: json.loads(run(there.host, f"{curl} {base}/visits/{visit}"))["handouts"])
    handout: str = json.loads(run(there.host, f"{curl} {base}/visits/{visit}"))["handouts"][0]["link"]
    run(there.host, f"{curl} {base.rpartition('/')[0]}/{handout.strip('/')}/items/0 | cmp - {WORK}/files/Ticket.pdf")

    desktop.press("Connect a Phone")
    desktop.press("Turn Off")
    lab.wait_for("the page to go", lambda: "web" not in _service(here))


def long_queue(ferry: str, desktop: Desktop) -> None:
    here, there = devices(ferry, lab.trusting_pair)
    desktop.launch(here)
    desktop.drop([sample(f"{number}.jpg", 20_000) for number in range(QUEUED_FILES)], "h2, Away")
    desktop.press(f"Pause: 0 of {QUEUED_FILES} files")
    desktop.find("To h2 · .*Paused")
    serve(there, "run --no-notify")
    desktop.find("h2, Nearby")
    with lab.limited_to("2mbit"):
        desktop.press("Resume: .*")
        desktop.find(rf"[1-9]\d+ of {QUEUED_FILES} files")
        desktop.find(r"\d+\.jpg and \d+ more")
        desktop.picture("long-queue")
        film: Command = Command(there, f"send {sample('Film.mov', 64 * MIB)} --to h1 --limit 100k")
        desktop.find("From h2 · .*left")
        desktop.press(r"Cancel: \d+ of .*")
        desktop.find("Cancel the Rest\\?")
        desktop.picture("cancel-queue")
        desktop.press("Cancel Transfer")
        desktop.wait_until_gone(r"\d+ of \d+ files")
    expect(len(os.listdir(there.inbox)) < QUEUED_FILES, "cancelling stopped nothing")
    expect_equal(status(here)["outbox"], [], "what is still queued")
    desktop.find(r"\d+\.jpg and \d{4} more")
    desktop.press("Pause: Film.mov")
    film.wait_for("paused")
    run(None, f"xdotool windowsize --sync {desktop.window('Ferry')} 360 640")
    expect("Geometry: 360x640" in run(None, "xdotool getactivewindow getwindowgeometry"), "the window is too wide")
    desktop.picture("narrow")

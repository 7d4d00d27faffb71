"""What a person does in the window that goes differently under Wayland and the portal."""

from pathlib import Path

from . import hyprland, lab
from .checks import WORK, contents, expect_contents
from .command import serve, succeed
from .lab import run
from .wayland import WaylandDesktop
from .window import arrives, devices, sample


def dropping(ferry: str, desktop: WaylandDesktop) -> None:
    here, there = devices(ferry, lab.trusting_pair)
    serve(there, "run --no-notify")
    desktop.launch(here)
    dropped: list[Path] = [sample("Trip/day 1.jpg").parent, sample("Plan.txt")]
    desktop.drop(dropped, "h2, Nearby", "files")
    for path in dropped:
        arrives(there, path.name)
    desktop.picture("wayland")
    # Only the portal knows where this one is, so its arrival also shows that the portal works.
    desktop.drop([sample("Boxed.pdf")], "h2, Nearby", "sandboxed")
    arrives(there, "Boxed.pdf")

    desktop.offer([sample("Copied/a.txt").parent], "files")
    desktop.keys("c")
    lab.wait_for("the folder to be copied", lambda: "text/uri-list" in run(None, "wl-paste --list-types || true"))
    desktop.focus("Ferry")
    desktop.choose("h2, Nearby", "p")
    arrives(there, "Copied")
    expect_contents(there.inbox, contents(WORK / "files"))


def as_on_hyprland(ferry: str, desktop: WaylandDesktop) -> None:
    here, there = devices(ferry, lab.trusting_pair)
    serve(there, "run --no-notify")
    desktop.launch(here, variables=f"WAYLAND_DISPLAY={hyprland.start()}")
    desktop.drop([sample("Trip/day 1.jpg").parent], "h2, Nearby", "files")
    arrives(there, "Trip")
    expect_contents(there.inbox, contents(WORK / "files"))


def notifications(ferry: str, desktop: WaylandDesktop) -> None:
    here, there = devices(ferry, lab.trusting_pair)
    desktop.launch(here)
    desktop.find("Visible .*")
    desktop.window("Ferry")

    # The user works in another program, and has copied something there.
    desktop.offer([sample("Other.txt")], "list")
    desktop.keys("c")
    lab.wait_for("the other program to copy", lambda: "text/uri-list" in run(None, "wl-paste --list-types || true"))
    text: str = "--Grüße\nat <one>"
    (WORK / "text").write_text(text)
    succeed(there, f'send --text="$(cat {WORK}/text)" --to h1')
    desktop.press_in_notification("Copy")
    lab.wait_for("the text on the clipboard", lambda: desktop.clipboard() == text.encode(), 20)
    desktop.window("Drag")

    lab.wait_for("the notification to go", lambda: not desktop.shown_notifications())
    succeed(there, f"send {sample('Note.txt')} --to h1")
    desktop.click_notification()
    lab.wait_for("the window to ask for the focus with the notification's token", desktop.has_window_used_token, 20)

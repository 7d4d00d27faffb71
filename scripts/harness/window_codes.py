"""Sending and receiving by a code in the window, with the second device behind another NAT."""

from . import inputs, internet
from .checks import WORK, contents, expect_contents
from .command import Command, succeed
from .desktop import Desktop
from .lab import Device

CODE: str = r"\d+-[a-z]+-[a-z]+"


def _choose(desktop: Desktop, key: str) -> None:
    desktop.window("Ferry")
    desktop.keys("F10")
    desktop.find(".*", "menu")
    desktop.keys(key)


def _enter(desktop: Desktop, code: str) -> None:
    _choose(desktop, "r")
    desktop.window("Receive by Code")
    desktop.type(code)
    desktop.picture("code-entry")
    desktop.keys("Return")


def codes(ferry: str, desktop: Desktop) -> None:
    with internet.two_homes():
        internet.mailbox_server(WORK).start()
        internet.transit_relay().start()
        here, there = (Device(ferry, host, WORK / host) for host in (internet.ANN, internet.BOB))
        desktop.launch(here)
        desktop.find("Visible .*")

        _choose(desktop, "f")
        desktop.window("Send by Code")
        desktop.type(str(inputs.make_file(WORK / "files" / "Report.pdf", 1000)))
        desktop.press("Send")
        code: str = desktop.find(CODE, "label").name
        desktop.picture("code")
        succeed(there, f"receive --accept all {code}")
        expect_contents(there.inbox, contents(WORK / "files"))
        desktop.wait_until_gone(CODE)

        # Cancel withdraws a code.
        (WORK / "note").write_text("Call me")
        desktop.copy("UTF8_STRING", WORK / "note")
        _choose(desktop, "c")
        code = desktop.find(CODE, "label").name
        desktop.press("Cancel")
        desktop.wait_until_gone(CODE)
        _enter(desktop, code)
        desktop.find("Nobody is waiting with that code.*")
        desktop.window("Could Not Receive")
        desktop.keys("Escape")
        _choose(desktop, "c")
        succeed(there, f"receive --accept all {desktop.find(CODE, 'label').name}").wait_for("received", text="Call me")

        sending: Command = Command(there, f"send --code {WORK}/files/Report.pdf")
        _enter(desktop, sending.wait_for("code")["code"].upper())
        desktop.press("Accept.*")
        sending.ends_with(0)
        expect_contents(here.inbox, contents(WORK / "files"))

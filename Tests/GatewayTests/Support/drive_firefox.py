"""Headless Firefox, which the tests drive through Marionette. See `Engine.swift` for the commands.

    drive_firefox.py DOWNLOADS USER_AGENT
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PREFERENCES: dict[str, object] = {
    "browser.download.dir": sys.argv[1],
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "general.useragent.override": sys.argv[2],
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "security.dialog_enable_delay": 0,
}
# Marionette cannot choose a folder, so this takes the place of the desktop's file chooser.
CHOOSER: str = """
    const { FileUtils } = ChromeUtils.importESModule("resource://gre/modules/FileUtils.sys.mjs");
    const chooser = {
      QueryInterface: ChromeUtils.generateQI(["nsIFilePicker"]),
      file: new FileUtils.File(arguments[0]),
      init() {},
      appendFilters() {},
      open(callback) { Services.tm.dispatchToMainThread(() => callback.done(Ci.nsIFilePicker.returnOK)); },
    };
    Components.manager.QueryInterface(Ci.nsIComponentRegistrar).registerFactory(
      Services.uuid.generateUUID(), "", "@mozilla.org/filepicker;1",
      { createInstance: type => chooser.QueryInterface(type) });
"""


class Firefox:
    def __init__(self) -> None:
        profile: Path = Path(tempfile.mkdtemp())
        lines: list[str] = [f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items()]
        (profile / "user.js").write_text("\n".join(lines))
        flags: list[str] = ["--headless", "--marionette", "--remote-allow-system-access", "--profile", str(profile)]
        process: subprocess.Popen[bytes] = subprocess.Popen(
            ["firefox-esr", *flags], stdin=subprocess.DEVNULL, stdout=sys.stderr
        )
        while (connection := socket.socket()).connect_ex(("127.0.0.1", 2828)) != 0:
            connection.close()
            if process.poll() is not None:
                sys.exit("Firefox has ended.")
            time.sleep(0.1)
        self.stream: Any = connection.makefile("rwb")
        self.read()
        # Firefox asks whether to upload all files of a folder.
        self.call("WebDriver:NewSession", unhandledPromptBehavior="accept")

    def obey(self, command: str, argument: str) -> str:
        if command == "evaluate":
            return str(self.run(f"return String({argument})"))
        if command == "open":
            self.call("WebDriver:Navigate", url=argument)
        elif command == "click":
            self.call("WebDriver:ElementClick", id=next(iter(self.run(f"return {argument}").values())))
        else:
            self.call("Marionette:SetContext", value="chrome")
            self.run(CHOOSER, argument)
            self.call("Marionette:SetContext", value="content")
        return ""

    def run(self, script: str, *arguments: str) -> Any:
        return self.call("WebDriver:ExecuteScript", script=script, args=arguments)["value"]

    def call(self, method: str, **parameters: object) -> Any:
        message: bytes = json.dumps([0, 1, method, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.read()
        if error:
            sys.exit(f"{method}: {error}")
        return result

    def read(self) -> Any:
        """A message is its length, a colon and JSON."""
        digits: bytes = b""
        while (byte := self.stream.read(1)).isdigit():
            digits += byte
        return json.loads(self.stream.read(int(digits)))


firefox: Firefox = Firefox()
for line in sys.stdin:
    print(json.dumps({"event": "answer", "text": firefox.obey(*json.loads(line))}), flush=True)

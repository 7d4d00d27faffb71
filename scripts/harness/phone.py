"""Headless Chromium with a phone's screen, which has the page open. It is driven over the DevTools pipe."""

import base64
import json
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .checks import expect
from .lab import wait_for

FLAGS: str = """--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run --no-proxy-server \
  --disable-background-networking --disable-component-update --disable-sync --disable-breakpad \
  --disable-extensions --hide-scrollbars --remote-debugging-pipe"""
SCREEN: dict[str, object] = {"width": 360, "height": 760, "deviceScaleFactor": 2, "mobile": True}
USER_AGENT: str = "Mozilla/5.0 (Linux; Android 14; K) Chrome/130.0 Mobile"


class Phone:
    """Its downloads go to `Downloads` in `home`."""

    def __init__(self, host: str, home: Path, url: str) -> None:
        only_the_page: str = f"--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE {urlsplit(url).hostname}'"
        browser: str = f"chromium {FLAGS} {only_the_page} --user-data-dir={home}/.profile"
        self._process: subprocess.Popen[bytes] = subprocess.Popen(
            ["ip", "netns", "exec", host, "sh", "-c", f"HOME={home} exec {browser} 3<&0 4>&1 >/dev/null 2>&1"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread: bytes = b""
        self._calls: int = 0
        self._session: dict[str, str] = {}
        self._call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(home / "Downloads"))
        tab: dict[str, Any] = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **tab)
        self._call("Emulation.setDeviceMetricsOverride", **SCREEN)
        self._call("Emulation.setTouchEmulationEnabled", enabled=True)
        self._call("Emulation.setUserAgentOverride", userAgent=USER_AGENT)
        self._call("Page.navigate", url=url)
        self.wait_for_text("browser:")

    def text(self) -> str:
        return str(self._evaluate("document.body?.innerText").get("value", ""))

    def wait_for_text(self, text: str) -> None:
        wait_for(f'"{text}" on the page', lambda: text in self.text())

    def choose(self, files: list[Path]) -> None:
        picker: str = self._evaluate("document.getElementById('files')")["objectId"]
        self._call("DOM.setFileInputFiles", files=[str(file) for file in files], objectId=picker)

    def tap(self, label: str) -> None:
        controls: str = "[...document.querySelectorAll('a, button')]"
        control: str = f"{controls}.find(each => each.checkVisibility() && each.textContent === {json.dumps(label)})"
        wait_for(f'"{label}" on the page', lambda: "objectId" in self._evaluate(control))
        self._evaluate(f"{control}.click()")

    def picture(self) -> bytes:
        """The screen as a PNG."""
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])

    def _evaluate(self, expression: str) -> dict[str, Any]:
        result: dict[str, Any] = self._call("Runtime.evaluate", expression=expression, userGesture=True)["result"]
        return result

    def _call(self, method: str, **parameters: object) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        self._calls += 1
        request: dict[str, object] = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                data: bytes = self._process.stdout.read(1 << 16)
                expect(data, f"Chromium ended before it answered {method}")
                self._unread += data
            message, self._unread = self._unread.split(b"\0", 1)
            reply: dict[str, Any] = json.loads(message)
            if reply.get("id") == self._calls:
                expect("result" in reply, f"Chromium answered {method} with {reply}")
                result: dict[str, Any] = reply["result"]
                return result

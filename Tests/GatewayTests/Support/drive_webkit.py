"""A WebKitGTK window that the tests drive. It needs a display. See `Engine.swift` for the commands.

WebKitWebDriver cannot choose a folder: it puts the path into the input as if it were a file. So this program
embeds the engine as a browser does, and answers its file chooser.

    drive_webkit.py DOWNLOADS USER_AGENT
"""

import json
import sys
from pathlib import Path
from typing import Any

import gi  # type: ignore

gi.require_version("Gtk", "3.0")
gi.require_version("WebKit2", "4.1")
from gi.repository import GLib, Gtk, WebKit2  # type: ignore


class Window:
    def __init__(self, downloads: Path, agent: str) -> None:
        self.downloads: Path = downloads
        self.download_count: int = 0
        self.choice: str = ""
        self.view: Any = WebKit2.WebView()
        self.view.get_settings().set_user_agent(agent)
        self.view.connect("run-file-chooser", self.choose)
        self.view.get_context().connect(
            "download-started", lambda _, download: download.connect("decide-destination", self.save)
        )
        self.frame: Any = Gtk.Window(default_width=900, default_height=700)
        self.frame.add(self.view)
        self.frame.show_all()

    def choose(self, _: Any, request: Any) -> bool:
        request.select_files([self.choice])
        return True

    def save(self, download: Any, name: str) -> bool:
        self.download_count += 1
        download.set_destination((self.downloads / f"{self.download_count} {name}").as_uri())
        return True

    def obey(self, *_: Any) -> bool:
        command, argument = json.loads(sys.stdin.readline())
        if command == "open":
            self.view.load_uri(argument)
            answer("")
        elif command == "pick":
            self.choice = argument
            answer("")
        else:
            # A script that the embedder runs counts as a user's gesture.
            script: str = f"String({argument})" if command == "evaluate" else f"String(({argument}).click())"
            self.view.evaluate_javascript(script, -1, None, None, None, self.report)
        return True

    def report(self, _: Any, result: Any) -> None:
        try:
            answer(self.view.evaluate_javascript_finish(result).to_string())
        except GLib.Error as error:
            answer(str(error))


def answer(text: str) -> None:
    print(json.dumps({"event": "answer", "text": text}), flush=True)


GLib.io_add_watch(0, GLib.PRIORITY_DEFAULT, GLib.IO_IN, Window(Path(sys.argv[1]), sys.argv[2]).obey)
Gtk.main()

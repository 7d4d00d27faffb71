"""Runs a page of the guide from top to bottom, with each command on a terminal of the device that its prompt names."""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from . import lab
from .checks import WORK, expect
from .phone import Phone
from .printout import Samples
from .terminal import Terminal

HOSTS: int = 5
# Devices get 192.168.1.20 and up, in the order in which the page first names them.
NETWORK: str = "192.168.1"
FIRST_ADDRESS: int = 20
SECONDS_FOR_A_STEP: int = 30
LINES_SHOWN: int = 25

PART: re.Pattern[str] = re.compile(
    r"^ *```(?P<language>\w*)\n(?P<block>.*?)^ *```$|<!--(?P<comment>.*?)-->", re.DOTALL | re.MULTILINE
)
PROMPT: re.Pattern[str] = re.compile(r"([a-z]+)\$ (.*)")
ANSWERED_QUESTION: re.Pattern[str] = re.compile(r"(.*(?:\[y/n\]|block\?)) (\w+)")
# These change nothing, so they are repeated until they show the effect of an earlier command.
OBSERVER: re.Pattern[str] = re.compile(r"(ls|cat|cmp|diff|test|ferry (status|history|peers|accept --list))\b")
SAMPLE: str = """#!/bin/sh
size=$1; shift
for file; do mkdir -p "$(dirname "$file")" && head -c "$size" /dev/urandom >"$file" || exit; done
"""


class Step:
    """One command, and the lines that it must print in this order. It may print others too."""

    def __init__(self, place: str, command: str, shown: list[str], samples: Samples, start: Callable[[], Terminal]) -> None:
        self.keeps_running: bool = command.endswith("# keeps running")
        self.waits: bool = command.endswith("# waits")
        self._label: str = f"{place}: {command}"
        self._may_repeat: bool = bool(OBSERVER.match(command))
        status: re.Match[str] | None = re.search(r"# exits with (\d+)$", command)
        self._status: int = int(status[1]) if status else 0
        self._shown: list[str] = shown
        self._samples: Samples = samples
        self._start: Callable[[], Terminal] = start
        self._complaint: str = ""
        self._begin()

    def _begin(self) -> None:
        self._terminal: Terminal = self._start()
        self._missing: list[str] = list(self._shown)
        self._lines_read: int = 0
        self._has_answered: bool = False

    def lines(self) -> list[str]:
        return [line.replace(str(WORK), "") for line in self._terminal.lines()]

    def has_begun(self) -> bool:
        return not self._shown or len(self._missing) < len(self._shown)

    def advance(self) -> bool:
        """Reads what is new and answers questions. Returns whether the command has done all that the page says."""
        status: int | None = self._terminal.status()
        lines: list[str] = self.lines()
        while self._missing and (found := self._find(self._missing[0], lines)) is not None:
            self._lines_read = found + 1
            self._has_answered = False
            del self._missing[0]
        self._answer(lines)
        if status is None:
            return self.keeps_running and not self._missing
        if self.keeps_running or status != self._status:
            self._complaint = self._describe(f"it exited with {status}")
        elif self._missing:
            self._complaint = self._describe(f"it did not print: {self._missing[0]}")
        else:
            return True
        expect(self._may_repeat, self._complaint)
        self._begin()
        return False

    def complaint(self) -> str:
        problem: str = f"it did not print: {self._missing[0]}" if self._missing else "it did not end"
        return self._complaint or self._describe(problem)

    def _find(self, shown: str, lines: list[str]) -> int | None:
        unread: range = range(self._lines_read, len(lines))
        return next((index for index in unread if self._samples.match(shown, lines[index])), None)

    def _answer(self, lines: list[str]) -> None:
        if not self._missing or self._has_answered:
            return
        question: re.Match[str] | None = ANSWERED_QUESTION.fullmatch(self._missing[0])
        if question and self._find(question[1], lines) is not None:
            self._terminal.type(f"{question[2]}\r")
            self._has_answered = True

    def _describe(self, problem: str) -> str:
        return "\n".join([self._label, f"{problem}\nThe end of its output:", *self.lines()[-LINES_SHOWN:]])


class Rehearsal:
    """The devices of one page, and the commands that run on them."""

    def __init__(self, ferry: str) -> None:
        programs: Path = WORK / "bin"
        programs.mkdir()
        (programs / "ferry").symlink_to(ferry)
        (programs / "sample").write_text(SAMPLE)
        (programs / "sample").chmod(0o755)
        # Nothing of the user's own settings reaches the devices.
        self._environment: dict[str, str] = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "DBUS_SYSTEM_BUS_ADDRESS": os.environ["DBUS_SYSTEM_BUS_ADDRESS"],
        }
        self._hosts: dict[str, str] = {}
        self._samples: Samples = Samples()
        self._services: dict[str, list[Step]] = {}
        self._waiting: list[Step] = []
        self._phone: Phone | None = None
        # What the last comment said about the next block.
        self._remark: tuple[str, str] | None = None

    def comment(self, place: str, text: str) -> None:
        for line in filter(None, map(str.strip, text.splitlines())):
            verb, _, rest = line.partition(": ")
            if PROMPT.fullmatch(line):
                self._run(place, line, [])
            elif verb == "paired":
                self._pair(place, *rest.split())
            elif verb.startswith("phone "):
                self._use_phone(place, verb, self._samples.fill_in(rest))
            else:
                expect(verb in ("not run", "saved as", "shown by") and rest, f"{place}: not understood: {line}")
                self._remark = (verb, rest)

    def block(self, place: str, language: str, text: str) -> None:
        self.finish()
        lines: list[str] = [line for line in text.splitlines() if line.strip()]
        match self._remark:
            case ("not run", _):
                pass
            case ("saved as", where):
                name, path = where.split()
                file: Path = self._home(name) / path.removeprefix("~/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
            case ("shown by", name):
                self._wait_until_shown(place, name, lines)
            case _:
                is_session: bool = language == "console" and bool(lines and PROMPT.fullmatch(lines[0]))
                expect(is_session, f'{place}: give this block prompts, or mark it "not run: REASON"')
                starts: list[int] = [index for index, line in enumerate(lines) if PROMPT.fullmatch(line)]
                for start, end in zip(starts, [*starts[1:], len(lines)]):
                    self._run(place, lines[start], lines[start + 1 : end])
        self._remark = None

    def finish(self) -> None:
        """Lets the commands that were waiting for another device end."""
        for step in self._waiting:
            self._wait(step.advance, step.complaint)
        self._waiting = []

    def _host(self, name: str) -> str:
        if name not in self._hosts:
            expect(len(self._hosts) < HOSTS, f"a page may have {HOSTS} devices, and {name} is one more")
            address: str = f"{NETWORK}.{FIRST_ADDRESS + len(self._hosts)}/24"
            self._hosts[name] = f"h{len(self._hosts) + 1}"
            lab.run(self._hosts[name], f"ip -4 address flush dev eth0; ip address add {address} dev eth0")
            lab.run(self._hosts[name], "ip route replace 224.0.0.0/4 dev eth0")
        return self._hosts[name]

    def _home(self, name: str) -> Path:
        home: Path = WORK / "home" / name
        home.mkdir(parents=True, exist_ok=True)
        return home

    def _run(self, place: str, line: str, shown: list[str]) -> Step:
        name, command = self._samples.fill_in(line).split("$ ", 1)

        def start() -> Terminal:
            return Terminal(self._host(name), name, self._home(name), self._environment, command)

        step: Step = Step(place, command, shown, self._samples, start)
        if step.waits:
            self._waiting.append(step)
            self._wait(step.has_begun, step.complaint)
        elif step.keeps_running:
            self._wait(lambda: step.advance() and step.lines(), step.complaint)
            self._services.setdefault(name, []).append(step)
        else:
            self._wait(step.advance, step.complaint)
        return step

    def _wait(self, condition: Callable[[], object], complaint: Callable[[], str]) -> None:
        deadline: float = time.monotonic() + SECONDS_FOR_A_STEP

        def has_happened() -> object:
            for step in self._waiting + [step for steps in self._services.values() for step in steps]:
                step.advance()
            if time.monotonic() > deadline:
                sys.exit(complaint())
            return condition()

        lab.wait_for("a step of the guide", has_happened)

    def _wait_until_shown(self, place: str, name: str, shown: list[str]) -> None:
        def printed() -> list[str]:
            return [line for step in self._services.get(name, []) for line in step.lines()]

        def missing() -> list[str]:
            lines: list[str] = printed()
            return [line for line in shown if not any(self._samples.match(line, real) for real in lines)]

        def complaint() -> str:
            return "\n".join([f"{place}: {name} did not print:", *missing(), "It printed:", *printed()[-LINES_SHOWN:]])

        self._wait(lambda: not missing(), complaint)

    def _pair(self, place: str, first: str, *others: str) -> None:
        ids: dict[str, str] = {name: self._run(place, f"{name}$ ferry id", []).lines()[0] for name in (first, *others)}
        for other in others:
            self._run(place, f"{first}$ ferry trust {ids[other]} --as {other}", [])
            self._run(place, f"{other}$ ferry trust {ids[first]} --as {first}", [])

    def _use_phone(self, place: str, verb: str, operand: str) -> None:
        if verb == "phone opens":
            self._phone = Phone(self._host("phone"), self._home("phone"), operand)
        elif self._phone and verb == "phone chooses":
            self._phone.choose([self._home("phone") / name for name in operand.split()])
        elif self._phone and verb == "phone taps":
            self._phone.tap(operand)
        else:
            sys.exit(f'{place}: "{verb}" is unknown, or the phone has not opened the page')


def rehearse(page: Path, ferry: str) -> None:
    rehearsal: Rehearsal = Rehearsal(ferry)
    text: str = page.read_text()
    for part in PART.finditer(text):
        line: int = text.count("\n", 0, part.start()) + 1
        place: str = f"{page.relative_to(lab.REPOSITORY)}:{line}"
        if part["comment"] is None:
            rehearsal.block(place, part["language"], part["block"])
        else:
            rehearsal.comment(place, part["comment"])
    rehearsal.finish()

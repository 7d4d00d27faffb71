"""Runs named checks, each in a lab of its own, so that its processes, mounts and files end with it."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import lab
from .witness import fingerprint

# In the lab's own tmpfs.
WORK: Path = Path("/run/check")
CHOSEN_CHECK: str = "FERRY_CHECK"
LOGS_SHOWN: int = 6
LOG_LINES_SHOWN: int = 2

# A check fails by ending the program with a message.
Check = Callable[[], None]


def expect(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(complaint)


def expect_equal(found: object, wanted: object, what: str) -> None:
    expect(found == wanted, f"{what}: {str(found)[:400]}, not {str(wanted)[:400]}")


def contents(folder: Path) -> dict[str, str]:
    """The fingerprint of each item in a folder, without Ferry's staging or a device's empty folder."""
    items: list[Path] = list(folder.iterdir()) if folder.exists() else []
    own: list[Path] = [item for item in items if item.name.startswith("@") and item.is_dir() and not any(item.iterdir())]
    return {item.name: fingerprint(item) for item in items if not item.name.startswith(".ferry") and item not in own}


def expect_contents(folder: Path, wanted: dict[str, str]) -> None:
    found: dict[str, str] = contents(folder)
    faults: dict[str, list[str]] = {
        "lacks": sorted(wanted.keys() - found.keys()),
        "also has": sorted(found.keys() - wanted.keys()),
        "has other bytes in": sorted(name for name in wanted.keys() & found.keys() if wanted[name] != found[name]),
    }
    complaints: list[str] = [f"{fault} {len(names)}: {names[:5]}" for fault, names in faults.items() if names]
    expect(not complaints, f"{folder} {'; '.join(complaints)}")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="runs the checks whose name has all parts of A/B/...")
    parser.add_argument("--ferry", type=lambda text: str(Path(text).absolute()), required=True)
    parser.add_argument("--jobs", type=int, default=4, help="checks at once (default 4)")
    parser.add_argument("--list", action="store_true", help="only prints the names")
    return parser


def main(
    checks: dict[str, Check],
    options: argparse.Namespace,
    seconds: int,
    prepare: Callable[[list[str]], None] = lambda names: None,
    as_root: Container[str] = (),
) -> int:
    """Runs the checks that the options choose, giving each `seconds`, and returns the exit status.

    `prepare` is told their names first. Those in `as_root` run through sudo, unless this is root already.
    """
    if CHOSEN_CHECK in os.environ:
        _run_here(checks[os.environ[CHOSEN_CHECK]])
        return 0
    names: list[str] = _choose(list(checks), options.names)
    if options.list:
        print("\n".join(names))
        return 0
    expect(options.jobs > 0, "--jobs must be at least 1")
    expect(os.access(options.ferry, os.X_OK), f"{options.ferry} is not a program")
    prepare(names)
    with ThreadPoolExecutor(options.jobs) as pool:
        passes: list[bool] = list(pool.map(lambda name: _run_in_lab(name, seconds, name in as_root), names))
    print(f"{passes.count(True)} passed, {passes.count(False)} failed")
    return 0 if all(passes) else 1


def _choose(names: list[str], patterns: list[str]) -> list[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        matches: list[str] = [name for name in names if set(pattern.split("/")) <= set(name.split("/"))]
        expect(matches, f"no check is named {pattern}; --list shows them")
        chosen.update(matches)
    return [name for name in names if name in chosen or not patterns]


def _run_in_lab(name: str, seconds: int, needs_root: bool) -> bool:
    sudo: list[str] = ["sudo"] if needs_root and os.geteuid() else []
    began: float = time.monotonic()
    complaint: str | None
    try:
        done: subprocess.CompletedProcess[bytes] = subprocess.run(
            [*sudo, "env", f"{CHOSEN_CHECK}={name}", *lab.IN_NEW_LAB, sys.executable, *sys.argv],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
            check=False,
        )
        complaint = done.stdout.decode(errors="replace") if done.returncode else None
    except subprocess.TimeoutExpired:
        complaint = f"it did not end within {seconds} s"
    heading: str = f"{'ok    ' if complaint is None else 'FAILED'} {name} ({time.monotonic() - began:.0f} s)"
    print("\n    ".join([heading, *(complaint or "").splitlines()]) + "\n", end="", flush=True)
    return complaint is None


def _run_here(check: Check) -> None:
    WORK.mkdir()
    try:
        check()
    except BaseException:
        for log in sorted(WORK.glob("**/logs/*"), key=lambda path: path.name)[-LOGS_SHOWN:]:
            for line in log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]:
                print(f"{log.name}: {line[:400]}", flush=True)
        raise

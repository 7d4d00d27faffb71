"""The released versions of Ferry, built from git."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .lab import REPOSITORY, run

MATERIALS: Path = REPOSITORY / "Tests" / "Compatibility"
CACHE: Path = REPOSITORY / ".build" / "compat"
SWIFT_BUILD: str = "swift build --disable-index-store -debug-info-format none"


@dataclass(frozen=True)
class Release:
    commit: str

    @property
    def name(self) -> str:
        return self.commit[:7]

    @property
    def tree(self) -> Path:
        return CACHE / self.name

    @property
    def products(self) -> Path:
        return self.tree / ".build" / "debug"

    def build(self) -> None:
        """Does nothing if it is built already."""
        stamp: Path = self.tree / "built"
        if stamp.exists():
            return
        lookup: list[str] = ["git", "-C", str(REPOSITORY), "cat-file", "-e", self.commit]
        if subprocess.run(lookup, stderr=subprocess.DEVNULL, check=False).returncode:
            sys.exit(f"release {self.name} is not in this clone. In a shallow one, run `git fetch --unshallow`.")
        print(f"Building release {self.name}, once, in {self.tree}", flush=True)
        self.tree.mkdir(parents=True, exist_ok=True)
        run(None, f"git -C '{REPOSITORY}' archive {self.commit} | tar -x -C '{self.tree}'")
        run(None, f"{SWIFT_BUILD} --package-path '{self.tree}' >&2")
        stamp.touch()


def listed() -> list[Release]:
    lines: list[str] = (MATERIALS / "releases.txt").read_text().splitlines()
    return [Release(line) for line in lines if line and not line.startswith("#")]

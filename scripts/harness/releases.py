"""The released versions of Ferry. What the checks need of each is built from git, unless the cache has it."""

import shutil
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
    def ferry(self) -> Path:
        """Its command. Any build of that commit may be put here."""
        return CACHE / self.name / "ferry"

    @property
    def api(self) -> Path:
        """The description of its public API."""
        return CACHE / self.name / "api.json"

    @property
    def tree(self) -> Path:
        return CACHE / self.name / "tree"

    @property
    def products(self) -> Path:
        return self.tree / ".build" / "debug"

    def build(self) -> None:
        """Builds the command and the libraries in `tree`. Does nothing if that is done already."""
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

    def provide_ferry(self) -> None:
        if not self.ferry.exists():
            self.build()
            Path(shutil.copy(self.products / "ferry", self.ferry.with_suffix(".part"))).rename(self.ferry)


def listed() -> list[Release]:
    lines: list[str] = (MATERIALS / "releases.txt").read_text().splitlines()
    return [Release(line) for line in lines if line and not line.startswith("#")]

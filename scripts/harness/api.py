"""The check of the public Swift API, from the place of an app that depends on the libraries."""

import re
from pathlib import Path

from .checks import WORK, expect
from .lab import REPOSITORY, SENDER, run
from .releases import CACHE, MATERIALS, SWIFT_BUILD, Release

APP: Path = MATERIALS / "App"


def _search_paths(tree: Path, products: Path) -> str:
    folders: list[Path] = [products / "Modules", *(path.parent for path in tree.glob("Sources/*/module.modulemap"))]
    return " ".join(f"-I '{folder}'" for folder in folders)


def check(releases: list[Release]) -> None:
    """The app's code for each release compiles against that release, and builds and runs against today's tree."""
    for release in releases:
        source: Path = APP / "Sources" / "app" / f"Release{release.name}.swift"
        run(None, f"swiftc -typecheck -swift-version 6 {_search_paths(release.tree, release.products)} '{source}'")
    run(None, f"{SWIFT_BUILD} --package-path '{APP}' --scratch-path '{CACHE}/app' >&2")
    run(SENDER, f"timeout 120 '{CACHE}/app/debug/app' {WORK}")

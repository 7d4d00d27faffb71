"""The check of the public Swift API, from the place of an app that depends on the libraries."""

import json
import re
from pathlib import Path
from typing import Any

from .checks import WORK, expect
from .lab import REPOSITORY, SENDER, run
from .releases import CACHE, MATERIALS, SWIFT_BUILD, Release

APP: Path = MATERIALS / "App"
LIBRARIES: list[str] = ["Nearby", "NearbyResources", "NearbyHTTP"]
# `LocalPath` is declared in the first of these modules that a tree has. Apps get it by importing Nearby.
PATH_MODULES: list[str] = ["NearbyPaths", "NearbyPlatform", "Platform"]
# Its calls compile unchanged, against the initializer that has one more default argument.
MERGED: set[str] = {"Constructor SendOptions.init(compression:limit:) has been removed"}
# Nearby exports the type itself under the same name, which the app's code for each release shows.
MERGED.add("TypeAlias LocalPath has been removed")

Node = dict[str, Any]


def _search_paths(tree: Path, products: Path) -> str:
    folders: list[Path] = [products / "Modules", *(path.parent for path in tree.glob("Sources/*/module.modulemap"))]
    return " ".join(f"-I '{folder}'" for folder in folders) + f" -module-cache-path '{CACHE}/modules'"


def _public_part(node: Node) -> Node:
    children: list[Node] = [
        _public_part(child)
        for child in node.get("children", [])
        if not (child.get("isInternal") or child.get("isExternal") or child["kind"] == "Import")
    ]
    # The libraries have no public protocol.
    conformances: list[Node] = [one for one in node.get("conformances", []) if not re.match(r"s:\d+Nearby", one["usr"])]
    parts: Node = {"children": children, "conformances": conformances}
    return {key: parts.get(key, value) for key, value in node.items()}


def _describe(tree: Path, products: Path, output: Path) -> Path:
    """Writes the public API as swift-api-digester describes it.

    `swift package diagnose-api-breaking-changes` runs the same tool, and so counts `package` declarations as API.
    """
    paths: str = next(name for name in PATH_MODULES if (tree / "Sources" / name).exists())
    modules: str = " ".join(f"-module {name}" for name in [*LIBRARIES, paths])
    run(None, f"swift-api-digester -dump-sdk -abort-on-module-fail {modules} {_search_paths(tree, products)} -o {output}")
    text: str = re.sub(rf"\b{paths}\b", PATH_MODULES[0], output.read_text())
    text = text.replace(f"{len(paths)}{paths}", f"{len(PATH_MODULES[0])}{PATH_MODULES[0]}")
    root: Node = _public_part(json.loads(text)["ABIRoot"])
    expect(any(child["name"] == "Session" for child in root["children"]), f"no public API was found in {products}")
    output.write_text(json.dumps({"ABIRoot": root}))
    expect("NearbyPlatform" not in output.read_text(), f"a public signature names NearbyPlatform: see {output}")
    return output


def _expect_no_break(old: Path, new: Path) -> None:
    report: str = run(None, f"swift-api-digester -diagnose-sdk -input-paths {old} -input-paths {new} 2>&1")
    breaks: list[str] = [line for line in report.splitlines() if line and not line.startswith("/*") and line not in MERGED]
    expect(not breaks, "\n".join(breaks))


def describe(release: Release) -> None:
    """Puts the release's API in the cache, once the app's code for that release has compiled against it."""
    if release.api.exists():
        return
    release.build()
    source: Path = APP / "Sources" / "app" / f"Release{release.name}.swift"
    run(None, f"swiftc -typecheck -swift-version 6 {_search_paths(release.tree, release.products)} '{source}'")
    _describe(release.tree, release.products, release.api.with_suffix(".part")).rename(release.api)


def check(releases: list[Release]) -> None:
    """The app's code for each release builds and runs against today's tree, which has all of that release's API."""
    run(None, f"{SWIFT_BUILD} --package-path '{APP}' --scratch-path '{CACHE}/app' >&2")
    today: Path = _describe(REPOSITORY, CACHE / "app" / "debug", WORK / "today.json")
    for release in releases:
        _expect_no_break(release.api, today)
    run(SENDER, f"timeout 120 '{CACHE}/app/debug/app' {WORK}")

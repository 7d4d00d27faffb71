"""The check that a package outside the repository can use the libraries as docs/reference/library.md tells it to."""

import re
import shutil
from pathlib import Path

from .checks import WORK, expect
from .lab import RECEIVER, REPOSITORY, SENDER, run, start, stopping, wait_for
from .releases import SWIFT_BUILD

APP: Path = WORK / "app"
# What a program that only sends messages must build without.
STORAGE_PACKAGES: list[str] = ["libsqlite3-dev", "libxxhash-dev", "libzstd-dev", "zlib1g-dev"]
HTTP_PACKAGES: list[str] = ["libcurl4-openssl-dev", "libmicrohttpd-dev", "libqrencode-dev"]
MORE_TARGETS: str = """
package.targets += [
  .executableTarget(name: "group", dependencies: [.product(name: "Nearby", package: "ferry")]),
  .executableTarget(name: "lobby", dependencies: [.product(name: "NearbyResources", package: "ferry")]),
]
for target in package.targets { target.swiftSettings = [.enableUpcomingFeature("MemberImportVisibility")] }
"""


def _commit_tree(clone: Path) -> None:
    """Makes a repository of the tree as it is now, committed or not."""
    clone.mkdir()
    run(None, f"tar -c -C '{REPOSITORY}' --exclude .git --exclude .build . | tar -x --no-same-owner -C {clone}")
    git: str = f"git -C {clone} -c user.name=check -c user.email=check@example.invalid -c commit.gpgsign=false"
    run(None, f"{git} init --quiet --initial-branch main && {git} add --all && {git} commit --quiet --message tree")


def _write_app(clone: Path) -> None:
    guide: str = (REPOSITORY / "docs" / "reference" / "library.md").read_text()
    manifest: str = re.findall(r"```swift\n(// swift-tools-version.*?)```", guide, re.DOTALL)[0]
    for target, example in {"app": "Hello", "group": "Group", "lobby": "Lobby"}.items():
        shutil.copytree(REPOSITORY / "Examples" / example, APP / "Sources" / target)
    (APP / "Package.swift").write_text(manifest.replace("/path/to/ferry", str(clone)) + MORE_TARGETS)


def _spoil(packages: list[str]) -> list[str]:
    """Covers the packages' headers and libraries, in this lab only, with a file that stops any build that reads it."""
    poison: Path = WORK / "poison"
    poison.write_text("#error this package is not installed\n")
    paths: list[str] = run(None, f"dpkg-query --listfiles {' '.join(packages)}").splitlines()
    files: list[str] = [path for path in paths if path.endswith((".h", ".a"))]
    expect(files, f"no headers were found in {packages}")
    for path in files:
        run(None, f"mount --bind {poison} '{path}'")
    return files


def _build(product: str) -> str:
    run(None, f"{SWIFT_BUILD} --package-path {APP} --cache-path {WORK}/cache --product {product} >&2")
    return str(APP / ".build" / "debug" / product)


def _expect_line(log: Path, text: str) -> None:
    wait_for(f'"{text}" in {log.name}', lambda: log.exists() and text in log.read_text())


def _expect_greetings(program: str, greeting: str) -> None:
    logs: dict[str, Path] = {name: WORK / "logs" / f"{Path(program).name}-{name}" for name in ("alice", "bob")}
    with (
        stopping(start(SENDER, f"exec stdbuf -oL {program} alice >{logs['alice']} 2>&1")),
        stopping(start(RECEIVER, f"exec stdbuf -oL {program} bob >{logs['bob']} 2>&1")),
    ):
        _expect_line(logs["alice"], f"bob {greeting}")
        _expect_line(logs["bob"], f"alice {greeting}")


def _expect_file(program: str) -> None:
    def command(name: str) -> str:
        run(None, f"mkfifo {WORK}/{name}.keys")
        return f"exec {program} {name} {WORK}/{name} <>{WORK}/{name}.keys >{WORK}/logs/lobby-{name} 2>&1"

    (WORK / "note").write_text("from outside")
    with stopping(start(SENDER, command("alice"))), stopping(start(RECEIVER, command("bob"))):
        for name, cue, answer in [
            ("alice", "nearby [bob]", "invite bob"),
            ("bob", "alice invites you", "accept alice"),
            ("alice", "connected [bob]", f"send bob {WORK}/note"),
        ]:
            _expect_line(WORK / "logs" / f"lobby-{name}", cue)
            (WORK / f"{name}.keys").write_text(answer + "\n")
        _expect_line(WORK / "logs" / "lobby-bob", "alice sent")
    expect((WORK / "bob" / "note").read_text() == "from outside", "the file arrived with other bytes")


def check() -> None:
    """Builds the examples from a git URL, each with only the packages that the guide names, and runs them."""
    (WORK / "logs").mkdir()
    _commit_tree(WORK / "ferry")
    _write_app(WORK / "ferry")
    _spoil(HTTP_PACKAGES)
    storage: list[str] = _spoil(STORAGE_PACKAGES)
    for product, greeting in {"app": "waves", "group": "counts 2"}.items():
        program: str = _build(product)
        linked: str = run(None, f"readelf --dynamic {program}")
        expect("libssl" in linked and not re.search(r"lib(sqlite|xxhash|zstd|z\.)", linked), f"{product} has {linked}")
        _expect_greetings(program, greeting)
    for path in storage:
        run(None, f"umount '{path}'")
    _expect_file(_build("lobby"))

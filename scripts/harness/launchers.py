"""The window's Debian package, as a desktop sees it."""

from pathlib import Path

from . import lab
from .checks import WORK, expect, expect_equal
from .lab import REPOSITORY, run

KINDS: list[str] = ["image/jpeg", "application/pdf", "text/plain", "application/octet-stream", "inode/directory"]
# What "Open With" lists under all programs.
OFFERED: str = """
from gi.repository import Gio
print(*[app.get_id() for app in Gio.AppInfo.get_all() if app.should_show() and app.supports_files()])
"""
# What Nautilus does with the extension when its menu item is chosen. The deprecated way to launch is taken away.
CHOSEN: str = """
import gi, runpy, sys, types
gi.require_version("Nautilus", "4.0")
from gi.repository import Gio
Gio.DesktopAppInfo.new = None
files = [types.SimpleNamespace(get_location=lambda path=path: Gio.File.new_for_path(path)) for path in sys.argv[2:]]
runpy.run_path(sys.argv[1], run_name="ferry")["SendWithFerry"]().get_file_items(files)[0].activate()
"""


def package(ferry: str) -> None:
    root: Path = WORK / "root"
    share: Path = root / "usr/share"
    for program in (ferry, f"{ferry}-desktop"):
        run(None, f"DPKG_DEB_COMPRESSOR_TYPE=none {REPOSITORY}/scripts/deb {program} {WORK}")
    # dpkg installs no two packages that hold one file.
    run(None, f"for package in {WORK}/*.deb; do dpkg-deb --fsys-tarfile $package; done >{WORK}/both.tar")
    run(None, f"mkdir {root}; tar --extract --ignore-zeros --keep-old-files --file {WORK}/both.tar --directory {root}")
    needs: str = run(None, f"dpkg-deb --field {WORK}/ferry-desktop_*.deb Depends")
    expect("libadwaita-1-0" in needs and "ferry (= " in needs, f"ferry-desktop depends on {needs}")
    expect("gtk" not in run(None, f"dpkg-deb --field {WORK}/ferry_*.deb Depends"), "ferry depends on GTK")
    entries: str = f"{share}/applications/*.desktop {share}/Thunar/sendto/*.desktop"
    expect_equal(run(None, f"desktop-file-validate {entries}"), "", "desktop-file-validate")
    run(None, f"appstreamcli validate --no-net {share}/metainfo/*.xml")

    # With no other program installed, any that names a type is its default.
    prefix: Path = WORK / "prefix"
    for program in (ferry, f"{ferry}-desktop"):
        run(None, f"{REPOSITORY}/scripts/install {program} {prefix}")
    alone: str = f"export HOME={WORK} XDG_DATA_HOME={WORK} XDG_CONFIG_HOME={WORK} XDG_DATA_DIRS={prefix}/share LC_ALL=C;"
    for kind in KINDS:
        answer: str = run(None, f"{alone} gio mime {kind}")
        expect(answer.startswith("No default applications"), answer)
    expect_equal(run(None, f"{alone} /usr/bin/python3 -c '{OFFERED}'"), "org.ferry.Ferry.desktop", "Open With")
    (prefix / "bin/ferry-desktop").write_text(f'#!/bin/sh\nprintf "%s|" "$@" >{WORK}/part; mv {WORK}/part {WORK}/launched\n')
    run(None, f"{alone} /usr/bin/python3 -c '{CHOSEN}' {share}/nautilus-python/extensions/ferry.py '/a b' /%c")
    lab.wait_for("the extension to launch the window", (WORK / "launched").exists, 20)
    expect_equal((WORK / "launched").read_text(), "--|/a b|/%c|", "what the extension passed")
    run(None, f"{REPOSITORY}/scripts/install --remove {prefix}")
    expect_equal(run(None, f"find {prefix} -type f ! -name mimeinfo.cache"), "", "what uninstalling left")

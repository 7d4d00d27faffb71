"""Real file systems, mounted in the lab. Their loop devices detach by themselves when it ends."""

import os
from dataclasses import dataclass
from pathlib import Path

from .checks import WORK, expect
from .lab import MIB, run


@dataclass(frozen=True)
class Format:
    make: str
    mount: str


# The long commit intervals leave it to Ferry's flushes alone what a power cut spares.
FORMATS: dict[str, Format] = {
    "ext4": Format("mkfs.ext4 -q -m 0 -b 4096 -E lazy_itable_init=0,lazy_journal_init=0", "-t ext4 -o loop,commit=300"),
    "xfs": Format("mkfs.xfs -q", "-t xfs -o loop"),
    "btrfs": Format("mkfs.btrfs -q", "-t btrfs -o loop,commit=300"),
    "exfat": Format("mkfs.exfat", "-t exfat-fuse -o loop"),
    "ntfs": Format("mkfs.ntfs --quiet --force --quick", "-t ntfs-3g -o loop,windows_names"),
}
FILE_SYSTEMS: list[str] = [*FORMATS, "sshfs"]
SFTP_SERVER: str = "/usr/lib/openssh/sftp-server"
# xfs takes no less.
IMAGE_BYTES: int = 300 * MIB


def _mount_point(name: str) -> Path:
    # `ip netns exec` copies the mount table, and only shared mounts keep such copies up to date.
    run(None, f"mount --make-shared {WORK.parent}")
    (WORK / name).mkdir()
    return WORK / name


class Disk:
    """A new file system in an image, mounted at `path`."""

    def __init__(self, file_system: str) -> None:
        self.path: Path = _mount_point(file_system)
        self._format: Format = FORMATS[file_system]
        self._image: Path = self.path.with_suffix(".img")
        run(None, f"truncate --size {IMAGE_BYTES} {self._image}; {self._format.make} {self._image}")
        self.mount()

    def mount(self) -> None:
        run(None, f"mount {self._format.mount} {self._image} {self.path}")

    def unmount(self) -> None:
        run(None, f"umount {self.path}")

    def flush(self) -> None:
        """Unmounts for a moment, because `sync` does not reach a FUSE file system."""
        self.unmount()
        self.mount()

    def leave_free(self, size: int) -> None:
        space: os.statvfs_result = os.statvfs(self.path)
        run(None, f"fallocate --length {space.f_bavail * space.f_frsize - size} {self.path}/ballast")

    def cut_power(self) -> None:
        """Goes on with only what had reached the device. Kill the programs that use the disk first."""
        unflushed: Path = self.path / "unflushed"
        unflushed.write_bytes(b"lost" * 4096)
        survivor: Path = self._image.with_suffix(".cut")
        copied_at: int | None = None
        # A copy shows one instant only if nothing was written while it was made.
        while copied_at != self._image.stat().st_mtime_ns:
            copied_at = self._image.stat().st_mtime_ns
            run(None, f"cp --sparse=always {self._image} {survivor}")
        self.unmount()
        survivor.replace(self._image)
        self.mount()
        expect(not unflushed.exists() or b"lost" not in unflushed.read_bytes(), "the power cut spared unflushed data")


class Share:
    """A folder mounted at `path` by sshfs, which talks to an sftp-server of its own with no ssh between them."""

    def __init__(self) -> None:
        self.path: Path = _mount_point("sshfs")
        self._server: Path = WORK / "sftp-server"
        self._server.write_text(f"#!/bin/sh\necho $$ >{self._server}.pid\ntrap '' XFSZ\nexec {SFTP_SERVER}\n")
        self._server.chmod(0o755)
        (WORK / "served").mkdir()
        run(None, f"sshfs -o ssh_command={self._server} server:{WORK}/served {self.path} &>{WORK}/sshfs.log")

    def limit_files_to(self, size: int | None) -> None:
        """The server fails writes past `size`, which sshfs reports only at a later flush or close."""
        run(None, f"prlimit --pid $(<{self._server}.pid) --fsize={size or 'unlimited'}:")


def mounted(file_system: str) -> Path:
    return Share().path if file_system == "sshfs" else Disk(file_system).path

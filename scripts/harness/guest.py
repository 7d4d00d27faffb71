"""A QEMU guest with Debian's kernel, which has simulated radios. It has no network card and cannot write to the host.

The kernel and the radio daemons are only unpacked, because installing them would take over the host's own network.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .lab import REPOSITORY

FOLDER: Path = REPOSITORY / ".build" / "radio"
SOURCES: Path = REPOSITORY / "scripts" / "radio-guest"
ROOT: Path = FOLDER / "packages"
# The one folder that both sides write, and its path in the guest.
SHARE: Path = FOLDER / "share"
SHARE_IN_GUEST: Path = Path("/run/share")
MEMORY_MIB: int = 1024

PACKAGES: list[str] = ["network-manager", "wpasupplicant", "bluez", "bluez-test-tools", "iw", "dnsmasq-base"]
BOOT_MODULES: list[str] = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
# What is unpacked of the kernel's 4,000 modules.
MODULES: list[str] = [
    "crypto", "lib", "fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs", "drivers/virtio", "net/9p", "net/bluetooth",
    "net/wireless", "net/mac80211", "net/rfkill", "net/sched/sch_tbf.ko", "drivers/bluetooth/hci_vhci.ko",
    "drivers/net/wireless/mac80211_hwsim.ko",
]
KERNEL_FILES: list[str] = ["./boot/vmlinuz-*", "./lib/modules/*/modules.*", *(f"./lib/modules/*/kernel/{part}" for part in MODULES)]


def _output(*arguments: str | Path, folder: Path | None = None) -> str:
    done: subprocess.CompletedProcess[str] = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"failed ({done.returncode}): {' '.join(map(str, arguments))}\n{done.stderr[-1000:]}")
    return done.stdout


def _unpack(package: Path, patterns: list[str]) -> None:
    script: str = 'dpkg-deb --fsys-tarfile "$0" | tar x --keep-directory-symlink --wildcards --no-wildcards-match-slash "$@"'
    _output("bash", "-o", "pipefail", "-c", script, package, *patterns, folder=ROOT)


def _fetch_packages() -> None:
    """Unpacks the kernel, the daemons, and those of their dependencies that the host lacks."""
    for name in ("bin", "sbin", "lib"):
        (ROOT / "usr" / name).mkdir(parents=True)
        (ROOT / name).symlink_to(f"usr/{name}")
    plan: str = _output("apt-get", "install", "--simulate", "--no-install-recommends", *PACKAGES)
    missing: list[str] = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
    kernel: str = _output("apt-cache", "depends", "linux-image-amd64").partition("Depends:")[2].split()[0]
    with tempfile.TemporaryDirectory(dir=FOLDER) as downloads:
        _output("apt-get", "download", kernel, *{"busybox-static", *missing}, folder=Path(downloads))
        for package in Path(downloads).iterdir():
            _unpack(package, KERNEL_FILES if package.name.startswith(kernel) else [])
    _output("/sbin/depmod", "--basedir", ROOT, _release())


def _release() -> str:
    return next((ROOT / "lib" / "modules").iterdir()).name


def _pack_first_files() -> None:
    """Makes the initial RAM disk: BusyBox, init.sh, and the modules that mount the host's root."""
    listing: str = _output("/sbin/modprobe", "-d", ROOT, "-S", _release(), "--show-depends", "--all", *BOOT_MODULES)
    modules: list[str] = list(dict.fromkeys(line.split()[1] for line in listing.splitlines() if line.startswith("insmod")))
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        tree: Path = Path(name)
        (tree / "bin").mkdir()
        (tree / "modules").mkdir()
        shutil.copy(ROOT / "bin" / "busybox", tree / "bin")
        shutil.copy(SOURCES / "init.sh", tree / "init")
        for number, module in enumerate(modules):
            shutil.copy(module, tree / "modules" / f"{number:02}.ko")
        _output("sh", "-c", "find . | bin/busybox cpio -o -H newc >../initrd", folder=tree)


def prepare() -> None:
    """Fetches what the guest needs, unless an earlier run has, and empties the shared folder."""
    stamp: Path = FOLDER / "fetched"
    wanted: str = " ".join(PACKAGES + MODULES)
    if not stamp.exists() or stamp.read_text() != wanted:
        print("Fetching Debian's kernel and radio daemons for the guest.", flush=True)
        shutil.rmtree(FOLDER, ignore_errors=True)
        _fetch_packages()
        stamp.write_text(wanted)
    _pack_first_files()
    for source in SOURCES.glob("*.c"):
        _output("clang", "-shared", "-fPIC", "-Wall", "-Werror", "-o", ROOT / f"usr/lib/{source.stem}.so", source)
    shutil.rmtree(SHARE, ignore_errors=True)
    SHARE.mkdir()


def run(script: str, seconds: float) -> int:
    """Boots the guest, runs a shell script as its root, prints the script's output and returns its exit status."""
    (SHARE / "main.sh").write_text(script)
    (SHARE / "output").touch()
    command: list[str] = [
        "qemu-system-x86_64", "-accel", "tcg", "-m", str(MEMORY_MIB), "-nodefaults", "-nic", "none", "-display", "none",
        "-no-reboot", "-serial", f"file:{FOLDER}/console", "-kernel", f"{ROOT}/boot/vmlinuz-{_release()}",
        "-initrd", f"{FOLDER}/initrd", "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests",
    ]
    for tag, path, access in (("host", "/", "on"), ("packages", ROOT, "on"), ("share", SHARE, "off")):
        command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap,readonly={access}"]
    deadline: float = time.monotonic() + seconds
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as guest, (SHARE / "output").open(errors="replace") as output:
        try:
            while guest.poll() is None and time.monotonic() < deadline:
                time.sleep(0.5)
                print(output.read(), end="", flush=True)
        finally:
            guest.kill()
    if not (SHARE / "status").exists():
        sys.exit(f"the guest crashed, or did not end within {seconds:.0f} s. Its console is in {FOLDER}/console")
    return int((SHARE / "status").read_text())

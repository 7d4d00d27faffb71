"""The installed systemd unit, under a real `systemd --user` in the lab. It needs root, for a control group."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import lab
from .checks import WORK, expect, expect_equal
from .command import status, succeed
from .lab import REPOSITORY, Device, Process, run

HOME: Path = WORK / "user"
GROUPS: Path = WORK / "groups"


@contextmanager
def _user_manager(device: Device) -> Iterator[None]:
    """Runs systemd on the device's host. It sees only a new control group beneath this program's own."""
    for name in [name for name in os.environ if name.startswith(("XDG_", "SYSTEMD_", "DBUS_SESSION", "DISPLAY"))]:
        del os.environ[name]
    os.environ.update(HOME=str(HOME), XDG_RUNTIME_DIR=str(WORK / "runtime"))
    # The last folder tells systemd that the machine was booted with it.
    run(None, f"mkdir -p -m 700 {WORK}/runtime {GROUPS} /run/systemd/system")
    run(None, f"unshare --cgroup mount -t cgroup2 groups {GROUPS}")
    group: Path = GROUPS / f"ferry-check-{os.urandom(8).hex()}"
    group.mkdir()
    inside: str = f"mount -t cgroup2 groups /sys/fs/cgroup; FERRY_HOME={device.home} exec /usr/lib/systemd/systemd --user"
    manager: Process = lab.start(device.host, f"echo $$ >{group}/cgroup.procs; exec unshare --cgroup --mount sh -ec '{inside}'")
    try:
        lab.wait_for("systemd", lambda: _systemctl("is-active default.target || true") == "active")
        yield
    finally:
        (group / "cgroup.kill").write_text("1")
        manager.wait()
        lab.wait_for("the control group to empty", lambda: "populated 0" in (group / "cgroup.events").read_text())
        run(None, f"find {group} -depth -type d -delete")


def _systemctl(arguments: str) -> str:
    return run(None, f"systemctl --user {arguments}")


def _property(name: str) -> str:
    return _systemctl(f"show --value --property {name} ferry")


def _wait_until_serving(device: Device) -> None:
    lab.wait_for("the service", lambda: status(device)["services"] or _property("ActiveState") == "failed")
    expect_equal(_property("ActiveState"), "active", f"the unit's state after exit status {_property('ExecMainStatus')}")


def unit(ferry: str) -> None:
    here, there = lab.trusting_pair(ferry, WORK)
    hook: str = f'cd {WORK}; touch started; while [ ! -e go ]; do sleep 0.05; done; cp "$FERRY_FILES" list; mv list finished'
    settings: Path = here.home / "config.json"
    settings.write_text(json.dumps({"interface": ["usb0"], "web": True, "localsend": True, "on-receive": hook}))
    run(None, f"{REPOSITORY}/scripts/install {ferry} {HOME}/.local")
    with _user_manager(here):
        # The service starts before its interface exists.
        _systemctl("enable --now ferry")
        _wait_until_serving(here)
        first: str = _property("MainPID")
        run(here.host, "ip link set eth0 down; ip link set eth0 name usb0 up")
        (WORK / "a.txt").write_text("a")
        succeed(there, f"send {WORK}/a.txt --to h1")
        expect_equal(_property("MainPID"), first, "the process that received")

        # A hook outlives a stop, and still has its list of files after the next start.
        lab.wait_for("the hook to start", (WORK / "started").exists)
        _systemctl("stop ferry")
        expect_equal(_property("Result"), "success", "the result of stopping")
        expect(not status(here)["services"], "the service still runs")
        _systemctl("start ferry")
        _wait_until_serving(here)
        (WORK / "go").touch()
        lab.wait_for("the hook to finish", (WORK / "finished").exists, 20)
        expect_equal((WORK / "finished").read_text(), f"{here.inbox}/a.txt\0", "the hook's list")

        settings.write_text(json.dumps({"interface": ["usb0"], "name": "renamed"}))
        _systemctl("reload ferry")
        expect_equal(status(here)["services"][0]["name"], "renamed", "the name after a reload")

        _systemctl("kill --kill-whom main --signal KILL ferry")
        lab.wait_for("a restart after a crash", lambda: _property("NRestarts") == "1")
        _wait_until_serving(here)

        settings.write_text('{"port": "many"}')
        _systemctl("restart ferry")
        lab.wait_for("the unit to give up on a bad configuration", lambda: _property("ActiveState") == "failed")
        expect_equal(_property("ExecMainStatus"), "2", "the exit status")

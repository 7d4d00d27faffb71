"""Checks that a sender's history and a receiver's tell the same story."""

import json
import re
from collections import defaultdict

from . import lab
from .command import Event
from .lab import Device

# Ferry keeps no more records than this.
HISTORY_RECORDS: int = 10_000
TRANSFER_ID: re.Pattern[str] = re.compile(r"[0-9a-f]{10}")
ARRIVED: str = "arrived"
# Each side has its own word for an arrival.
OUTCOMES: dict[str, str] = {"delivered": ARRIVED, "received": ARRIVED}


class History:
    """All that a device's history has held. Read it again before half of its records have made way for new ones."""

    def __init__(self, device: Device) -> None:
        self.device: Device = device
        # By peer, name and ID. The latest reading counts, since an arrival replaces a cancel that came too late.
        self._outcomes: dict[tuple[str, str, str], list[str]] = {}

    def read(self) -> None:
        listing: str = lab.run(self.device.host, f"{self.device.command} history --json --last {HISTORY_RECORDS}")
        rows: list[Event] = [row for row in map(json.loads, listing.splitlines()) if row["event"] == "history"]
        outcomes: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for row in rows:
            key: tuple[str, str, str] = (row["peer"], row["name"], row.get("transfer", "none"))
            outcomes[key].append(OUTCOMES.get(row["outcome"], row["outcome"]))
        for key, latest in outcomes.items():
            # A double record stays a fault when one of the two has made way.
            if len(latest) >= len(self._outcomes.get(key, [])):
                self._outcomes[key] = latest

    def shared_with(self, peer: str) -> dict[str, list[tuple[str, str]]]:
        """For each item, the ID and the outcome of each record."""
        records: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for (other, name, transfer), outcomes in self._outcomes.items():
            if other == peer:
                records[name] += [(transfer, outcome) for outcome in outcomes]
        return records


def disagreements(
    sender: History, receiver: History, names: set[str], cancelled: set[str], surely_cancelled: set[str]
) -> list[str]:
    """The faults, once each of `names` has arrived. Only `cancelled` may have a cancel, and `surely_cancelled` must."""
    sent: dict[str, list[tuple[str, str]]] = sender.shared_with(receiver.device.host)
    received: dict[str, list[tuple[str, str]]] = receiver.shared_with(sender.device.host)
    owners: dict[str, str] = {}
    faults: list[str] = []
    for name in sorted(names | sent.keys() | received.keys()):
        records: list[tuple[str, str]] = sent[name] + received[name]
        allowed: set[str] = {ARRIVED, "cancelled"} if name in cancelled else {ARRIVED}
        complaints: dict[str, bool] = {
            "never dropped": name not in names,
            "not exactly one arrival on each side": any(
                [outcome for _, outcome in side].count(ARRIVED) != 1 for side in (sent[name], received[name])
            ),
            "an outcome that nobody asked for": any(outcome not in allowed for _, outcome in records),
            "a missing cancel": name in surely_cancelled and all(outcome != "cancelled" for _, outcome in sent[name]),
            "no ID of 10 hex digits": not all(TRANSFER_ID.fullmatch(transfer) for transfer, _ in records),
            "two records of one ID": any(len(dict(side)) < len(side) for side in (sent[name], received[name])),
            "a record that the sender does not share": not set(received[name]) <= set(sent[name]),
            "another item's ID": any(owners.setdefault(transfer, name) != name for transfer, _ in records),
        }
        if complaint := next((text for text, applies in complaints.items() if applies), None):
            sides: str = f"{sender.device.host} has {sent[name]}, {receiver.device.host} has {received[name]}"
            faults.append(f"in history, {complaint}: {name}, for which {sides}")
    return faults

"""The user in the soak, who pauses, cancels and later resumes at random, on any device."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from . import lab
from .command import Event
from .holds import Hold, Holds
from .lab import SENDER, Process
from .story import Story
from .victim import Victim

# How many rounds pass before an item, or a queue, is resumed.
ITEM_ROUNDS: tuple[int, int] = (3, 25)
QUEUE_ROUNDS: tuple[int, int] = (2, 4)
SHARE_OF_QUEUES: float = 0.07
COMMAND_SECONDS: int = 60
# Done; a name that matches nothing, as when the item has just arrived; a name that fits several.
USUAL_STATUSES: tuple[int, ...] = (0, 1, 2)


@dataclass(frozen=True)
class Order:
    """One command. Without `names` it is for all that goes to or comes from `peer`, or else for everything."""

    victim: Victim
    verb: str
    names: tuple[str, ...] = ()
    peer: str | None = None

    @property
    def side(self) -> str:
        return self.victim.device.host

    @property
    def operands(self) -> str:
        return " ".join(self.names) or (f"--to {self.peer}" if self.peer else "--all")

    def reaches(self, receiver: str) -> bool:
        return self.peer in (None, receiver) if self.side == SENDER else self.side == receiver


@dataclass
class Debt:
    """What must be resumed before an item can go."""

    due: int
    paused_at: list[Victim] = field(default_factory=list)
    is_cancelled: bool = False


class Steerer:
    """Runs the commands and tells `holds` of them. They run between kills, so each one's answer can be trusted."""

    def __init__(
        self, victims: list[Victim], holds: list[Holds], outstanding: Callable[[], set[str]], story: Story, seed: int
    ) -> None:
        self.faults: list[str] = []
        self.commands: Counter[str] = Counter()
        self.debts: dict[str, Debt] = {}
        self.paused_queue: Order | None = None
        self._victims: dict[str, Victim] = {victim.device.host: victim for victim in victims}
        self._holds: list[Holds] = holds
        self._outstanding: Callable[[], set[str]] = outstanding
        self._story: Story = story
        self._rng: random.Random = random.Random(seed)
        self._round: int = 0
        self._queue_due: int = 0
        # The holds that the queue's pause bears on: none, unless its command succeeded.
        self._queue_holds: list[Holds] = []
        # An item that was dropped while the sender is stopped, until it runs again.
        self._unsent: str | None = None

    def judge(self) -> None:
        for holds in self._holds:
            holds.judge(is_dead=not self._victims[holds.receiver.host].is_running)

    def note_drop(self, name: str) -> None:
        self._unsent = None if self._victims[SENDER].is_running else name
        if self.paused_queue:
            for holds in self._queue_holds:
                holds.take(Hold(name, "pause", self.paused_queue.side, was_running=None), is_unsent=True)

    def meddle(self, victim: Victim, newest: str) -> None:
        """Runs one command on that device, most often for `newest`, which is likely to be in flight."""
        verb: str = self._rng.choice(["pause", "cancel"])
        is_sender: bool = victim.device.host == SENDER
        if self._rng.random() < SHARE_OF_QUEUES and not self.paused_queue:
            peer: str = self._rng.choice(self._holds).receiver.host if is_sender else SENDER
            self._run(Order(victim, verb, peer=self._rng.choice([None, peer])))
        elif self._rng.random() < 0.15 and self.debts and not self.paused_queue:
            # At a receiver this must lift neither a cancel nor the sender's pause, nor the other way round.
            self._run(Order(victim, "resume", (self._rng.choice(list(self.debts)),)))
        elif names := self._targets(victim, newest):
            self._run(Order(victim, verb, names))

    def _targets(self, victim: Victim, newest: str) -> tuple[str, ...]:
        waiting: set[str] = self._outstanding()
        for holds in self._holds:
            if holds.receiver is victim.device:
                waiting = {name for name in waiting.intersection(victim.started) if not holds.has_arrived(name)}
        if newest in waiting and self._rng.random() < 0.7:
            return (newest,)
        return tuple(self._rng.sample(sorted(waiting), min(len(waiting), self._rng.choice([1, 1, 3]))))

    def begin_round(self) -> None:
        self._round += 1
        if self._round >= self._queue_due:
            self.resume_queue()
        if not self.paused_queue and self._round % ITEM_ROUNDS[0] == 0:
            self.resume_items(lambda debt: debt.due <= self._round)

    def resume_queue(self) -> None:
        if self.paused_queue:
            self._run(Order(self.paused_queue.victim, "resume", peer=self.paused_queue.peer))
            self.paused_queue = None
            self._queue_holds = []

    def resume_items(self, is_due: Callable[[Debt], bool]) -> None:
        """A pause is lifted once. A cancelled item is resumed until it goes, since the sender may hear of it late."""
        outstanding: set[str] = self._outstanding()
        self.debts = {name: debt for name, debt in self.debts.items() if name in outstanding}
        due: dict[str, Debt] = {name: debt for name, debt in self.debts.items() if is_due(debt)}
        for host, victim in self._victims.items():
            names: list[str] = [
                name for name, debt in due.items() if victim in debt.paused_at or (debt.is_cancelled and host == SENDER)
            ]
            if names:
                self._run(Order(victim, "resume", tuple(names)))
        for name, debt in due.items():
            debt.paused_at = []
            debt.due = self._round + ITEM_ROUNDS[1]
            if not debt.is_cancelled:
                del self.debts[name]

    def _run(self, order: Order) -> None:
        self.judge()
        status, steered = self._execute(order)
        self.commands[order.verb] += 1
        self.commands["for a whole queue"] += not order.names
        self.commands["with no service running"] += not order.victim.is_running
        reached: list[Holds] = [holds for holds in self._holds if order.reaches(holds.receiver.host)]
        if order.verb == "resume":
            self._lift(order, steered, reached)
        else:
            self._owe(order, steered, reached)
            if status == 0:
                self._hold(order, steered, reached)
        self.judge()

    def _execute(self, order: Order) -> tuple[int, set[str]]:
        """The exit status, and the names in the `steered` events."""
        arguments: str = f"{order.verb} {order.operands}"
        self._story.note(order.side, f"$ ferry {arguments}{'' if order.victim.is_running else ' (no service)'}")
        command: str = f"exec timeout {COMMAND_SECONDS} {order.victim.device.command} --json {arguments}"
        process: Process = lab.start(order.side, command, subprocess.PIPE)
        output, errors = process.communicate()
        events: list[Event] = [json.loads(line) for line in output.splitlines()]
        steered: set[str] = {event["name"].rpartition("/")[2] for event in events if event["event"] == "steered"}
        remarks: list[str] = [event.get("reason") or event.get("message") or "" for event in events]
        said: str = " ".join([*remarks, errors.decode(errors="replace")])
        answer: str = f"exits with {process.returncode}, steered {' '.join(sorted(steered)) or 'nothing'}"
        self._story.note(order.side, f"$ ferry {arguments} {answer}. {' '.join(said.split())}")
        if process.returncode not in (USUAL_STATUSES if order.names else USUAL_STATUSES[:2]):
            self.faults.append(f"`ferry {arguments}` on {order.side} {answer}: {said.strip()}")
        return process.returncode, steered

    def _lift(self, order: Order, steered: set[str], reached: list[Holds]) -> None:
        for holds in reached:
            holds.lift_pauses(order.side, lambda name: not order.names or name in order.names)
            if order.side == SENDER:
                holds.revive(steered)

    def _owe(self, order: Order, steered: set[str], reached: list[Holds]) -> None:
        if order.verb == "pause" and not order.names:
            self.paused_queue = order
            self._queue_due = self._round + self._rng.randint(*QUEUE_ROUNDS)
            return
        for name in sorted(steered):
            debt: Debt = self.debts.setdefault(name, Debt(self._round + self._rng.randint(*ITEM_ROUNDS)))
            if order.verb == "pause":
                debt.paused_at.append(order.victim)
            else:
                debt.is_cancelled = True
                for holds in reached:
                    holds.cancelled.add(name)

    def _hold(self, order: Order, steered: set[str], reached: list[Holds]) -> None:
        names: set[str] = steered
        if order is self.paused_queue:
            # It also holds what the device has not yet noticed or been offered.
            names = self._outstanding()
            self._queue_holds = reached
        for holds in reached:
            for name in names:
                if not holds.has_arrived(name):
                    is_unsent: bool = name == self._unsent and not self._victims[SENDER].is_running
                    holds.take(Hold(name, order.verb, order.side, order.victim.is_running), is_unsent)

"""The soak's own model of what a pause or a cancel promises.

A command cannot stop what is already being committed, and a sender's cannot call back bytes that have left. So a
hold is judged at the first moment when neither can matter any more:

- a receiver's, when its command has returned;
- a sender's, when that receiver is next seen dead, or else after MOMENT_SECONDS.

If the item is by then in the inbox, or staged whole, the hold may have come too late and proves nothing. Otherwise it
binds: the item must not arrive until it is resumed. Once the receiver has been dead, or the moment is over, no more
of it may be staged either.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from .lab import SENDER, Device
from .pieces import Pieces
from .story import Story
from .witness import Witness

# Far longer than a word takes to cross the lab, even past a silent link.
MOMENT_SECONDS: float = 10
LATER_DROP: str = "pause of its queue before the drop"


@dataclass(eq=False)
class Hold:
    """One decision about one item on its way to one receiver."""

    name: str
    verb: str
    # The host that the command ran on, and whether its service was running then. None if the item came after it.
    side: str
    was_running: bool | None
    taken_at: float = field(default_factory=time.monotonic)
    binds: bool = False
    # The pieces that were staged once nothing more could be on its way.
    staged: set[int] | None = None

    @property
    def kind(self) -> str:
        if self.was_running is None:
            return LATER_DROP
        service: str = "running" if self.was_running else "stopped"
        return f"{self.verb} at a {service} {'sender' if self.side == SENDER else 'receiver'}"


class Holds:
    """The holds on what goes to one receiver. It collects every broken promise in `faults`."""

    def __init__(self, receiver: Device, witness: Witness, pieces: Pieces, story: Story) -> None:
        self.receiver: Device = receiver
        self.faults: list[str] = []
        # How many holds of each kind came to bind, and how many of those caught their item partly staged.
        self.bound: Counter[str] = Counter()
        self.midway: Counter[str] = Counter()
        self.too_late: int = 0
        # The items that the soak ever cancelled, and those of them for which that came to bind.
        self.cancelled: set[str] = set()
        self.surely_cancelled: set[str] = set()
        self._witness: Witness = witness
        self._pieces: Pieces = pieces
        self._story: Story = story
        self._holds: list[Hold] = []
        self._revived: set[str] = set()

    def has_arrived(self, name: str) -> bool:
        # In this order, because the witness notes an arrival before it takes the item away.
        return (self.receiver.inbox / name).exists() or name in self._witness.arrived

    def take(self, hold: Hold, is_unsent: bool) -> None:
        """Notes a decision. `is_unsent` says that none of the item can have left before it, so it binds at once."""
        # Until the devices meet, a receiver may be steering the transfer that the sender has since replaced.
        if hold.side != SENDER and hold.name in self._revived and not is_unsent:
            return
        if is_unsent:
            self._bind(hold, staged=0)
            hold.staged = set() if hold.side == SENDER else None
        self._holds.append(hold)

    def lift_pauses(self, side: str, covers: Callable[[str], bool]) -> None:
        self._drop(lambda hold: hold.verb == "pause" and hold.side == side and covers(hold.name))

    def revive(self, names: set[str]) -> None:
        """The sender has resumed these. What was cancelled starts anew, as a transfer that nobody has steered."""
        revived: set[str] = names & self.cancelled
        self._revived |= revived
        self._drop(lambda hold: hold.name in revived)

    def _drop(self, is_over: Callable[[Hold], bool]) -> None:
        self._holds = [hold for hold in self._holds if not is_over(hold)]

    def judge(self, is_dead: bool) -> None:
        """Call it before and after each command, and whenever the receiver has been killed."""
        if not self._holds:
            return
        now: float = time.monotonic()
        # Staging is read first, so that an item which moves to the inbox meanwhile is seen in one of them.
        staged: dict[str, set[int]] = self._pieces.staged(self.receiver.inbox)
        self._drop(lambda hold: not self._stands(hold, staged[hold.name], is_dead or now - hold.taken_at > MOMENT_SECONDS))

    def _stands(self, hold: Hold, staged: set[int], is_still: bool) -> bool:
        has_arrived: bool = self.has_arrived(hold.name)
        if not hold.binds:
            if hold.side == SENDER and not is_still:
                return True
            if has_arrived or len(staged) == self._pieces.counts[hold.name]:
                self.too_late += 1
                return False
            self._bind(hold, len(staged))
        if has_arrived:
            return self._fail(hold, "arrived")
        if hold.staged is not None and not staged <= hold.staged:
            return self._fail(hold, f"grew by {len(staged - hold.staged)} pieces")
        if hold.staged is None and is_still:
            hold.staged = staged
        return True

    def _bind(self, hold: Hold, staged: int) -> None:
        hold.binds = True
        self.bound[hold.kind] += 1
        self.midway[hold.kind] += staged > 0
        if hold.verb == "cancel":
            self.surely_cancelled.add(hold.name)
        total: int = self._pieces.counts[hold.name]
        self._story.note(self.receiver.host, f"{hold.name}: the {hold.kind} binds, with {staged} of {total} pieces staged")

    def _fail(self, hold: Hold, what: str) -> bool:
        promise: str = "revived" if hold.verb == "cancel" else "moved"
        self.faults.append(f"{promise}: {hold.name} {what} at {self.receiver.host} after a {hold.kind}")
        self._story.note(self.receiver.host, self.faults[-1])
        return False

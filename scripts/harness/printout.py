"""Compares a line of output in the guide with a real one, allowing for what differs between runs."""

import re

# The guide's sample of each kind stands for one real value throughout a page. Each has the pattern of both.
IDENTIFIERS: list[str] = [
    r"[0-9A-Z]{8}(?:-[0-9A-Z]{8}){5}-[0-9A-Z]{4}",  # A device's ID
    r"(?<=\()[0-9A-Z]{8}(?=\))",  # Its start
    r"\b[0-9a-f]{10}\b",  # A transfer's ID
    r"(?<=Code: )\d{6}",  # A pairing code
    r"\b\d+-[a-z]+-[a-z]+\b",  # A code for another network
    r"(?<=browser:)[0-9a-z]{8}\b",  # A visitor's code
    r"(?<=/)[0-9a-z]{26}\b",  # The token of a URL
]
# Any value of the same pattern will do.
MEASUREMENTS: list[str] = [
    r"\d{4}-\d\d-\d\d",  # A date
    r"\b\d+:\d\d\b",  # A time
    r"[\d.]+ [kMG]?B/s",  # A rate
    r"[█░]+",  # A progress bar
    r"\d+%",
    r"[\d.]+(?=/[\d.]+ [kMG]?B)",  # The bytes so far
    r"\[fe80::[0-9a-f:]+%",  # A link-local address
]
VARIABLE: re.Pattern[str] = re.compile("|".join(f"({pattern})" for pattern in IDENTIFIERS + MEASUREMENTS))


class Samples:
    """What the identifiers that a page has shown so far really were."""

    def __init__(self) -> None:
        self._real: dict[str, str] = {}

    def fill_in(self, command: str) -> str:
        for sample in sorted(self._real, key=len, reverse=True):
            command = command.replace(sample, self._real[sample])
        return command

    def match(self, shown: str, real: str) -> bool:
        """Whether the lines agree, apart from the width of gaps. If so, it learns their identifiers."""
        shown_shape, samples = _dissect(shown)
        real_shape, values = _dissect(real)
        pairs: dict[str, str] = dict(zip(samples, values))
        if shown_shape != real_shape or any(self._real.get(sample, value) != value for sample, value in pairs.items()):
            return False
        self._real.update(pairs)
        return True


def _dissect(line: str) -> tuple[str, list[str]]:
    """The line with each variable part replaced by the number of its pattern, and the identifiers in it."""
    line = " ".join(line.split())
    identifiers: list[str] = [part[0] for part in VARIABLE.finditer(line) if (part.lastindex or 0) <= len(IDENTIFIERS)]
    return VARIABLE.sub(lambda part: f"<{part.lastindex}>", line), identifiers

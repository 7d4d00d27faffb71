"""The files that are sent: the same bytes on every run."""

import random
from pathlib import Path

from .lab import MIB

LOOSE_BYTES: int = 20_000


def log_text(rng: random.Random, size: int) -> bytes:
    words: list[str] = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(3, 9))) for _ in range(400)]
    phrases: list[str] = [" ".join(rng.choices(words, k=rng.randint(3, 9))) for _ in range(600)]
    lines: list[str] = []
    clock: float = 1_700_000_000.0
    total: int = 0
    while total < size:
        clock += rng.random()
        lines.append(f"{clock:.3f} worker={rng.randrange(16)} {rng.choice(phrases)} took={rng.randrange(900)}ms\n")
        total += len(lines[-1])
    return "".join(lines).encode()[:size]


def make_random(path: Path, mebibytes: int) -> None:
    rng: random.Random = random.Random(1)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(rng.randbytes(MIB))


def make_tiny(path: Path) -> None:
    path.write_bytes(random.Random(4).randbytes(4096))


def make_tree(path: Path, files: int = 20_000) -> None:
    rng: random.Random = random.Random(2)
    text: bytes = log_text(rng, 8 * MIB)
    for index in range(files):
        folder: Path = path / f"d{index // 1000}" / f"d{index // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        size: int = min(int(rng.lognormvariate(7.6, 1.2)), MIB)
        offset: int = rng.randrange(len(text) - size)
        (folder / f"f{index}.txt").write_bytes(text[offset : offset + size])


def make_mixed(path: Path) -> None:
    path.mkdir()
    (path / "server.log").write_bytes(log_text(random.Random(3), 64 * MIB))
    make_random(path / "video.bin", 16)


def make_edited(path: Path) -> None:
    """Writes the edited file, and beside it the version that the receiver starts with."""
    make_random(path.with_name("basis"), 128)
    old: bytes = path.with_name("basis").read_bytes()
    path.write_bytes(old[: 5 * MIB + 7] + b"x" * 1024 + old[5 * MIB + 7 :])


def _bytes_for(name: str, size: int) -> bytes:
    return random.Random(name).randbytes(size)


def make_file(path: Path, size: int) -> Path:
    """Random bytes, which differ from name to name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_bytes_for(path.name, size))
    return path


def _loose_names(files: int) -> list[str]:
    return [f"photo-{number:05}.jpg" for number in range(files)]


def make_loose(folder: Path, files: int, size: int = LOOSE_BYTES) -> list[Path]:
    return [make_file(folder / name, size) for name in _loose_names(files)]


def loose_faults(folder: Path, files: int) -> list[str]:
    """The names in which a folder differs from what `make_loose` writes."""
    found: set[str] = {path.name for path in folder.iterdir()} - {".ferry"}
    if strays := found.symmetric_difference(_loose_names(files)):
        return sorted(strays)
    return [name for name in found if (folder / name).read_bytes() != _bytes_for(name, LOOSE_BYTES)]


def make_album(path: Path) -> Path:
    """A small folder that every file system can hold."""
    for name, size in {"cover.jpg": 300_000, "empty": 0, "Åland/ferry 1.jpg": 5000, "Åland/メモ.txt": 40}.items():
        make_file(path / name, size)
    (path / "unsorted").mkdir()
    return path

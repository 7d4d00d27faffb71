"""The checks that only read the manual: its links resolve, and the guide is short."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from .checks import expect
from .lab import REPOSITORY

GUIDE_WORDS: int = 6000
CODE_FOLDERS: tuple[str, ...] = ("Sources", "Tests", "Examples", "scripts", "config")

BLOCK_OR_COMMENT: re.Pattern[str] = re.compile(r"^ *```.*?^ *```$|<!--.*?-->", re.DOTALL | re.MULTILINE)
CODE_SPAN: re.Pattern[str] = re.compile(r"`[^`\n]*`")
HEADING: re.Pattern[str] = re.compile(r"^#+ +(.*)$", re.MULTILINE)
# The target of [text](target), of src="target" or href="target", or of a line "[label]: target".
LINK: re.Pattern[str] = re.compile(r'(?:\]\(|\b(?:src|href)="|^\[[^\]\n]+\]: +)([^\s)"]+)', re.MULTILINE)
SCHEME: re.Pattern[str] = re.compile(r"[a-z]+:")
NAMED_PAGE: re.Pattern[str] = re.compile(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?")


def guide_pages() -> list[Path]:
    return sorted((REPOSITORY / "docs" / "guide").glob("*.md"))


def check_length() -> None:
    words: int = sum(len(page.read_text().split()) for page in guide_pages())
    expect(0 < words <= GUIDE_WORDS, f"docs/guide has {words} words, and may have {GUIDE_WORDS}")


def check_links() -> None:
    faults: list[str] = []
    for page in (path for path in _files(REPOSITORY) if path.suffix == ".md"):
        faults += _faults(page, CODE_SPAN.sub("", _prose(page)), LINK, page.parent)
    for folder in CODE_FOLDERS:
        for path in _files(REPOSITORY / folder):
            faults += _faults(path, path.read_text(errors="replace"), NAMED_PAGE, REPOSITORY)
    expect(not faults, "\n".join(faults))


def _files(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        yield from (Path(folder, name) for name in sorted(names))


def _prose(page: Path) -> str:
    """The page without code blocks and comments. Its lines keep their numbers."""
    return BLOCK_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), page.read_text())


def _faults(source: Path, text: str, links: re.Pattern[str], base: Path) -> Iterator[str]:
    for match in links.finditer(text):
        link: str = match[match.lastindex or 0]
        if SCHEME.match(link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target: Path = base / path if path else source
        line: int = text.count("\n", 0, match.start()) + 1
        place: str = f"{source.relative_to(REPOSITORY)}:{line}"
        if not target.exists():
            yield f"{place}: there is no {path}"
        elif anchor and target.suffix == ".md" and anchor not in _anchors(target):
            yield f"{place}: {target.name} has no heading for #{anchor}"


def _anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives the page's headings. It numbers those that repeat."""
    headings: list[str] = HEADING.findall(_prose(page))
    counts: Counter[str] = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{number}" if number else name for name, count in counts.items() for number in range(count)}

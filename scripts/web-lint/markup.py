"""Reports what the HTML standard calls a parse error in the given pages."""

import sys
from pathlib import Path

import html5lib  # type: ignore[import]

faults: list[str] = []
for page in sys.argv[1:]:
    parser: html5lib.HTMLParser = html5lib.HTMLParser()
    parser.parse(Path(page).read_bytes())
    faults += [f"{page}:{line}: {code} {details or ''}" for (line, _), code, details in parser.errors]
sys.exit("\n".join(faults) or None)

#!/usr/bin/env python3
"""check_links.py PAGE...: report each Markdown link to a local file or heading that is missing."""

from __future__ import annotations

import functools
import re
import sys
from pathlib import Path


def prose(page: Path) -> str:
    """The page without its fenced and indented listings, with each line in its place."""
    listing = re.compile(r"^```.*?^```|^ {4}[^\n]*", re.MULTILINE | re.DOTALL)
    return listing.sub(lambda found: "\n" * found[0].count("\n"), page.read_text(encoding="utf-8"))


@functools.cache
def anchors(page: Path) -> set[str]:
    """GitHub's names for the headings: in lower case, without punctuation, and hyphenated."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for number, line in enumerate(prose(page).splitlines(), 1):
        without_code = re.sub(r"`[^`]*`", "", line)
        for link in re.findall(r"\]\(([^):]+)\)", without_code):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists():
                broken.append(f"{page}:{number}: {link}: no such file")
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                broken.append(f"{page}:{number}: {link}: no such heading")
    return broken


def main() -> int:
    broken = [fault for page in sys.argv[1:] for fault in broken_links(Path(page))]
    for fault in broken:
        print(fault)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())

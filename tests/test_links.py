"""Every link in the docs, and every mention of a page in the source, leads somewhere."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in found if not re.match(r"\w+:", link)]


def resolves(link, start):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_in_the_docs_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in found if not resolves(link, page)] == []


def test_every_page_is_linked_to():
    linked = {(page.parent / link.partition("#")[0]).resolve() for page in PAGES for link in links(page)}
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page.resolve() not in linked] == []


def test_every_page_that_the_source_mentions_exists():
    # Tests are left out, since they make up files of their own.
    search = ["git", "grep", "-oP", r"(?<![\w/])docs/[\w/-]+\.md(#[\w-]+)?", "--", ":!tests*"]
    mentions = subprocess.check_output(search, cwd=ROOT, text=True).splitlines()
    assert [each for each in mentions if not resolves(each.partition(":")[2], ROOT / "README.md")] == []

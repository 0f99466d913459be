"""The manual's links, and the source's references to it, lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    anchors = []
    for heading in re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE):
        anchors.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return anchors


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in LOCAL_LINK.findall(prose_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path, _ in LOCAL_LINK.findall(prose_of(PAGES[0]))}
    assert set(PAGES[1:]) - listed == set()


def test_the_pages_that_the_source_names_exist():
    modules = []
    for package in ROOT.glob("*/__init__.py"):
        modules += package.parent.rglob("*.py")
    assert modules

    missing = []
    for module in modules:
        for path in re.findall(r"\bdocs/[\w/-]+\.md", module.read_text(encoding="utf-8")):
            if not (ROOT / path).exists():
                missing.append(f"{module.name}: {path}")
    assert missing == []

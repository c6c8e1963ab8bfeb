"""The manual points only at what exists."""

import re

import pytest

from toolchain import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINK = re.compile(r"\[([^\]]*)\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for words, path, anchor in LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
        if target.name.startswith("test_") and page.name == "guarantees.md":
            assert f"def test_{words.replace(' ', '_')}(" in target.read_text()


def test_the_readme_lists_every_page():
    listed = {ROOT / path for _, path, _ in LINK.findall(PAGES[0].read_text())}
    assert set(PAGES[1:]) <= listed

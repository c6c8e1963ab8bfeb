"""The manual's examples, for whatever runs them."""

import re

from toolchain import ROOT


def blocks(page: str, *languages: str, start: str = "") -> list[tuple[str, str]]:
    """The language and the code of a page's blocks in these languages, from `start` on."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(r"^```(\w*)\n(.*?)^```", text[text.index(start) :], re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]

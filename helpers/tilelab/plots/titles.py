"""Titles from text that may be long, or in a script that Matplotlib's own font lacks."""

import re
import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FAMILY = "DejaVu Sans"


def _lacks(path: str, letter: str) -> bool:
    return not font_manager.get_font(path).get_char_index(ord(letter))


@cache
def _family_of(letter: str) -> str | None:
    """An installed font that has `letter`, the usual one if it does."""
    if not _lacks(font_manager.findfont(FontProperties(family=[FAMILY])), letter):
        return FAMILY
    for font in font_manager.fontManager.ttflist:
        with suppress(OSError, RuntimeError):  # a font that has gone, or one of coloured bitmaps
            if "Last Resort" not in font.name and not _lacks(font.fname, letter):
                usual = font_manager.findfont(FontProperties(family=[font.name]))
                if not _lacks(usual, letter):
                    return font.name
    return None


def _inches(text: str, font: FontProperties) -> float:
    lines = filter(None, text.split("\n"))
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max((width for width, _, _ in sizes), default=0) / 72


def fitted(text: str, inches: float, size: float) -> tuple[str, list[str]]:
    """`text` as a title of font `size` and at most `inches` wide, and the fonts that it needs.

    "…" stands for the middle of a long text, and for letters that no installed font has.
    """
    text = unicodedata.normalize("NFC", text)
    families = {letter: _family_of(letter) for letter in text if letter != "\n"} | {"\n": FAMILY}
    text = re.sub("…+", "…", "".join(letter if families[letter] else "…" for letter in text))
    needed = list(dict.fromkeys([FAMILY, *filter(None, families.values())]))
    font, whole, kept = FontProperties(family=needed, size=size), text, min(len(text) // 2, 60)
    while kept > 1 and _inches(text, font) > inches:
        kept -= 1
        text = f"{whole[:kept]}…{whole[-kept:]}"
    return text, needed

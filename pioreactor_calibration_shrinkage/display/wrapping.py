"""Paragraphs for a terminal."""

import re
import textwrap

WIDTH = 80
_UNBREAKABLE_SPACE = "\0"


def wrap(text: str) -> str:
    """To 80 columns. Names, `commands` and indented lines stay whole, so that they can be copied."""
    return "\n".join(line if line.startswith(" ") else _wrap_line(line) for line in text.split("\n"))


def _wrap_line(line: str) -> str:
    glued = re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", _UNBREAKABLE_SPACE), line)
    wrapped = textwrap.fill(
        glued, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace(_UNBREAKABLE_SPACE, " ")

"""Text from files and workers, made safe to print and to use in a path."""

import re
import unicodedata
import zlib

from ..errors import ShrinkageError

MAX_NAME_LENGTH = 250  # leaves room for ".yaml" in a 255-byte file name
NAME_RULE = "Use letters, digits, single spaces and . _ - only, and do not start with . or -"

_VALID_NAME = re.compile(r"\w[\w.-]*(?: [\w.-]+)*", re.ASCII)
_MAX_QUOTED_LENGTH = 60


def printable(text: str) -> str:
    """Spell out control codes, line breaks and invisible or direction-changing characters as escapes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def quoted(value: object) -> str:
    """A value from a file, short and safe enough for a message."""
    text = str(value)
    return f"'{printable(text[:_MAX_QUOTED_LENGTH])}{'...' if len(text) > _MAX_QUOTED_LENGTH else ''}'"


def is_valid_name(name: str) -> bool:
    """Whether the host accepts it. Such a name is printable, and is one path component."""
    return len(name) <= MAX_NAME_LENGTH and _VALID_NAME.fullmatch(name) is not None


def require_name(name: str, what: str) -> str:
    if not is_valid_name(name):
        raise ShrinkageError(f"{quoted(name)} cannot be the name of a {what}. {NAME_RULE}.")
    return name


def nearest_name(text: str) -> str:
    """The valid name most like `text`, or "" if nothing of it can be kept."""
    if is_valid_name(text):
        return text
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = re.sub(r"[^\w.-]+", " ", letters, flags=re.ASCII)
    return words.lstrip(" .-")[:MAX_NAME_LENGTH].rstrip()


def calibration_name(text: str) -> str:
    """Always valid. Where letters are lost, as in Cyrillic, a checksum keeps different names apart."""
    name = nearest_name(text)
    if name and all(nearest_name(letter) for letter in text if letter.isalnum()):
        return name
    return f"{name[: MAX_NAME_LENGTH - 9] or 'calibration'}-{zlib.crc32(ascii(text).encode()):08x}"

"""The names that the host accepts, which are also safe to use in a path."""

import re
import unicodedata
import zlib

from ..errors import ShrinkageError
from ..words import quoted

MAX_NAME_LENGTH = 250  # leaves room for ".yaml" in a 255-byte file name
NAME_RULE = "Use letters, digits, single spaces and . _ - only, and do not start with . or -"

_VALID_NAME = re.compile(r"\w[\w.-]*(?: [\w.-]+)*", re.ASCII)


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

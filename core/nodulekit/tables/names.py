"""When two spellings are the same name."""

import re
import unicodedata
from functools import lru_cache

YES_NO = dict.fromkeys(("yes", "y", "true", "1", "checked"), 1) | dict.fromkeys(
    ("no", "n", "false", "0", "unchecked"), 0
)

# Between digits a separator matters: CA 15-3 is not CA 153.
_SEPARATORS = re.compile(r"(?<=\d)[\s_.-]+(?=\d)|([\s_.]+|-(?=.))")


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """A column's name regardless of letter case, spacing and kind of bracket."""
    plain = unicodedata.normalize("NFKC", name).casefold().strip().replace("[", "(").replace("]", ")")
    return _SEPARATORS.sub(lambda match: "" if match[1] else "_", plain)


def text_key(text: str) -> str:
    """A cell's text regardless of letter case, spacing and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()).removesuffix(".")


def whole(text: str) -> str:
    """`3.0`, as spreadsheets and pandas write whole numbers, is `3`."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)

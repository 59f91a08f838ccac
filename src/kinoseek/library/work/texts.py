"""Names and notes, as they are stored and compared."""

import re
import unicodedata

from kinoseek.core.errors import UsageError

MAX_NAME_CHARACTERS = 200
MAX_NOTE_CHARACTERS = 100_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # SQLite cannot hold these


def checked_note(text: object) -> str:
    """As it was typed. It may be empty."""
    if not isinstance(text, str):
        raise UsageError(f"A note must be text, not {text!r}.")
    if len(text) > MAX_NOTE_CHARACTERS:
        raise UsageError(f"A note may have at most {MAX_NOTE_CHARACTERS} characters.")
    return _NOT_TEXT.sub("\N{REPLACEMENT CHARACTER}", text)


def checked_name(text: object, what: str) -> str:
    """One line that is not blank. `what` is the thing that it names, such as "A tag"."""
    if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_NAME_CHARACTERS:
        raise UsageError(f"{what} needs a name of 1 to {MAX_NAME_CHARACTERS} characters.")
    return " ".join(unicodedata.normalize("NFC", checked_note(text)).split())


def name_key(name: str) -> str:
    """Names that differ only in case, spacing or the way an accent is typed are one name."""
    return " ".join(unicodedata.normalize("NFC", _NOT_TEXT.sub("\N{REPLACEMENT CHARACTER}", name)).casefold().split())


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"

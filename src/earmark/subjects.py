"""The names that people are enrolled under, and the notes of their consent."""

import re
import unicodedata

from earmark.errors import InputError

MAX_NAME_LENGTH = 200
MAX_CONSENT_LENGTH = 500
# Direction marks and zero-width spaces ride along when text is pasted. The joiners U+200C and
# U+200D stay, as Persian and Indic scripts spell with them.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")  # U+FFFD: a lost letter


def clean_name(name: str) -> str:
    """The name as it is stored and shown."""
    if not isinstance(name, str):
        raise InputError(f"a subject's name is text, not {type(name).__name__}")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a subject's name is limited to {MAX_NAME_LENGTH} characters")
    cleaned = unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", name).split()))
    if not cleaned:
        raise InputError("the subject's name is empty")
    if cleaned in (".", ".."):  # no URL can address these
        raise InputError("a subject's name cannot be just one or two dots")
    if _NOT_TEXT.search(cleaned):
        raise InputError(f"the name {name!r} holds control characters or bytes that are not text")
    return cleaned


def clean_consent(note: str) -> str:
    if not isinstance(note, str) or _NOT_TEXT.search(cleaned := " ".join(note.split())):
        raise InputError("a note of consent is plain text that says how the person agreed")
    if len(cleaned) > MAX_CONSENT_LENGTH:
        raise InputError(f"a note of consent is limited to {MAX_CONSENT_LENGTH} characters")
    return cleaned


def name_key(cleaned: str) -> str:
    """What clean names are compared by: full-width letters and ligatures equal plain ones."""
    return unicodedata.normalize("NFKC", cleaned)

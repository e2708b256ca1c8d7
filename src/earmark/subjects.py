"""What is typed about a person: their subject, display name, consent, details and expiry."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date

from earmark.errors import InputError

MAX_NAME_LENGTH = 200
MAX_CONSENT_LENGTH = 500
MAX_DETAILS = 50
MAX_DETAIL_LENGTH = 1000

# Unicode's default-ignorable characters and their kin, in three kinds. The first ride along when
# text is pasted. Persian, Indic, Mongolian and Japanese names spell with the second. The third
# print as a gap.
_STRAY = (
    "\u00ad\u034f\u061c\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff0-\ufffc"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e00ff\U000e01f0-\U000e0fff"
)
_SPELLING = "\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef"
_GAP = re.compile("(?:[^\\S\n]|[\u115f\u1160\u2800\u3164\uffa0\U0001d159])+")
_INVISIBLE = re.compile(f"[{_STRAY}{_SPELLING}]")
_UNNEEDED = re.compile(f"[{_STRAY}]|(?<![^\x00-\u036f])[{_SPELLING}]+")  # Latin needs none
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")  # U+FFFD: a lost letter

_APOSTROPHES = "'`‘’‚‛′‵ʹʻʼʽʾʿˈˊˋꞌ׳՚"
# Letters that are typed as others on a keyboard that lacks them, and Arabic's stretching stroke.
_PLAIN = {"ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ə": "e"}
_PLAIN |= {"ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "ٱ": "ا", "ـ": ""}
_PLAIN |= {"\ua7db": "ƛ"}  # Unicode 16 would fold ƛ to this, and so move it in stored indexes
# Combining classes that are vowels or viramas in Asian scripts, and so no accents.
_LETTER_MARKS = {0, 9, 84, 91, 103, 118, 129, 130, 132}
_LOOSE_HYPHEN = re.compile(r"(?<!\d)-|-(?!\d)")  # 1-23 and 12-3 are two staff numbers

_NEVER = {"", "-", "never", "none", "n/a"}
_TIME_OF_DAY = re.compile(r"(?:t|,? )\d\d?:\d\d.*")
_NUMERIC_DATE = re.compile(r"(\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)\.?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年년] ?(\d\d?)[-/.月월] ?(\d\d?)[.日일]?|(\d\d)(\d\d))")
_WORDED_DATE = re.compile(
    r"(?:[a-z]+day,? |(?:mon|tue|wed|thu|fri|sat|sun),? )?"
    r"(?:(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]{3,})|([a-z]{3,})[-/. ]+(\d\d?)(?:st|nd|rd|th)?)"
    r"[-/., ]+(\d{4}|\d\d)"
)
_MONTHS = "january february march april may june july august september october november december"


def clean_name(name: str) -> str:
    """A subject as it is stored and shown."""
    cleaned = _clean_text(name, "a subject's name", MAX_NAME_LENGTH)
    if not cleaned:
        raise InputError("the subject's name is empty" + (", or invisible" if name.strip() else ""))
    if name_key(cleaned) in (".", ".."):  # no URL can address these
        raise InputError("a subject's name cannot be just one or two dots")
    return cleaned


def clean_display_name(name: str) -> str:
    """The name to show beside a subject. Empty if there is none."""
    return _clean_text(name, "a display name", MAX_NAME_LENGTH)


def clean_consent(note: str) -> str:
    return _clean_text(note, "a note of consent", MAX_CONSENT_LENGTH)


def clean_details(details: Mapping[str, str]) -> dict[str, str]:
    """Labelled text about a person. An empty value is kept, as a correction removes by one."""
    if not isinstance(details, Mapping):
        raise InputError('details are labels with their text, as in {"ward": "3B"}')
    if len(details) > MAX_DETAILS:
        raise InputError(f"a person is limited to {MAX_DETAILS} details")
    cleaned: dict[str, str] = {}
    for typed, value in details.items():
        label = _clean_text(typed, "a detail's label", MAX_NAME_LENGTH)
        if not label:
            raise InputError("a detail needs a label")
        if label in cleaned:
            raise InputError(f"the detail {label} is given twice")
        cleaned[label] = _clean_text(value, f"the detail {label}", MAX_DETAIL_LENGTH)
    return cleaned


def parse_details(pairs: Iterable[str]) -> dict[str, str]:
    """Details from texts such as "ward=3B"."""
    details = {}
    for pair in pairs:
        label, equals, value = pair.partition("=")
        if not equals:
            raise InputError("write a detail as LABEL=TEXT, as in ward=3B")
        details[label] = value
    return clean_details(details)


def clean_expiry(expires: str | date, *, day_first: bool | None = None) -> str:
    """The last day on which a record holds, as YYYY-MM-DD. Empty if it never expires.

    A date such as 03/04/2027 is refused unless `day_first` says how to read it.
    """
    if isinstance(expires, date):
        return expires.isoformat()[:10]
    typed = _clean_text(expires, "an expiry date", 100)
    if typed.casefold() in _NEVER:
        return ""
    readings = date_readings(typed)
    days = sorted(set(readings.values()))
    if not days:
        cause = "a spreadsheet's day count" if re.fullmatch(r"\d{5}", typed) else "not a date"
        raise InputError(f"the expiry {typed} is {cause}; write it as YYYY-MM-DD")
    if len(days) == 1:
        return days[0].isoformat()
    if day_first is None:
        raise InputError(f"the expiry {typed} can be read two ways; write {days[0]} or {days[1]}")
    return readings[day_first].isoformat()


def date_readings(text: str) -> dict[bool | None, date]:
    """The days that a typed date can mean, by whether the day comes first (None: no matter)."""
    text = _TIME_OF_DAY.sub("", name_key(text).casefold())
    orders: dict[bool | None, tuple[str, ...]] = {}
    if match := _YEAR_FIRST.fullmatch(text):
        orders[None] = tuple(filter(None, match.groups()))
    elif match := _WORDED_DATE.fullmatch(text):
        day, word, year = match[1] or match[4], match[2] or match[3], match[5]
        for number, month in enumerate(_MONTHS.split(), 1):
            if month.startswith(word):
                orders[None] = (year, str(number), day)
    elif match := _NUMERIC_DATE.fullmatch(text):
        first, separator, second, year = match.groups()
        if separator == ".":  # countries that write dots put the day first
            orders[None] = (year, second, first)
        elif separator == "/" or len(year) == 4:  # 27-12-31 may begin with its year
            orders = {True: (year, second, first), False: (year, first, second)}
    readings = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError):
            readings[order] = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    return readings


def name_key(name: str) -> str:
    """A subject's identity. Full-width letters equal plain ones, and invisibles count for nothing.

    Line breaks are kept, so that many names can be keyed in one call.
    """
    if name.isascii():
        return name
    key = _GAP.sub(" ", unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)))
    return "\n".join(line.strip(" ") for line in key.split("\n"))


def loose_key(name: str) -> str:
    """What names are searched by: without case, accents, spacing, hyphens and apostrophes.

    Scripts are not transliterated, which would join distinct names that sound alike.
    """
    key = name_key(name)
    return _LOOSE_HYPHEN.sub("", key.translate(_FOLDS)) or key.strip()


class _Folds(dict[int, str]):
    """A table for str.translate that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        bare = _unaccented(_unaccented(chr(code)).casefold())
        self[code] = unicodedata.normalize("NFC", "".join(map(_plain, bare)))
        return self[code]


_FOLDS = _Folds()


def _unaccented(text: str) -> str:
    parts = unicodedata.normalize("NFD", text)
    return "".join(part for part in parts if unicodedata.combining(part) in _LETTER_MARKS)


def _plain(letter: str) -> str:
    if letter == " " or letter in _APOSTROPHES:
        return ""
    if unicodedata.category(letter) == "Pd":
        return "-"
    if letter.isdecimal():
        return str(int(letter))
    # Strokes and hooks do not decompose, but ø is named LATIN SMALL LETTER O WITH STROKE.
    base, marked, _ = unicodedata.name(letter, "").partition(" WITH ")
    if marked and base.startswith(("LATIN", "CYRILLIC")):
        with suppress(KeyError):
            letter = unicodedata.lookup(base)
    return _PLAIN.get(letter, letter)


def _clean_text(text: str, what: str, limit: int) -> str:
    """One line without stray invisible characters. Empty if nothing in it can be seen."""
    if not isinstance(text, str):
        raise InputError(f"{what} is text, not {type(text).__name__}")
    if len(text) > limit:
        raise InputError(f"{what} is limited to {limit} characters")
    spaced = _GAP.sub(" ", text.replace("\n", " "))
    cleaned = unicodedata.normalize("NFC", " ".join(_UNNEEDED.sub("", spaced).split()))
    if _NOT_TEXT.search(cleaned):
        raise InputError(f"{what} holds control characters or bytes that are not text: {text!r}")
    seen = any(unicodedata.category(letter) not in ("Mn", "Me", "Cf", "Zs") for letter in cleaned)
    return cleaned if seen else ""

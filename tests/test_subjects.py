"""Names, details and dates, as people and spreadsheets type them."""

import unicodedata
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark import InputError
from earmark.subjects import (
    clean_details,
    clean_display_name,
    clean_expiry,
    clean_name,
    loose_key,
    name_key,
)

INVISIBLE = "\u200b\u200c\u200d\u2063\u3164\uffa0\u2800\u115f\ufe0f\u034f\u180e\U000e0041"


@pytest.mark.parametrize(
    "name",
    ["", " \u200b", "a\x00b", "\x1b[2J", "a\udcff", "x" * 201, 7, "\u0301", INVISIBLE, *INVISIBLE],
)
def test_bad_names(name):
    with pytest.raises(InputError):
        clean_name(name)


@given(st.text(st.characters(categories=["L", "M", "N"]), max_size=10))
def test_every_unicode_form_of_a_name_has_one_key(name):
    forms = [unicodedata.normalize(form, f"a{name}") for form in ("NFC", "NFD", "NFKC", "NFKD")]
    assert len({name_key(clean_name(f" {form}\u200e")) for form in forms}) == 1


@pytest.mark.parametrize("mark", INVISIBLE)
@pytest.mark.parametrize("name", ["Ada King", "علی رضا"])
def test_an_invisible_character_makes_no_second_person(name, mark):
    for typed in (mark + name, name + mark, name.replace(" ", f"{mark} {mark}")):
        assert name_key(clean_name(typed)) == name_key(typed) == name_key(name)


def test_joiners_that_spell_a_name_are_kept():
    assert clean_name("علی\u200cرضا") == "علی\u200cرضا"
    assert clean_name("A\u200cda") == "Ada"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("ibrahim YILMAZ", "İbrahim Yılmaz"),
        ("ΠΑΠΑΔΟΠΟΥΛΟΣ", "Παπαδόπουλος"),
        ("obrien", "O’Brien"),
        ("O´Brien", "O'Brien"),
        ("soren lukasz dang", "Søren Łukasz Đặng"),
        ("STRAUSS", "Strauß"),
        ("anne marie", "Anne‑Marie"),
        ("семенов", "Семёнов"),
        ("احمد علی", "أَحْمَد علي"),
        ("山田太郎", "山田　太郎"),
        ("123", "١٢٣"),
    ],
)
def test_loose_keys_ignore_case_accents_spacing_and_apostrophes(typed, name):
    assert loose_key(typed) == loose_key(name)
    assert name_key(typed) != name_key(name)


@pytest.mark.parametrize(
    "names", [("李", "黎"), ("राम", "रमा"), ("कुमार", "कमार"), ("1-23", "12-3"), ("-", "'")]
)
def test_distinct_names_keep_distinct_loose_keys(names):
    assert loose_key(names[0]) != loose_key(names[1])


@pytest.mark.parametrize(
    "typed",
    [
        *["2027-12-31", " 2027/12/31 ", "2027-12-31 00:00:00", "2027-12-31T23:00:00Z", "20271231"],
        *["31/12/2027", "12/31/2027", "12/31/27 12:00 AM", "31.12.27", "31-12-2027", "31-Dec-27"],
        *["31st December 2027", "Friday, December 31, 2027", "2027年12月31日", "2027. 12. 31."],
        *[date(2027, 12, 31), datetime(2027, 12, 31, 9)],
    ],
)
def test_dates_as_they_are_typed(typed):
    assert clean_expiry(typed) == "2027-12-31"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/04/2027", "2027-03-04 or 2027-04-03"),
        ("46752", "day count"),
        *[(typed, "YYYY-MM-DD") for typed in ("2027-02-30", "27-12-31", "2027", "Dec-27", "soon")],
    ],
)
def test_an_unclear_date_is_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        clean_expiry(typed)


def test_a_known_order_settles_a_date():
    assert clean_expiry("03/04/2027", day_first=True) == clean_expiry("3.4.2027") == "2027-04-03"
    assert clean_expiry("Never") == clean_display_name("\u3164") == ""


def test_details_are_tidied_and_limited():
    assert clean_details({" ward\u200e": "3\nB ", "old": ""}) == {"ward": "3 B", "old": ""}
    for bad in ({"": "x"}, {"a": 1}, {"a": "x" * 1001}, {"a": "", "a ": ""}, ["a"]):
        with pytest.raises(InputError):
            clean_details(bad)

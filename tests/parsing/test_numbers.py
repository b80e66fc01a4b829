"""The signs and magnitudes of numbers in a page's text."""

import pytest

from celeriac.crawler.extraction.numbers import read_number

MINUS = "\N{MINUS SIGN}"


@pytest.mark.parametrize(
    "text", [f"{MINUS} 5,00 €", f"Rabatt {MINUS} € 5", "-kr 5", "-Rs. 5", "-₩5", "CHF-5.00", "5.00-", "5,00- €"]
)
def test_a_minus_may_stand_apart_from_its_digits(text):
    assert read_number(text) == -5


@pytest.mark.parametrize(
    "text", ["5,-", "Fr. 5.-", "5.00/-", "5-", "5-star", "5.00 -", "- $5.00", "- 5 apples", "SKU-5", "5.00-ish"]
)
def test_other_dashes_are_no_minus(text):
    assert read_number(text) == 5


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1½", 1.5), ("-2 ¾ in", -2.75), ("2700 K", 2700), ("273.25 K", 273.25), ("2.5m", 2.5), ("2T", 2)],
        *[("512 B", 512), ("1.5TB", 1.5), ("5 millilitres", 5), ("£5 m²", 5), ("5.25¹", 5.25), ("$5 Tea", 5)],
    ],
)
def test_fractions_count_and_units_do_not(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(
    ("text", "said"),
    [
        *[(text, "abbreviated") for text in ("3 millions", "5 Millionen", "2 Milliarden", "4 millones", "2 trillion")],
        *[(text, "abbreviated") for text in ("3 lakhs", "1.2 K", "1.5T", "1.5 B", "$2T", "£2.5m", "$50 K", "5 млн")],
        *[(text, "more than one") for text in ("10²", "5 - 10", "5.00-6.00")],
    ],
)
def test_a_number_in_doubt_is_an_error(text, said):
    with pytest.raises(ValueError, match=said):
        read_number(text)


@pytest.mark.parametrize("text", ["$5.00-", "€ 5.00-", "5.00\N{EN DASH}", "$5 T-Shirt", "€5 B&B", "$5 K-Cup", "$5¹"])
def test_what_follows_a_price_does_not_change_it(text):
    assert read_number(text) == 5

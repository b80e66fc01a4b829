"""Reads the number in a page's text, in any country's spelling, and refuses to guess."""

import re
import unicodedata
from decimal import Decimal

_DASH = r"[-\u2212\u2013]"
_CURRENCY = r"(?:[A-Z]{0,3}[$£¥\u20a0-\u20c0]|(?:CHF|EUR|GBP|USD|[Kk]r|Fr|R[Mps]|Kč|zł)\.?)"
# A hyphen and a space are no minus, since pages set them before a price, an item of a list or the end of a range.
_NUMBER = re.compile(
    rf"(?P<minus>^{_DASH}[A-Z]{{3}}\s?|(?<!\w)(?:(?:\u2212\s|{_DASH})(?:{_CURRENCY}\s?)?|{_CURRENCY}{_DASH}))?"
    r"(?P<digits>(?:(?<![\w.,])\.)?\d+(?:[.,]\d+|[ '\u2019\xa0\u2009\u202f]\d{3}(?!\d))*)"
    r"(?P<exponent>[eE][-+]?\d{1,3}(?!\w))?"
    r"(?:\s?(?P<fraction>[¼-¾⅐-⅞]))?"
)
_MAGNITUDE = re.compile(
    r"(?:[kKMB]|\s[kM]|\s?(?i:bn|mn|mio|mrd|ml[nd]|bln|trn|tsd|tausend|тыс|млн|млрд|(?:thousand|lakh|crore)s?"
    r"|(?:m|b|tr)il[lhj]?i?(?:[oó]n|ard|oen|ão|ões)(?:[eios]|e[nrs])?))\b|\s?[万萬億亿만억]"
)
# These are also kelvins, bytes, tonnes and metres, so they count only after a sum of money or a number such as 1.2.
_MAGNITUDE_OR_UNIT = re.compile(
    rf"{_CURRENCY}\s?[\d.,]+(?:\s?[KBT]|m|tn)(?![\w&-])|(?<![\d.,])\d\d?[.,]\d\d?(?:\s[KB]|T)(?![\w&-])"
)
# After a price with its currency in front, a raised digit is a footnote, and a dash is the start of a range.
_PRICE = re.compile(rf"{_CURRENCY}\s?\d")
_POWER = re.compile("⁻?[⁰¹²³⁴-⁹]")
_MINUS_AFTER = re.compile(rf"(?<=[.,]\d\d)[-\u2212]\s?(?:{_CURRENCY}|%)?\s*$")
# In threes, or in India's twos and a last three.
_GROUPED = re.compile(r"\d+|(?!0)\d{1,3}(_\d{3})+|(?!0)\d{1,2}(_\d{2})+_\d{3}")


def read_number(text: str, decimal: str | None = None, *, whole: bool = False) -> Decimal | None:
    """Returns the number in `text`, or None if it has none. Raises ValueError, with the reason, if it is ambiguous.

    `decimal` is the decimal mark, if known. `whole` says that no fraction is expected, so that 1,299 is in no doubt.
    """
    found = _NUMBER.search(text)
    if found is None:
        return None
    after_digits = "" if _PRICE.search(text) else text[found.end() :]
    if _NUMBER.search(text, found.end()) or (found["digits"].isdigit() and _POWER.match(after_digits)):
        raise ValueError("holds more than one number; pick one with regex")
    if _MAGNITUDE.match(text, found.end()) or _MAGNITUDE_OR_UNIT.search(text):
        raise ValueError("is an abbreviated number; keep it as text, or pick the digits with regex")
    digits = re.sub(r"[^\d.,]", "_", found["digits"])
    mark = decimal or _decimal_mark(digits, whole)
    before, _, after = digits.partition(mark) if mark else (digits, "", "")
    before = re.sub("[.,]", "_", before) or "0"
    if not _GROUPED.fullmatch(before) or not re.fullmatch(r"\d*", after):
        raise ValueError(f"is no number with decimal = {decimal!r}" if decimal else "is no number")
    number = Decimal(f"{before}.{after or 0}{found['exponent'] or ''}")
    if found["fraction"]:
        number += Decimal(unicodedata.numeric(found["fraction"]))
    is_negative = found["minus"] or (after_digits and _MINUS_AFTER.match(text, found.end()))
    return number.copy_negate() if is_negative else number


def _decimal_mark(digits: str, whole: bool) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1:
        return None
    if re.fullmatch(r"(?!0)\d{1,3}[.,]\d{3}", digits):
        if whole:
            return None
        raise ValueError("could be thousands or a fraction; set decimal to '.' or ','")
    return str(marks[-1])

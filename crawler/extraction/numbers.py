"""Reads the number in a page's text, in any country's spelling, and refuses to guess."""

import re
from decimal import Decimal

_NUMBER = re.compile(
    r"(?P<minus>^[-\u2212\u2013][A-Z]{3}\s?|(?<!\w)[-\u2212\u2013](?:[A-Z]{0,3}[$£€¥₹]\s?)?)?"
    r"(?P<digits>(?:(?<![\w.,])\.)?\d+(?:[.,]\d+|[ '\u2019\xa0\u2009\u202f]\d{3}(?!\d))*)"
    r"(?P<exponent>[eE][-+]?\d{1,3}(?!\w))?"
)
_MAGNITUDE = re.compile(r"([kKMB]|\s[kM]|\s?(?i:bn|mn|mio|mrd|thousand|million|billion|lakh|crore))\b|\s?[万億亿]")
# In threes, or in India's twos and a last three.
_GROUPED = re.compile(r"\d+|(?!0)\d{1,3}(_\d{3})+|(?!0)\d{1,2}(_\d{2})+_\d{3}")


def read_number(text: str, decimal: str | None = None, *, whole: bool = False) -> Decimal | None:
    """Returns the number in `text`, or None if it has none. Raises ValueError, with the reason, if it is ambiguous.

    `decimal` is the decimal mark, if known. `whole` says that no fraction is expected, so that 1,299 is in no doubt.
    """
    found = _NUMBER.search(text)
    if found is None:
        return None
    if _NUMBER.search(text, found.end()):
        raise ValueError("holds more than one number; pick one with regex")
    if _MAGNITUDE.match(text, found.end()):
        raise ValueError("is an abbreviated number; keep it as text, or pick the digits with regex")
    digits = re.sub(r"[^\d.,]", "_", found["digits"])
    mark = decimal or _decimal_mark(digits, whole)
    before, _, after = digits.partition(mark) if mark else (digits, "", "")
    before = re.sub("[.,]", "_", before) or "0"
    if not _GROUPED.fullmatch(before) or not re.fullmatch(r"\d*", after):
        raise ValueError(f"is no number with decimal = {decimal!r}" if decimal else "is no number")
    return Decimal(f"{'-' if found['minus'] else ''}{before}.{after or 0}{found['exponent'] or ''}")


def _decimal_mark(digits: str, whole: bool) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1:
        return None
    if re.fullmatch(r"(?!0)\d{1,3}[.,]\d{3}", digits):
        if whole:
            return None
        raise ValueError("could be thousands or a fraction; set decimal to '.' or ','")
    return str(marks[-1])

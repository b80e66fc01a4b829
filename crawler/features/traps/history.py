"""What a family's latest pages brought, and what follows from that."""

import re
from collections import defaultdict

from .families import Place

# The verdicts on a page.
CONTENT = b"c"
VIEW = b"v"
"""It is a sorted or filtered view, and shows something new."""
LEADS = (b"1", b"2", b"3")
"""It has a new link from which new content is likely to be so many steps away."""
UNREAD = b"?"
"""Its text was not read, and it is taken to have content."""
BARREN = b"b"
GROWTH = b"g"
"""It is barren, and so was the page on which it was found."""

FAMILY_PATIENCE = 24
SERIES_PATIENCE = 120
ARCHIVE_PATIENCE = 400
MAX_PATIENCE = 1000
"""How many barren pages in a row end a family; a series; a series of dates with content; and one with long gaps."""
MAX_VERDICTS = 2048
RECORD_BYTES = 4
_EARNED_BY_A_PAGE = 20
_SERIES_PAGES = 8
_RECENT = 16
_GROWTH_TO_WARN = 50
_NOTHING = BARREN + GROWTH
_GAP = re.compile(b"[%b]+" % _NOTHING)


def _barren_run(verdicts: bytes) -> int:
    return len(verdicts) - len(verdicts.rstrip(_NOTHING))


def _count_barren(verdicts: bytes) -> int:
    return verdicts.count(BARREN) + verdicts.count(GROWTH)


def _patience(verdicts: bytes, is_dated: bool) -> int:
    """Returns how many barren pages in a row end a series. An archive has gaps, which a list does not."""
    if not is_dated:
        return SERIES_PATIENCE
    earned = min(SERIES_PATIENCE + _EARNED_BY_A_PAGE * verdicts.count(CONTENT), ARCHIVE_PATIENCE)
    longest_gap = max(map(len, _GAP.findall(verdicts.rstrip(_NOTHING))), default=0)
    return min(max(earned, 3 * longest_gap), MAX_PATIENCE)


class History:
    """Reads a family's records, oldest first. A record is a page's series and then its verdict."""

    def __init__(self, records: bytes) -> None:
        self._records = records
        self.verdicts = records[RECORD_BYTES - 1 :: RECORD_BYTES]
        self._by_series: dict[bytes, bytearray] | None = None

    def add(self, place: Place, verdict: bytes) -> None:
        self._records += place.series + verdict
        self.verdicts += verdict
        if self._by_series is not None:
            self._by_series[place.series] += verdict

    def _of(self, place: Place) -> bytes:
        """Returns the verdicts on a series. A healthy family is never asked, so they are sorted out only now."""
        if self._by_series is None:
            self._by_series = defaultdict(bytearray)
            for at, verdict in zip(range(0, len(self._records), RECORD_BYTES), self.verdicts, strict=True):
                self._by_series[self._records[at : at + RECORD_BYTES - 1]].append(verdict)
        return bytes(self._by_series.get(place.series, b""))

    def is_series(self, place: Place) -> bool:
        """Tells whether enough pages of the URL's series were seen for it to be judged apart from its family."""
        return len(self._of(place)) >= _SERIES_PAGES

    def is_due(self, unread_ratio: float) -> bool:
        """Tells whether to read the next page. For each that had content, `unread_ratio` more go unread between two."""
        latest = self.verdicts[-4 * _RECENT :]
        if not self.verdicts.rstrip(UNREAD).endswith(CONTENT) or _count_barren(latest) >= 4:
            return True
        return self.verdicts.endswith(UNREAD * int(unread_ratio * self.verdicts.count(CONTENT)))

    def steps_to_content(self, place: Place) -> int | None:
        """Returns how far new content has lately been from pages like this one, or None if there was none near."""
        latest = (self._of(place) if self.is_series(place) else self.verdicts)[-_RECENT:]
        if len(latest) < _SERIES_PAGES or any(verdict in latest for verdict in (CONTENT, VIEW, UNREAD)):
            return 0
        return next((steps for steps, verdict in enumerate(LEADS, 1) if verdict in latest), None)

    def is_spent(self, place: Place, parent: Place | None) -> bool:
        """Tells whether a URL that was found on a barren page is no longer worth a request."""
        if _count_barren(self.verdicts) < FAMILY_PATIENCE:
            return False
        if not (self.is_series(place) or (place.is_dated and place == parent)):
            return self.is_all_barren()
        return any(_barren_run(each) >= _patience(each, place.is_dated) for each in (self._of(place), self.verdicts))

    def is_all_barren(self) -> bool:
        return _barren_run(self.verdicts) >= FAMILY_PATIENCE

    def is_mostly_barren(self) -> bool:
        """Tells whether half of the latest pages were barren, which is enough to stop sorting lists in new ways."""
        return 2 * _count_barren(self.verdicts[-FAMILY_PATIENCE:]) >= FAMILY_PATIENCE

    def is_growing(self) -> bool:
        """Tells whether many of the latest pages are barren ones that barren ones led to."""
        return self.verdicts[-4 * _GROWTH_TO_WARN :].count(GROWTH) >= _GROWTH_TO_WARN

"""Recognises crawler traps: URLs that a site can go on making for ever."""

from collections import Counter

MAX_URL_LENGTH = 8192
MAX_SEGMENT_REPEATS = 5


def trap(url: str) -> str | None:
    """Returns why a resolved URL is a trap, or None if it is not one."""
    if len(url) > MAX_URL_LENGTH:
        return f"the URL is longer than {MAX_URL_LENGTH} characters"
    if url.count("/") - len("//") <= MAX_SEGMENT_REPEATS:
        return None
    segments = url.partition("?")[0].split("/")[3:]
    if len(segments) - len(set(segments)) < MAX_SEGMENT_REPEATS:
        return None
    segment, count = Counter(segments).most_common(1)[0]
    return f"the segment {segment[:40]!r} stands {count} times in the path" if count > MAX_SEGMENT_REPEATS else None

"""Links that this process knows to be in a crawl's seen set. Most links on a page are, and so never reach Redis."""

_GENERATION = 32_000
UNKNOWN = 1 << 30
"""The level of a link that has not been met. It is deeper than any."""


class KnownLinks:
    """Holds the URLs that were last met, in two generations, so that its size has a bound and menus stay in it."""

    def __init__(self) -> None:
        self._young: dict[str, int] = {}
        self._old: dict[str, int] = {}

    def unknown(self, urls: list[str], level: int) -> list[str]:
        """Returns the URLs that have not been committed at `level` or nearer to the seeds."""
        young, old = self._young, self._old
        rest = [url for url in urls if young.get(url, UNKNOWN) > level]
        if old and (met_again := {url: old[url] for url in rest if old.get(url, UNKNOWN) <= level}):
            self.learn(met_again)
            return [url for url in rest if url not in met_again]
        return rest

    def learn(self, levels: dict[str, int]) -> None:
        if len(levels) < _GENERATION:
            self._young.update(levels)
        if len(self._young) >= _GENERATION:
            self._young, self._old = {}, self._young

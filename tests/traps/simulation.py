"""Crawls a site that is a function from a path to HTML, with the judge alone: no Redis, no workers and no HTTP."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from celeriac.crawler.features.traps.families import place_of
from celeriac.crawler.features.traps.judge import Judge, Visit
from celeriac.crawler.features.traps.memory import Memory
from celeriac.crawler.frontier.tables import Writes
from celeriac.crawler.parsing.visible import visible_text
from celeriac.crawler.urls.canonical import Canonicalizer

from ..inputs.pages import page

ORIGIN = "http://site.example"
canonical = Canonicalizer().canonical


@dataclass
class Simulation:
    """Goes breadth first. A batch knows nothing of what the batch after it finds, as in a crawl."""

    site: object
    skips_traps: bool = True
    batch_size: int = 16
    crashes: bool = False
    """Whether each batch is parsed twice, the first time without its commit."""
    fetched: list = field(default_factory=list)
    warnings: set = field(default_factory=set)
    table: dict = field(default_factory=dict)
    pages_read: int = 0
    _left: set = field(default_factory=set)

    def run(self, seed="/", limit=3000):
        self.queue, self._seen, self._claims = deque([(ORIGIN + seed, None)]), {canonical(ORIGIN + seed)}, set()
        while self.queue and len(self.fetched) < limit:
            writes = Writes()
            judge = Judge(Memory(lambda keys: self.table, self._write, writes), canonical, self.skips_traps)
            batch = [self.queue.popleft() for _ in range(min(self.batch_size, len(self.queue)))]
            batch = [entry for entry in batch if not self._is_skipped(judge, *entry)]
            if self.crashes:
                self._lose(batch)
            for url, parent in batch:
                self._visit(judge, url, parent)
            self._write(writes)
        return self

    def _write(self, writes):
        for write in writes:
            self.table[write.key] = (self.table.get(write.key, b"") + write.value)[-write.number :]

    def _lose(self, batch):
        judge = Judge(Memory(lambda keys: self.table, self._write, Writes()), canonical, self.skips_traps)
        for url, parent in batch:
            response = page(self.site(url.removeprefix(ORIGIN)) or "", url=url)
            judge.judge(Visit(url, parent, partial(visible_text, response), response.scanned.links.copy))

    def _is_skipped(self, judge, url, parent):
        if self.skips_traps and judge.is_trap(url, parent):
            self._left.add(url)
            return True
        if not self.skips_traps or (bare := judge.sessions.page_of(url)) == url:
            return False
        is_claimed = bare in self._claims
        self._claims.add(bare)
        return is_claimed or judge.sessions.was_fetched(url)

    def _visit(self, judge, url, parent):
        self.fetched.append(url.removeprefix(ORIGIN))
        html = self.site(url.removeprefix(ORIGIN))
        response = page(html or "", url=url)
        links = [link for link in response.scanned.links if link.startswith(ORIGIN)]

        def text():
            self.pages_read += 1
            return visible_text(response) if html else None

        if html and parent and (name := judge.sessions.learn(url, parent, text)):
            self.warnings.add(name)
        is_barren = judge.judge(Visit(url, parent, text, lambda: links))
        if is_barren and judge.is_growing_trap(url, parent):
            self.warnings.add(place_of(url).family)
        if self.skips_traps and is_barren:
            traps = judge.traps_among(links, url)
            links = [link for link in links if link not in traps]
        elif self.skips_traps:
            self.queue += [(link, url) for link in judge.vouch_for(lambda: links, url) if link in self._left]
        for link in links:
            if canonical(link) not in self._seen:
                self._seen.add(canonical(link))
                self.queue.append((link, url))

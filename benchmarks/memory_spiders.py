"""The spiders that `memory.py` gives its workers."""

import os
import random

import celeriac


class LargeItems(celeriac.Spider):
    def extract(self, response):
        yield {"url": response.url, "blob": os.urandom(2_500_000).hex()}


class Endless(celeriac.Spider):
    def find_links(self, response):
        return [response.url.rpartition("/")[0] + f"/{random.getrandbits(330)}.html" for _ in range(200)]

"""The spider of the `selectors` race. `peers/run_scrapy.py` has its twin."""

from collections.abc import Iterator
from typing import Any

import celeriac


class FiveFields(celeriac.Spider):
    def extract(self, response: celeriac.Response) -> Iterator[Any]:
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "heading": response.css("h1::text").get(),
            "sections": response.css("h2::text").getall(),
            "first": response.css("p::text").get(),
            "code": response.css("pre::text").get(),
        }

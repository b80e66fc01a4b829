import pytest

from celeriac.crawler.fetching.protocol import FetchError, Terms
from celeriac.crawler.request import Request

LOOPBACK = ("127.0.0.0/8", "::1/128")


def terms(**changes):
    return Terms(**{"timeout": 60, "max_bytes": 1 << 20, "wants_body": lambda status, headers: True} | changes)


def get(fetcher, request, **changes):
    return fetcher.fetch(Request(request) if isinstance(request, str) else request, terms(**changes))


def refusal(fetcher, request, **changes):
    with pytest.raises(FetchError) as caught:
        get(fetcher, request, **changes)
    assert "\n" not in str(caught.value)
    return caught.value

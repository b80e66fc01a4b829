"""Which headers a request takes along when it is redirected."""

import pytest

from celeriac import Request
from celeriac.crawler.stages.parse.redirects import redirected

PLAIN = {"Accept-Language": "de", "Referer": "http://a.example/", "X-Requested-With": "XMLHttpRequest"}
CREDENTIALS = dict.fromkeys(("Authorization", "Cookie", "X-API-Key", "Private-Token", "X-CSRFToken", "Host"), "x")


@pytest.mark.parametrize(
    ("target", "kept"),
    [
        ("http://a.example/b", PLAIN | CREDENTIALS),
        ("https://a.example/", PLAIN | CREDENTIALS),
        ("http://a.example:8000/", PLAIN),
        ("http://www.a.example/", PLAIN),
        ("https://b.example/", PLAIN),
    ],
)
def test_only_credentials_stay_behind(target, kept):
    assert dict(redirected(Request("http://a.example/", headers=PLAIN | CREDENTIALS), 302, target).headers) == kept


@pytest.mark.parametrize(("status", "headers"), [(303, {}), (307, {"Content-Type": "application/json"})])
def test_what_describes_a_body_goes_with_it(status, headers):
    assert dict(redirected(Request("http://a.example/", json={}), status, "http://b.example/").headers) == headers

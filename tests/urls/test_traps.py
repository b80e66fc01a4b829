import pytest

from celeriac.crawler.urls.traps import MAX_URL_LENGTH, trap

AT = "http://a.example"


@pytest.mark.parametrize(
    "rest", ["/", "/x" * 5 + "/", "/page/99999?from=" + "/x" * 9, "/a/b/c/d/e/f/g/h" * 2, "/a.example" * 5]
)
def test_honest_urls_are_no_traps(rest):
    assert trap(AT + rest) is None


@pytest.mark.parametrize("rest", ["/x" * 6, "/x/y" * 5 + "/x?q"])
def test_a_segment_that_keeps_coming_back(rest):
    assert trap(AT + rest) == "the segment 'x' stands 6 times in the path"


def test_length():
    longest = f"{AT}/".ljust(MAX_URL_LENGTH, "x")
    assert trap(longest) is None
    assert trap(longest + "x") == "the URL is longer than 8192 characters"

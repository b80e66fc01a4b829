import pytest

from celeriac.crawler.control.starting import check_options
from celeriac.settings.errors import BadInput
from celeriac.settings.spec import Spec


@pytest.mark.parametrize(
    ("text", "size"),
    [("10,000,000", 10**7), ("1_000", 1000), (" 1.5 GB ", 15 * 10**8), ("2MiB each", 2 << 20), ("500.", 500)],
)
def test_a_size_is_read_whole(text, size):
    assert Spec.check({"max_bytes": text}).max_bytes == size


@pytest.mark.parametrize("text", ["1,5GB", "1,500MB", "10,00", "1.000.000", "1'000", "1.GB", "1GB 500MB"])
def test_a_size_that_would_be_cut_off_is_refused(text):
    with pytest.raises(BadInput, match=r"max_bytes: .* is no size"):
        Spec.check({"max_bytes": text})


@pytest.mark.parametrize(("keep", "is_warned"), [("6M", True), ("6m", False)])
def test_a_time_to_keep_that_looks_like_months_is_warned_of(caplog, keep, is_warned):
    assert check_options({"keep": keep}) == {"keep": 360}
    assert ("minutes, not months" in caplog.text) == is_warned

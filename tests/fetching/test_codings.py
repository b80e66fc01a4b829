import random
import zlib

import pytest

from celeriac.crawler.fetching.codings import decoders


@pytest.mark.parametrize("wbits", [31, 15, -15], ids=["gzip", "zlib", "raw"])
@pytest.mark.parametrize("words", [3, 300])
def test_a_stream_cut_anywhere_counts_as_finished_only_with_all_its_text(wbits, words):
    text = " ".join(random.Random(1).choices(["crawl", "page", "link", "queue", "é"], k=words)).encode()
    packed = zlib.compress(text, wbits=wbits)
    trailer = {31: 8, 15: 4, -15: 0}[wbits]
    for length in range(1, len(packed) + 1):
        [decoder] = decoders("gzip")
        unpacked = b"".join(decoder.feed(packed[:length]))
        assert decoder.finished == (length >= len(packed) - trailer)
        assert unpacked == text or not decoder.finished

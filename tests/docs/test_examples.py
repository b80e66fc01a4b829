import tomllib
from contextlib import closing
from types import SimpleNamespace

import pytest

from celeriac.settings.spec import Spec
from tests.docs.examples import DOCS, PROXY_PORT, REDIS_PORT, SHOP_PORT, examples_in, run_page, unprinted
from tests.support.ports import free_port
from tests.support.proxies import ProxyServer

PAGES = ["tutorial", "spiders", "recipes", "scrapy", "rules", "seeds", "outputs", "fetchers"]
PAGES += ["indexing", "watching", "archiving", "links", "browser"]


@pytest.fixture
def ports():
    shop = SimpleNamespace(host="127.0.0.1", port=free_port())
    with closing(ProxyServer(shop, login="crawler:s3cret")) as proxy:
        yield {SHOP_PORT: shop.port, REDIS_PORT: free_port(), PROXY_PORT: proxy.server_address[1]}


@pytest.mark.timeout(420)
@pytest.mark.parametrize("name", PAGES)
def test_examples_work_as_pasted(name, shell, ports):
    run_page(DOCS / f"{name}.md", shell, ports)


@pytest.mark.parametrize("name", PAGES)
def test_no_example_file_goes_unused(name):
    examples = examples_in((DOCS / f"{name}.md").read_text())
    for place, example in enumerate(examples):
        # Django finds an app's files by itself.
        if example.file and "/" not in example.file:
            uses = (example.file, f"from {example.file.removesuffix('.py')} import")
            assert any(use in later.code for later in examples[place + 1 :] for use in uses), example.file


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ("```sh\nfalse\necho on\n```", "line 4 failed"),
        ("```python\nraise KeyError\n```", "line 4 failed"),
        ("```sh\necho 120\n```\n\n```text\n20\n```", "line 4 shows '20'"),
        ("```toml\na = 1\n```", "line 4 is no named file"),
    ],
)
def test_a_broken_example_is_not_passed_over(blocks, complaint, shell, ports):
    # The comment keeps the runner from serving the shop, and the proxy answers on its port.
    page = shell.write("page.md", f"```sh\n# celeriac demo --serve\n```\n{blocks}\n")
    with pytest.raises((AssertionError, ValueError), match=complaint):
        run_page(page, shell, {SHOP_PORT: ports[PROXY_PORT]})


def test_the_spec_of_the_login_page_is_valid():
    example = examples_in((DOCS / "logins.md").read_text())[0]
    options = {name: value for name, value in tomllib.loads(example.code).items() if name != "seeds"}
    assert Spec.check(options).login.written_secrets == []


def test_shown_lines_must_come_whole_and_in_order():
    assert unprinted(["a ... c", "d"], "a  b c\nother\nd\n") is None
    assert unprinted(["d", "a"], "a\nd\n") == "a"
    assert unprinted(["a", "a"], "a\n") == "a"

import pytest

from tests.docs.examples import DOCS, REDIS_PORT, SHOP_PORT, run_page
from tests.support.ports import free_port

RECEIVER_PORT = 8766


@pytest.mark.long
def test_its_examples_work_as_pasted(shell):
    run_page(DOCS / "service.md", shell, {port: free_port() for port in (SHOP_PORT, REDIS_PORT, RECEIVER_PORT)})

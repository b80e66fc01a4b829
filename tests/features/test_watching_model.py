"""Follows a shop that changes and fails at random, and checks the index that its changes build."""

import random

import pytest

from tests.support.sites import Answer, html, moved

from .test_watching import RULES, changes, shop, with_tokens

TROUBLES = [Answer(status=500), Answer(status=403), moved("/login")]


@pytest.mark.timeout(300)
@pytest.mark.parametrize("seed", [pytest.param(n, marks=() if n == 7 else pytest.mark.long) for n in range(40)])
def test_an_index_loses_nothing_that_is_there_and_is_right_after_each_whole_crawl(command, site, name, tmp_path, seed):
    chance, web = random.Random(seed), site()
    (tmp_path / "shop.toml").write_text(RULES)
    words = web.url, "--spec", "shop.toml", "--changed-only", "--key", "sku", "--name", name, "--retries", 0
    rows, index = [(f"first{n}", 1) for n in range(10)], {}
    for night in range(25):
        for n in range(chance.randrange(4)):
            rows.insert(chance.randrange(len(rows)), (f"night{night}-{n}", 1))
        for _ in range(chance.randrange(4) if len(rows) > 6 else 0):
            rows.pop(chance.randrange(len(rows)))
        for place in chance.sample(range(len(rows)), 2):
            rows[place] = rows[place][0], chance.randrange(2)
        if chance.random() < 0.3:
            chance.shuffle(rows)
        prices, is_whole = dict(rows), not night or chance.random() < 0.6
        routes = shop(prices)
        web.routes = (with_tokens(routes) if seed % 2 else routes) | {"/login": html("Log in")}
        if not is_whole:
            web.routes[chance.choice(list(routes)[1:])] = chance.choice(TROUBLES)
        records = command.crawl(*words, "--no-adapt").records
        changes(records, "sku")
        for record in records:
            sku = record["sku"]
            assert (record["change"] == "new") == (sku not in index), (night, record)
            if record["change"] == "gone":
                assert sku not in prices, (night, record)
                del index[sku]
            else:
                assert index.get(sku) != record["price"], (night, record)
                index[sku] = record["price"]
        assert index == prices or not is_whole, night

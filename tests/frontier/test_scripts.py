import re

import pytest

from celeriac import Error
from celeriac.crawler.common.exceptions import OUR_BUG, diagnose
from celeriac.crawler.frontier import keys, scripts
from celeriac.crawler.frontier.crawl_record import CrawlRecord

NAMES = sorted(path.stem for path in scripts.LUA.glob("*.lua"))


def line_named(place):
    file, number = place.split(":")
    return (scripts.LUA.parent / file).read_text().splitlines()[int(number) - 1]


def defined_in(name):
    return set(re.findall(r"^local (?:function )?(\w+)", scripts.load(name)[1], re.MULTILINE))


@pytest.mark.parametrize("name", NAMES)
def test_a_script_lists_the_arguments_that_it_reads_and_its_reply(name):
    head = (scripts.LUA / f"{name}.lua").read_text().partition("\n\n")[0].replace("\n--   ", " ")
    listed = re.search(r"^-- Arguments: (.*)\.\n-- Reply: \S", head, re.MULTILINE)[1]
    code = re.sub(r"--.*", "", scripts.load(name)[1])
    assert set(listed.split(", ")) == (set(re.findall(r"\bargs\.(\w+)", code)) - {"lag"} or {"none"})


@pytest.mark.parametrize("name", NAMES)
def test_redis_compiles_each_script(server, name):
    digest, source = scripts.load(name)
    assert server.client.script_load(source) == digest


def test_a_script_gets_only_the_definitions_that_it_uses():
    assert {"find_batch", "load_record"} <= defined_in("renew")
    assert not {"end_batch", "write_records", "load_gate"} & defined_in("renew")


def test_every_field_that_python_reads_in_a_crawls_record_is_one_of_the_scripts():
    source = "".join(path.read_text() for path in scripts.LUA.rglob("*.lua"))
    at_first = re.search(r"function new_crawl_record.*?\nend", source, re.DOTALL)[0]
    written = {*re.findall(r"(\w+) =", at_first), *re.findall(r"\brecord\.(\w+)", source)}
    assert CrawlRecord.__annotations__.keys() - written == set()


def test_an_error_names_the_line_of_the_script(rig):
    with pytest.raises(Error, match="table expected") as caught:
        rig.store.run("renew")
    [place] = set(re.findall(r"lua/\S+\.lua:\d+", str(caught.value)))
    assert "pairs(args.batches)" in line_named(place)


def test_a_script_that_fails_is_a_bug_of_ours_but_one_that_is_not_permitted_is_not(rig):
    def as_a_worker_sees_it(script, **args):
        with pytest.raises(Error) as caught:
            rig.store.run(script, **args)
        return diagnose(caught.value.with_traceback(None))  # the frames of a test would count as a user's

    said, trace = as_a_worker_sees_it("renew")
    assert said.startswith(OUR_BUG)
    assert "lua/renew.lua" in trace
    rig.redis.execute_command("ACL", "SETUSER", "default", "-get")
    try:
        said, trace = as_a_worker_sees_it("pause", crawl="x")
    finally:
        rig.redis.execute_command("ACL", "SETUSER", "default", "+get")
    assert re.match(r"Redis at \S+ refused a command.*lua/pause\.lua", said)
    assert trace is None


def test_an_error_names_the_line_of_the_library_and_the_script_that_ran_it(rig):
    rig.redis.rpush(keys.CRAWL + "x", "no record")
    with pytest.raises(Error, match=r"WRONGTYPE.*lua/pause\.lua") as caught:
        rig.store.run("pause", crawl="x")
    assert "call('GET', key)" in line_named(re.search(r"lua/lib/\S+\.lua:\d+", str(caught.value))[0])

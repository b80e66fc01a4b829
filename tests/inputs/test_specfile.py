import pytest

from celeriac.settings.errors import BadInput
from celeriac.settings.spec import Spec
from celeriac.settings.specfile import MAX_SPEC_BYTES, read_spec


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_spec(folder / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.TOML", 'Max-Depth = 2\r\n[domains."a.example"]\r\nDelay = 3\r\nheader = {X-Key = "é"}\r\n'),
        ("s.yml", "max-depth: 2\ndelay:\ndomains:\n  a.example:\n    DELAY: 3\n    header: {X-Key: é}\n"),
        ("s.json", '{"MAX_DEPTH": 2, "domains": {"a.example": {"delay": 3, "header": {"X-Key": "é"}}}}'),
    ],
)
def test_every_format_gives_the_same_keys(tmp_path, name, text, encoding):
    expected = {"max_depth": 2, "domains": {"a.example": {"delay": 3, "header": {"X-Key": "é"}}}}
    assert read(tmp_path, name, text, encoding) == expected


def test_the_users_own_names_are_kept(tmp_path):
    spec = read(tmp_path, "s.toml", 'arg = {My-Key = 1}\n[[rules]]\n[rules.fields]\nList-Price = "b"\nname = "h1"')
    assert spec == {"arg": {"My-Key": 1}, "rules": [{"fields": {"List-Price": "b", "name": "h1"}}]}


def test_yaml_takes_no_text_for_something_else(tmp_path):
    spec = read(tmp_path, "s.yaml", "sitemaps: yes\narg: {country: no, zip: 01234, at: 1:30, on: 2026-01-31, n: 1.5}")
    assert spec["arg"] == {"country": "no", "zip": "01234", "at": "1:30", "on": "2026-01-31", "n": 1.5}
    assert Spec.check(spec).sitemaps is True


def test_yaml_keeps_every_character_of_what_is_typed_into_a_form(tmp_path):
    text = "Login: {fields: {phone: +4917012, stay: true}}\nactions:\n- {fill: a, value: 3.10}\n- scroll: 2\n"
    assert read(tmp_path, "s.yaml", text + "arg: {value: 3.10}") == {
        "login": {"fields": {"phone": "+4917012", "stay": True}},
        "actions": [{"fill": "a", "value": "3.10"}, {"scroll": 2}],
        "arg": {"value": 3.1},
    }


def test_yaml_anchors_and_merges(tmp_path):
    spec = read(tmp_path, "s.yaml", "domains:\n a.org: &slow {delay: 5, proxy: p}\n b.org: {<<: *slow, delay: 9}")
    assert spec["domains"]["b.org"] == {"delay": 9, "proxy": "p"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
MISTAKES = [
    ("s.toml", "delay = 1\nscope = host\n", "line 2"),
    ("s.json", '{\n"delay": 1,,}', "line 2"),
    ("s.yaml", "delay: 1\n\tscope: host\n", "line 2"),
    ("s.yaml", "delay: 1\ndelay: 2\n", "line 2: the key 'delay' is given twice"),
    ("s.json", '{"delay": 1, "delay": 2}', "'delay' is given twice"),
    ("s.toml", "max-depth = 1\nmax_depth = 2", "'max_depth' is given twice"),
    ("s.yaml", "delay: !!python/name:os.getcwd", "line 1: the tag"),
    ("s.yaml", "rules:\n- each: #main\n  fields: {a: b}", "line 2: .*in quotes"),
    ("s.yaml", "rules:\n- fields:\n    a: b\n    price: #price\n", "line 4: .*in quotes"),
    ("s.yaml", BOMB, "aliases"),
    ("s.yaml", "a: &a [*a]", "nested too deeply"),
    ("s.json", "[]", "table of keys"),
    ("s.ini", "a", r"\.toml"),
    ("s.toml", "#" * (MAX_SPEC_BYTES + 1), "4 MiB"),
    ("s.toml", '[[rules]]\n[rules.fields]\na = "b"\nmax_depth = 2', r"'max_depth' is below.*rules\[0\].fields"),
    ("s.toml", '[[rules]]\n[rules.fields]\na = "b"\nscope = "domain"', r"'scope' is below"),
    ("s.toml", '[domains."a.org"]\ndelay = 1\nseeds = ["a.org"]', "'seeds' is below"),
    ("s.toml", '[domains."a.org".header]\nX-Key = "a"\noutput = "a.csv"', "'output' is below"),
    ("s.toml", "[domains.shop.example]\ndelay = 1", r'\[domains."shop.example"\]'),
]


@pytest.mark.parametrize(("name", "text", "cause"), MISTAKES, ids=[cause for *_, cause in MISTAKES])
def test_a_mistake_names_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)

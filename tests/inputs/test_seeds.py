import io
import re
from pathlib import Path

import pytest

from celeriac.crawler.urls.seed import parse_seed
from celeriac.crawler.urls.seeds import read_seeds
from celeriac.settings.errors import BadInput

A, B = "https://a.example/", "https://b.example/"


def read(folder, content, name="seeds.csv", column=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_seeds(str(folder / name), column)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" HTTP://Example.org/a#top ", "http://example.org/a"),
        ("example.org\u200b", "https://example.org/"),
        ("example.co.za:8443/a?b=c", "https://example.co.za:8443/a?b=c"),
        ("my-shop.co.za", "https://my-shop.co.za/"),
        ("localhost:8000", "https://localhost:8000/"),
        ("192.0.2.1", "https://192.0.2.1/"),
        ("[2001:db8::1]:81", "https://[2001:db8::1]:81/"),
        ("bücher.de", "https://xn--bcher-kva.de/"),
        ("medium.com/@ann", "https://medium.com/@ann"),
        ("http://wiki/a b", "http://wiki/a%20b"),
    ],
)
def test_a_seed_is_resolved(text, url):
    assert parse_seed(text) == url


@pytest.mark.parametrize(
    "text",
    [
        "ftp://a.org",
        "mailto:a@a.org",
        "a.b@a.org",
        "shop",
        "42",
        "3.14",
        "1.2.3",
        "john.smith",
        "",
        "http://",
        "/a.org",
    ],
)
def test_what_is_no_seed_is_named(text):
    with pytest.raises(BadInput, match=re.escape(repr(text))):
        parse_seed(text)


def test_a_message_is_short_and_shows_no_password():
    with pytest.raises(BadInput) as caught:
        parse_seed("ftp://ann:hunter2@a.org/\x1b" + "x" * 500)
    assert len(str(caught.value)) < 150
    assert not re.search("hunter2|\x1b", str(caught.value))


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.txt", "seeds"])
@pytest.mark.parametrize(
    "content",
    [
        f"\ufeffMy sites:\r\n# a comment\r\n {A} # first\r\n\r\n{B}\r\n{A}",
        "a.example\rb.example\r",
        "1,a.example\n2,b.example\n",
        "#N/A,a.example\n#1,a comment\n#DIV/0!,b.example\n",
        "#,Domain\n1,a.example\n2,b.example\n",
        "Rank,Domain,TLD,IDN_Domain\n1,a.example,example,a.example\n2,b.example,example,b.example\n",
        f"sep=;\nName;Link\nSmith, Ltd;{A}\n;\nB;{B}\n",
        f"Name\tURL\r\nZoë\t{A}\r\n東京\t{B}\r\n".encode("utf-16"),
        f"Café;{A}\nB;{B}\n".encode("cp1252"),
        f'"two\nlines, ""quoted""","{A}"\n"B", "{B}"\n',
        f'"{A}"\n"{B}"\n',
        f'name,url\n"# Shops, by size",\nAcme,{A}\n"#2 Pencils, Inc",{B}\n',
        f'name,url\n# a comment,"unclosed\nAcme,{A}\nB",{B}\n',
        f"url,name\n{A},Acme\n#https://c.example/,Closed\n{B},Bob\n",
        f'name,url\n"unclosed,{A}\n"B",{B}\n',
        f"{A},5\n{B},7\n",
        "https://a.example,Ann\nhttps://b.example,Bob\n",
        "ann@c.org,a.example\nbob@c.org,b.example\n",
        "ann.smith,a.example\nbob.jones,b.example\n",
        f"ann.green,{A}\nbob.black,{B}\n",
        "Logo URL,Domain\nhttps://c.org/1,a.example\nhttps://c.org/2,b.example\n",
        f"Referrer,URL\nhttps://c.org/1,{A}\nReferrer,URL\nhttps://c.org/2,{B}\n",
        f"From https://ranks.example/ today,\n,\nName,URL\nA,{A}\nB,{B}\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, content, name):
    seeds = read(tmp_path, content, name)
    assert (seeds.urls, seeds.problems) == ([A, B], [])


@pytest.mark.parametrize(
    ("name", "head", "urls"),
    [
        ("a.csv", "", [f"{A}@1.5,2.5", B, f"{B}x;y"]),
        ("a.txt", "", [f"{A}@1.5,2.5", f"{B}@3,4"]),
        ("a.csv", "url\n", [f"{A}@1.5,2.5", f"{B}@3,4"]),
        ("a.csv", "", [f"{A}x;session=1", f"{B}x;session=2"]),
        ("a.txt", "", [f"{A}?from=c.org,d.org"]),
    ],
)
def test_a_plain_list_keeps_the_delimiters_in_its_urls(tmp_path, name, head, urls):
    assert read(tmp_path, head + "\n".join(urls), name).urls == urls


@pytest.mark.parametrize(
    ("content", "urls", "warning"),
    [
        (f"{A}x,1\n{B}x,2\n", [f"{A}x", f"{B}x"], "line 1: the ',' .* taken as the end of a cell.*'url'"),
        (f"{A}\n{B}x;2\n", [A, f"{B}x;2"], "line 2: the ';' .* taken as part of the URL.*'sep=;'"),
        (f"Source,https://ranks.example/\nName,URL\nA,{A}\n", [A], "line 1: its URL stands above the header"),
        (f"{A},Ann\nunknown,Site\n{B},Bob\n", [B], "line 1: its URL stands above the header"),
    ],
)
def test_a_choice_between_two_readings_is_told(tmp_path, content, urls, warning):
    seeds = read(tmp_path, content)
    [problem] = seeds.problems
    assert seeds.urls == urls
    assert re.search(warning, problem)


@pytest.mark.parametrize(("first", "urls"), [("url", [f"{A}x,1", f"{B}x"]), ("sep=,", [f"{A}x", f"{B}x"])])
def test_a_first_line_settles_the_doubt(tmp_path, first, urls):
    seeds = read(tmp_path, f"{first}\n{A}x,1\n{B}x\n")
    assert (seeds.urls, seeds.problems) == (urls, [])


@pytest.mark.parametrize("column", [None, "url", "2"])
def test_a_row_that_is_taken_for_a_comment_is_told(tmp_path, column):
    seeds = read(tmp_path, f"name,url\nAcme,{A}\n#1 Plumbing,{B}\n", column=column)
    [problem] = seeds.problems
    assert seeds.urls == [A]
    assert re.search("line 3: .*taken for a comment.*quotes", problem)


def test_a_bad_line_is_reported_by_number_and_stops_nothing(tmp_path):
    seeds = read(tmp_path, f"htp://c.org\n{A}\n\noops\n{A}x {B}x\n{B}\n", "s.txt")
    assert seeds.urls == [A, B]
    assert [re.search(r"s\.txt line (\d+): '", problem)[1] for problem in seeds.problems] == ["1", "4", "5"]


@pytest.mark.parametrize("content", [f"URL\noops\n{A}", f"n,URL\n1,oops\n2,{A}"])
def test_a_bad_first_row_below_a_header_is_no_title(tmp_path, content):
    [problem] = read(tmp_path, content).problems
    assert "line 2: 'oops'" in problem


def test_line_numbers_count_the_lines_inside_a_cell(tmp_path):
    [problem] = read(tmp_path, f'note,url\n"a\nb",{A}\nnone,\n').problems
    assert problem.endswith("line 4: the URL column is empty")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ("name,age\nAnn,3\n", "holds no URL"),
        (b"PK\x03\x04sheet", "not a text file"),
        (b"a.example\0\1", "not a text file"),
        (f"from,to\n{A},{B}\n", r"columns 1 \('from'\) and 2 \('to'\) both"),
        (f"{A},{B}\n{B},{A}\n", "columns 1 and 2 both.*--seed-column"),
        (f"{A}x,1\n{B}x,2\n", "part of a URL or the end of a cell"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=f"mine.*{cause}"):
        read(tmp_path, content, "mine")


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.txt"])
@pytest.mark.parametrize(
    ("content", "column"),
    [
        (f"URL;Home  Page\nc.org;{A}\nd.org;{B}\n", " home page"),
        (f"from,to\nc.org,{A}\nfrom,to\nd.org,{B}\n", "TO"),
        (f"Shop,\nFrom https://c.org/,\n\nLogo,Shop\nc.org,{A}\nd.org,{B}\n", "shop"),
        (f"Shop\nShop|Logo\n{A}|c.org\n{B}|d.org\n", "shop"),
        (f"sep=;\nShop;Logo, large\n{A};c.org\n{B};d.org\n", "shop"),
        (f"2025,2026\nc.org,{A}\nd.org,{B}\n", "2026"),
        (f"Shop\n{A}\n{B}\n", "shop"),
        (f"from,to\nc.org,{A}\nd.org,{B}\n", "2"),
        (f"URL\tOther\nc.org\t{A}\nd.org\t{B}\n", "2"),
        ("https://c.org/x,a.example\nhttps://c.org/y,b.example\n", "2"),
        (f"{A}\n{B}\n", "1"),
    ],
)
def test_a_column_is_chosen_by_heading_or_number(tmp_path, content, column, name):
    seeds = read(tmp_path, content, name, column)
    assert (seeds.urls, seeds.problems) == ([A, B], [])


@pytest.mark.parametrize(
    ("content", "column", "cause"),
    [
        (f"from,to\n{A},{B}\n", "too", "has no column 'too'; its columns are 1 'from', 2 'to'"),
        (f"from,to\n{A},{B}\n", "3", "has no column '3'; its columns are"),
        (f"from,to\n{A},{B}\n", "0", "has no column '0'"),
        (f"{A},{B}\n", "to", "no header row, so give a number from 1 to 2"),
        (f"{A}\n{B}\n", "2", "has no column '2'; it is a plain list"),
        (f"to,To\n{A},{B}\n", "to", "columns 1 and 2 are both headed 'to'"),
        (f"name,url\nAnn,{B}\n", "name", "column 'name' holds no URL"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(tmp_path, content, column, cause):
    with pytest.raises(BadInput, match=f"seeds.csv.*{cause}"):
        read(tmp_path, content, column=column)


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_path_that_is_no_file_is_named(tmp_path: Path, name):
    with pytest.raises(BadInput, match=re.escape(str(tmp_path / name))):
        read_seeds(str(tmp_path / name))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a.example\nnope\n")))
    seeds = read_seeds("-")
    assert seeds.urls == [A]
    assert seeds.problems[0].startswith("standard input line 2: 'nope'")


@pytest.mark.parametrize("line", [f"{A} Home page", f"{A},{B}"])
def test_a_line_with_more_than_a_url_is_reported(tmp_path, line):
    seeds = read(tmp_path, f"{A}1\n{line}\n{A}2\n", "s.txt")
    assert (seeds.urls, len(seeds.problems)) == ([f"{A}1", f"{A}2"], 1)


def test_words_after_a_url_are_warned_of(tmp_path):
    seeds = read(tmp_path, f"{A}a Home page\n{B}\n", "s.txt")
    assert seeds.urls == [f"{A}a%20Home%20page", B]
    assert [problem.partition("s.txt ")[2][:24] for problem in seeds.problems] == ["line 1: the words after "]

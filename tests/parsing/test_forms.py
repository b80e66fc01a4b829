"""`response.submit`, against what the HTML standard has a browser send."""

import pytest

import celeriac
from celeriac.testing import response

URL = "https://shop.example/find/here?old=1"


def sent(controls, fields=None, attributes='method="post"', **options):
    return response(URL, f"<form {attributes}>{controls}</form>").submit(fields, **options)


@pytest.mark.parametrize(
    ("controls", "body"),
    [
        ('<input name=a value="x y&amp;z"><input value=nameless><input name=b>', "a=x+y%26z&b="),
        ("<input type=checkbox name=a checked><input type=checkbox name=b><input type=radio name=c>", "a=on"),
        ("<input name=a disabled><fieldset disabled><legend><input name=b></legend><input name=c></fieldset>", "b="),
        ("<select name=a><option disabled>0<option> one  two <option>3</select>", "a=one+two"),
        ("<select name=a multiple><option selected>1<option>2<option selected value=c>3</select>", "a=1&a=c"),
        ("<select name=a multiple><option>1</select><select name=b></select>", ""),
        ("<textarea name=a>\nZoë\nb</textarea>", "a=Zo%C3%AB%0D%0Ab"),
        ("<button type=button name=a></button><input type=reset name=b><button name=c value=1></button>", "c=1"),
        ("<input type=image name=a><input type=submit name=b>", "a.x=0&a.y=0"),
        ("<template><input name=a></template><input name=b form=other><input type=file name=c>", "c="),
    ],
)
def test_a_forms_own_values(controls, body):
    assert sent(controls).body.decode() == body


def test_fields_keep_their_places_and_may_tick_repeat_remove_or_add():
    controls = "<input name=a value=1><input type=checkbox name=b value=yes><input name=c><input name=d value=4>"
    fields = {"new": 5, "d": None, "c": ["x", "y"], "b": True}
    assert sent(controls, fields).body == b"a=1&b=yes&c=x&c=y&new=5"


def test_a_get_replaces_the_query_in_the_pages_encoding():
    page = response(
        URL, b"<meta charset=windows-1252><form><input name=q></form>", headers={"Content-Type": "text/html"}
    )
    request = page.submit({"q": "é→"})
    assert (request.method, request.url) == ("GET", "https://shop.example/find/here?q=%E9%26%238594%3B")


def test_a_button_may_overrule_its_form_and_another_origin_learns_no_path():
    buttons = "<button name=a></button><button id=b name=b formmethod=post formaction=//pay.example/></button>"
    request = sent(buttons, attributes="", click="#b", meta={"n": 1})
    assert (request.method, request.url, request.body, request.meta) == (
        "POST",
        "https://pay.example/",
        b"b=",
        {"n": 1},
    )
    assert (request.headers["Referer"], request.headers["Origin"]) == ("https://shop.example/", "https://shop.example")
    assert sent(buttons, click=False).body == b""


def test_a_multipart_form_is_the_same_request_each_time():
    first, second = (sent("<input name=a value=1>", attributes="method=post enctype=multipart/form-data") for _ in "12")
    assert first.body == second.body
    assert b'name="a"\r\n\r\n1\r\n' in first.body
    assert first.headers["Content-Type"].startswith("multipart/form-data; boundary=")


def test_which_form():
    page = response(URL, "<form action=/0></form><div><form action=/1 id=f></form></div><input form=f name=q>")
    chosen = [page.submit(form=form).url[20:] for form in (None, 1, "div", page.css("#f")[0])]
    assert chosen == ["/0", "/1?q=", "/1?q=", "/1?q="]
    assert page.submit({"q": 1}).url.endswith("/1?q=1")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"form": "#none"}, "no form that matches '#none', among its 1"),
        ({"form": "a["}, "is no CSS selector"),
        ({"click": "#none"}, "no enabled submit button"),
        ({"fields": {"a": b"bytes"}}, "no file can be sent"),
        ({"fields": ["a"]}, "are a mapping"),
        ({"attributes": "action=javascript:go()"}, "no http or https URL"),
    ],
)
def test_mistakes_are_named(options, said):
    with pytest.raises(celeriac.BadInput, match=said):
        sent("<input name=a>", **options)


def test_links_are_followed_by_selector():
    page = response(URL, '<a href="a#part">A</a><a name="top"></a><img src="/i.png">')
    urls = ["https://shop.example/find/a", "https://shop.example/i.png"]
    for links in ({"css": "a, img"}, {"xpath": "//@href | //@src"}, {"hrefs": ["a", "/i.png"]}):
        assert [request.url for request in page.follow_all(**links)] == urls
    assert [page.follow(page.css("a")[0]).url, page.download(page.css("img")[0]).url] == urls
    assert page.urljoin("a#part") == urls[0] + "#part"
    for mistake in (lambda: page.follow(page.css("a")), lambda: page.follow(page.css("a")[1]), page.follow_all):
        with pytest.raises(celeriac.BadInput):
            mistake()


HIDDEN, BOX = "<input type=hidden name=a value=0>", "<input type=checkbox name=a value=1 checked>"


@pytest.mark.parametrize(
    ("controls", "ticked", "body"),
    [
        (HIDDEN + BOX, True, b"a=0&a=1"),
        (HIDDEN + BOX, False, b"a=0"),
        (BOX + HIDDEN, True, b"a=1&a=0"),
        (BOX + HIDDEN, False, b"a=0"),
    ],
)
def test_a_box_leaves_the_hidden_field_of_its_name_alone(controls, ticked, body):
    assert sent(controls, {"a": ticked}).body == body


@pytest.mark.parametrize("before", ["", "<input name=x><script>'<input>'</script><noscript><input name=y></noscript>"])
def test_a_misnested_form_goes_on_to_its_end_tag(before):
    form = "<div><form method=post><input name=u></div><div><input type=hidden name=csrf value=T></div></form>"
    page = response(URL, f"{before}{form}<input name=after><form><input name=other></form>")
    assert page.submit({"u": "me"}).body == b"u=me&csrf=T"

"""What the browser does on a page: actions, shadow roots, cookies, and the requests that the page makes."""

import pytest

from celeriac.crawler.fetching.browser.auto import has_work_for, is_filled_by_scripts
from celeriac.crawler.fetching.browser.pacing import LocalGate, MustWait, Pacer
from celeriac.crawler.fetching.cookies import cookie_changes
from celeriac.crawler.fetching.protocol import Drawing, Turn
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.settings.actions import plain_actions
from celeriac.settings.errors import BadInput
from tests.fetching.calls import get, refusal
from tests.fetching.test_browser import browser, script
from tests.support.sites import Answer, html, in_turn, plain

__all__ = ["browser"]

SHOP = """<body><ol></ol><button id=more>More</button><select><option>S<option>L</select>
<form action=/found><input name=q></form><script>
  const add = (text) => document.querySelector("ol").insertAdjacentHTML("beforeend", `<li style="height:900px">${text}`);
  let clicks = 0, scrolls = 0;
  setTimeout(() => add("late"), 600);
  more.onclick = () => fetch("/rows").then(() => { add(`click${++clicks}`); if (clicks == 2) more.disabled = true; });
  onscroll = () => clicks == 2 && scrolls < 2 && scrollY + innerHeight >= document.body.scrollHeight - 50 && add(`scroll${++scrolls}`);
</script>"""  # noqa: E501


def acting(*actions):
    return {"drawing": Drawing(plain_actions(list(actions))), "timeout": 120}


def test_actions_run_in_order(browser, site):
    web = site({"/": Answer(SHOP), "/rows": plain("")})
    actions = [{"wait_for": "li"}, {"click": "#more", "repeat": 9}, {"scroll": 9}, {"fill": "select", "value": "L"}]
    response = get(browser, web.url, **acting(*actions, {"script": "add(document.querySelector('select').value)"}))
    assert response.css("li::text").getall() == ["late", "click1", "click2", "scroll1", "scroll2", "L"]


def test_an_action_may_lead_to_another_page_of_the_origin(browser, site, monkeypatch):
    monkeypatch.setenv("CELERIAC_SECRET_WORD", "leek")
    web = site({"/": Answer(SHOP), "/found?q=leek": script("document.title = 'Found'")})
    response = get(browser, web.url, **acting({"fill": "input", "value": "${WORD}"}, {"press": "Enter"}))
    assert (response.url, response.title) == (web.url + "found?q=leek", "Found")


def test_an_action_that_fails_is_named(browser, site):
    web = site({"/": html("Home", "http://elsewhere.test/")})
    for action, said in [
        ({"script": "nothing()"}, 'action 1, script = "nothing()", failed: '),
        ({"click": "a"}, 'action 1, click = "a", failed: it leads to http://elsewhere.test/'),
    ]:
        error = refusal(browser, web.url, **acting(action))
        assert (error.reason, str(error)[: len(said)]) == ("action", said)


@pytest.mark.long
def test_an_element_that_never_comes_is_named(browser, site):
    error = refusal(browser, site({"/": html("Home")}).url, **acting({"wait_for": "#never"}) | {"timeout": 15})
    assert str(error).startswith('action 1, wait_for = "#never", failed: it had not ended')


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ({"clik": "a"}, "did you mean"),
        ({"click": "a", "press": "x"}, "this has click and press"),
        ({"click": "a[["}, r"a\[\["),
        ({"fill": "input"}, "fill and value go together"),
        ({"scroll": 1, "repeat": 2}, "repeat goes with click"),
    ],
)
def test_a_bad_action_is_refused(action, said):
    with pytest.raises(BadInput, match=said):
        plain_actions([action])


def test_shadow_roots_cookies_and_shared_files(browser, site):
    code = """
        const root = host.attachShadow({mode: "open"});
        root.innerHTML = "<p>before <slot></slot></p><div></div>";
        root.lastChild.attachShadow({mode: "open"}).innerHTML = "<a href=/deep>deep</a>";
        document.title = document.cookie; document.cookie = "new=2"; document.cookie = "old=; Max-Age=0";"""
    tags = "<script src=/own.js></script><link rel=stylesheet href=/look.css><script src=/lost.js></script>"
    web = site({"/app.js": Answer(code, kind="text/javascript"), "/look.css": Answer("", kind="text/css")})
    web.routes["/own.js"] = Answer("", headers={"Cache-Control": "no-store"}, kind="text/javascript")
    web.routes["/"] = html("", extra=f"{tags}<div id=host>slotted</div><script src=/app.js></script>")
    jar = cookie_changes(web.url, ["old=1"])
    for _ in range(2):
        response = get(browser, web.url, drawing=Drawing(jar=lambda: jar))
    assert (response.title, response.content().split()) == ("old=1", ["before", "slotted", "deep"])
    assert response.links == [web.url + "deep"]
    assert response.headers.getlist("Set-Cookie") == ["new=2; Path=/", "old=; Path=/; Max-Age=0"]
    assert sorted(web.paths) == ["/", "/", "/app.js", "/look.css", "/lost.js", "/own.js", "/own.js"]


def test_a_pages_request_waits_out_a_short_refusal_and_a_long_one_puts_the_page_off(browser, site):
    page = script("fetch('/data').then(r => r.text()).then(t => document.title = t)")
    short, long = (Answer(status=429, headers={"Retry-After": wait}) for wait in ("1", "300"))
    web = site({"/": page, "/data": in_turn(short, plain("Data"), long)})
    assert get(browser, web.url).title == "Data"
    assert web.visits[2].at - web.visits[1].at >= 1
    response = get(browser, web.url)
    assert (response.status, response.headers["Retry-After"]) == (429, "300")
    assert get(browser, web.url, drawing=Drawing(is_last_try=True)).title == "Blank"


def test_a_page_is_held_for_its_turn_but_not_for_ever():
    gate, held, answer = LocalGate(), [], Response(Request("http://a.test/"), 200)
    turns = iter([Turn(0.01, is_reserved=True), Turn(), Turn(61, is_reserved=True)])
    gate.ask = lambda domain, reserves: next(turns)
    pacer = Pacer(gate, "a.test", held.append)
    assert pacer.send(lambda: answer) is answer
    assert held == [pytest.approx(0.01)]
    with pytest.raises(MustWait):
        pacer.send(lambda: answer)


MENU = "<header><a href=/>Shop</a></header><h1>Our roots</h1>"


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<div id=root></div><script src=a.js></script>", True),
        (f"{MENU}<a href=/help>Help</a><div id='app'></div><script src=a.js></script>", True),
        (f"{MENU}<a href=/2>Next</a><script>document.write(rows)</script>", True),
        (f"{MENU}<a href=/2>Next</a><noscript>Enable JavaScript</noscript><script src=a.js></script>", True),
        (f"{MENU}<a href=/2>Next</a><script src=stats.js></script>", False),
        ("<div id=root><p>Drawn on the server <a href=/2>on</a></div><script src=a.js></script>", False),
        (f"<p>{'Some words. ' * 200}<div id=app></div><script src=a.js></script>", False),
        ("<div id=root></div>", False),
    ],
)
def test_which_pages_auto_draws(page, expected):
    assert is_filled_by_scripts(page) is expected


def test_auto_draws_a_page_only_if_an_action_has_work_on_it():
    actions = [{"wait_for": "li"}, {"click": "#more", "repeat": 3}]
    assert [has_work_for(actions, page) for page in ("<li>", "<p>", "<li id=more>")] == [False, True, True]

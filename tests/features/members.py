"""A site with a login, whose sessions last for a number of pages."""

import threading
from urllib.parse import parse_qs

from tests.support.sites import Answer, html, moved, pages

PASSWORD = "ro0t&veg"
MARK = '<a id="out" href="/logout">Leave</a> <a href="/bye">Sign out</a>'
FORM = """<form action="/search"><input name="q"></form>
<form method="post" action="/login"><input type="hidden" name="token" value="t0ken">
<input name="user"><input type="password" name="pass"><button>Go</button></form>"""


class Members:
    """`lapsed` is what a visitor with no session gets. A new login ends the session before it."""

    def __init__(self, site, count=12, lasts=1000, lapsed=None):
        self.pages = {path: Answer(page.body + MARK) for path, page in pages(count, width=4).items()}
        self.titles = sorted(f"N{n}" for n in range(count))
        self.lasts, self.lapsed = lasts, lapsed or moved("/login?next=/")
        self.tries = self.logins = self.left = 0
        self._lock = threading.Lock()
        self.web = site({"/login": self.log_in, "/login?next=/": self.log_in, "/logout": self.end, "/bye": self.end})
        self.web.otherwise = self.serve
        self.url, self.form = self.web.url, FORM

    def login(self, password=PASSWORD, **more):
        return {"url": f"{self.url}login", "fields": {"user": "reader", "pass": password}, "logged_in": "#out"} | more

    def log_in(self, visit):
        if visit.method == "GET":
            return html("Log in", extra=self.form)
        with self._lock:
            self.tries += 1
            if parse_qs(visit.body.decode()) != {"token": ["t0ken"], "user": ["reader"], "pass": [PASSWORD]}:
                return html("Log in", extra=f'<p class="error">No such member.</p>{self.form}')
            self.logins, self.left = self.logins + 1, self.lasts
            return moved("/", headers={"Set-Cookie": f"session={self.logins}"})

    def end(self, visit):
        self.left = 0
        return self.lapsed

    def serve(self, visit):
        with self._lock:
            if f"session={self.logins}" not in visit.headers.get("Cookie", "").split("; ") or self.left <= 0:
                return self.lapsed
            self.left -= 1
        page = self.pages.get(visit.path, Answer(status=404))
        return page(visit) if callable(page) else page

"""Flower's templates and ours as one set, with Crawls in Flower's navigation."""

from pathlib import Path

from tornado.template import Loader, Template

_OURS = Path(__file__).with_name("templates")
_TABS = '<ul class="app-nav navbar-nav">'


class Templates(Loader):
    def _create_template(self, name: str) -> Template:
        path = _OURS / name if (_OURS / name).exists() else Path(self.root, name)
        text = path.read_text("utf-8")
        if name == "navbar.html":
            text = text.replace(_TABS, _TABS + '{% include "crawls-tab.html" %}', 1)
        return Template(text, name=name, loader=self)

"""Finds a page's form, and works out the fields that a browser would send for it.

lxml's `form_values` comes close. It leaves out buttons and the controls that name their form from outside, and it
sends those in a disabled fieldset.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cssselect import SelectorError
from lxml.html import HtmlElement
from parsel import Selector
from turbohtml import TokenType

from ...settings.errors import BadInput
from .html import WHITE_SPACE
from .selectors import SOURCES
from .tags import all_tokens

Pairs = list[tuple[str, str]]

_CONTROLS = ("input", "select", "textarea", "button")
_BUTTONS = ("submit", "image", "reset", "button")
_BOXES = ("checkbox", "radio")


def kind_of(control: HtmlElement) -> str:
    """Returns a control's type as the DOM has it, such as `text`, `checkbox`, `select` or `submit`."""
    written = control.get("type", "").strip().lower()
    if control.tag == "button":
        return written if written in ("reset", "button") else "submit"
    return (written or "text") if control.tag == "input" else str(control.tag)


def select(page: Selector, css: str) -> list[HtmlElement]:
    try:
        return [each.root for each in page.css(css) if isinstance(each.root, HtmlElement)]
    except SelectorError as error:
        raise BadInput(f"{css!r:.80} is no CSS selector: {error}") from None


class HtmlForm:
    """A form element, and the enabled controls that belong to it, in the page's order."""

    def __init__(self, element: HtmlElement) -> None:
        self.element = element
        self.controls: list[HtmlElement] = []

    @property
    def names(self) -> set[str]:
        return {name for control in self.controls if (name := control.get("name"))}

    def of_kind(self, *kinds: str) -> list[HtmlElement]:
        return [control for control in self.controls if kind_of(control) in kinds]

    def named(self, *kinds: str) -> list[str]:
        """Returns the names of its controls of these types."""
        return [name for control in self.of_kind(*kinds) if (name := control.get("name"))]

    def button(self, page: Selector, click: str | bool, fields: Mapping[str, Any]) -> HtmlElement | None:
        """Returns the button that `click` selects. For True that is one that `fields` names, or else the first."""
        buttons = self.of_kind("submit", "image")
        if isinstance(click, str):
            wanted = select(page, click)
            if (button := next((each for each in buttons if each in wanted), None)) is None:
                raise BadInput(f"the form has no enabled submit button that matches {click!r:.80}")
            return button
        named = [each for each in buttons if each.get("name") in fields]
        exact = [each for each in named if each.get("value", "") == fields[each.get("name", "")]]
        return (exact or named or buttons)[0] if click and buttons else None

    def values(self, fields: Mapping[str, Any], button: HtmlElement | None) -> Pairs:
        """Returns what is sent when `fields` are filled in and the button is pressed. Unknown fields come last."""
        pairs, left = [], dict(fields)
        switched = {name for name in self.named(*_BOXES) if isinstance(fields.get(name), bool)}
        for control in self.controls:
            name, kind = control.get("name", ""), kind_of(control)
            # True and False are meant for a box, and not for the hidden field that shares its name.
            is_filled = name in fields and (name not in switched or kind in _BOXES)
            if is_filled and name in left:
                pairs += _filled(name, left.pop(name), control)
            elif control is button and kind == "image":
                pairs += [(f"{name}.{axis}" if name else axis, "0") for axis in "xy"]
            elif name and not is_filled and (control is button or kind not in _BUTTONS):
                pairs += [(name, value) for value in _own_values(control)]
        return pairs + [pair for name, value in left.items() for pair in _filled(str(name), value, None)]


def _filled(name: str, value: Any, control: HtmlElement | None) -> Pairs:
    if isinstance(value, bool) and control is not None and kind_of(control) in _BOXES:
        return [(name, control.get("value", "on"))] if value else []
    values = value if isinstance(value, list | tuple | set) else [value]
    if any(isinstance(each, bytes | Mapping) or hasattr(each, "read") for each in values):
        raise BadInput(f"the form's field {name!r:.60} takes text, a number or a list of those; no file can be sent")
    return [(name, str(each)) for each in values if each is not None]


def _own_values(control: HtmlElement) -> list[str]:
    match kind_of(control):
        case "checkbox" | "radio":
            return [control.get("value", "on")] if "checked" in control.attrib else []
        case "select":
            return list(_selected(control))
        case "textarea":
            return [control.text_content().removeprefix("\r").removeprefix("\n")]
        case "file":
            return [""]
    return [control.get("value", "")]


def _selected(control: HtmlElement) -> Iterator[str]:
    options = list(control.iter("option"))
    enabled = [each for each in options if not each.xpath("@disabled | parent::optgroup/@disabled")]
    chosen = [each for each in options if "selected" in each.attrib]
    if "multiple" not in control.attrib:
        chosen = chosen[-1:] or (enabled[:1] if control.get("size", "").strip() in ("", "0", "1") else [])
    for option in filter(set(enabled).__contains__, chosen):
        yield option.get("value", WHITE_SPACE.sub(" ", option.text_content()).strip(" "))


def forms_of(page: Selector) -> list[HtmlForm]:
    if not isinstance(root := page.root, HtmlElement):
        return []
    inert = {each for holder in root.iter("template", "datalist") for each in holder.iter("form", *_CONTROLS)}
    for fieldset in root.iterfind(".//fieldset[@disabled]"):
        legend = fieldset.find("legend")
        inert.update(each for child in fieldset if child is not legend for each in child.iter(*_CONTROLS))
    forms = {element: HtmlForm(element) for element in root.iter("form") if element not in inert}
    by_id = {element.get("id"): element for element in reversed(forms)}
    open_forms = _open_forms(root, SOURCES.get(page, ""))
    for control in root.iter(*_CONTROLS):
        named = control.get("form")
        owner = next(control.iterancestors("form"), open_forms.get(control)) if named is None else by_id.get(named)
        if owner in forms and control not in inert and "disabled" not in control.attrib:
            forms[owner].controls.append(control)
    return list(forms.values())


def _open_forms(root: HtmlElement, source: str) -> dict[HtmlElement, HtmlElement | None]:
    """Returns the form whose end tag is still to come at each control. A stray `</div>` ends it only in the tree."""
    if all(next(control.iterancestors("form"), None) is not None for control in root.iter(*_CONTROLS)):
        return {}
    elements, form, found = root.iter("form", *_CONTROLS), None, {}
    for token in all_tokens(source):
        if token.type is TokenType.END_TAG and token.tag == "form":
            form = None
        elif token.type is TokenType.START_TAG and token.tag in ("form", *_CONTROLS):
            if (element := next(elements, None)) is None or element.get("name") != token.attr("name"):
                break  # the two parsers disagree from here on
            found[element] = form = element if token.tag == "form" else form
    return found


def find_form(page: Selector, wanted: str | int | Selector | None, names: Collection[str]) -> HtmlForm:
    """Returns the form that is `wanted`, or that lies in or around that. Of several, the one with most `names` wins."""
    forms = every = forms_of(page)
    if isinstance(wanted, int):
        forms = forms[wanted:][:1]
    elif isinstance(wanted, str | Selector):
        marks = select(page, wanted) if isinstance(wanted, str) else [wanted.root]
        marks = [mark for mark in marks if isinstance(mark, HtmlElement)]
        near = {form for mark in marks for form in (*mark.iter("form"), *mark.iterancestors("form"))}
        forms = [form for form in forms if form.element in near]
    elif wanted is not None:
        raise BadInput(f"form is CSS, a number or one selector, not {wanted!r:.80}")
    if not forms:
        which = f" that matches {wanted!r:.80}, among its {len(every)}" if every else ""
        raise BadInput(f"the page has no form{which}")
    return max(forms, key=lambda form: len(form.names.intersection(names)))

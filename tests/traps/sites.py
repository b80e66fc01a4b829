"""Made-up sites. Each builder returns a function from a path to HTML, and the real pages' paths."""

import calendar
import itertools
import random
import re
from datetime import date, timedelta
from functools import cache
from urllib.parse import parse_qsl, urlencode

GERMAN = ["Jänner", "Feber", "März", "April", "Mai", "Juni", "Juli", "August", "Sept.", "Okt.", "Nov.", "Dez."]
FACETS = {
    "colour": ["red", "green", "white", "purple"],
    "season": ["spring", "summer", "autumn"],
    "soil": ["clay", "sand", "loam", "chalk"],
    "height": ["1", "2", "3", "4", "5"],
    "sort": ["name", "price", "age"],
    "show": ["grid", "list"],
}
_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
_noise = random.Random(0)
_PLANTS = [{name: _noise.choice(FACETS[name]) for name in list(FACETS)[:4]} for _ in range(120)]


@cache
def word(seed):
    return "".join(random.Random(str(seed)).choices(_SYLLABLES, k=4))


def prose(seed, vocabulary=None, space=" "):
    draw = random.Random(str(seed))
    return space.join(draw.choices(vocabulary, k=30) if vocabulary else [*draw.choices(_SYLLABLES, k=20), word(seed)])


def html(title, body="", *links):
    """Every page has a clock, a timing and a token, as an application's pages do."""
    anchors = "".join(f'<li><a href="{link}">more</a>' for link in ("/", *links))
    clock = f"{_noise.randrange(24)}:{_noise.randrange(10, 60)}:{_noise.randrange(10, 60)}"
    stamp = f"Made at {clock} in {_noise.random() * 99:.2f} ms, request 7{_noise.getrandbits(96):024x}"
    return f"<title>{title}</title><h1>{title}</h1><div>{body}</div><ul>{anchors}</ul><p>{stamp}</p>"


def with_news(start, rest, real=()):
    """A home page that leads to twenty articles and to `start`. The function `rest` answers all other paths."""
    pages = {f"/news/{word(n)}": html(word(n), prose(n)) for n in range(20)}
    pages["/"] = html("Home", "", *pages, start)
    return lambda path: pages.get(path) or rest(path), {*pages, *real}


def numbers(path):
    return [int(number) for number in re.findall(r"\d+", path)]


def calendar_in_query(names=calendar.month_name[1:]):
    def month(path):
        [n] = numbers(path)
        return html(f"{names[n % 12]} {n // 12}", "No events.", f"/events?month={n - 1}", f"/events?month={n + 1}")

    return with_news("/events?month=24300", month)


def calendar_in_german():
    return calendar_in_query(GERMAN)


def calendar_with_days():
    def answer(path):
        year, month, *day = numbers(path)
        if day:
            return html(f"{date(year, month, *day):%A %d %B %Y}", "Nothing today.", f"/cal/{year}/{month}")
        weeks = calendar.monthcalendar(year, month)
        grid = "".join("<tr>" + "".join(f"<td>{day or ''}" for day in week) for week in weeks)
        around = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
        days = [f"/cal/{year}/{month}/{day}" for week in weeks for day in week if day]
        title = f"{calendar.month_name[month]} {year}"
        return html(title, f"<table>{grid}</table>", *days, *(f"/cal/{y}/{m + 1}" for y, m in around))

    return with_news("/cal/2025/3", answer)


def calendar_with_views():
    def answer(path):
        query = dict(parse_qsl(path.partition("?")[2]))
        day = date.fromisoformat(query["date"])
        changes = [{"date": day + timedelta(step)} for step in (-7, -1, 1, 7)]
        changes += [{"view": view} for view in ("day", "week")] + [{"room": room} for room in ("hall", "barn", "yard")]
        return html(f"Bookings, {day:%d.%m.%Y}", "All free.", *(f"/book?{urlencode(query | new)}" for new in changes))

    return with_news("/book?date=2025-03-05", answer)


def _plants(chosen, page, link_to):
    plants = [n for n, own in enumerate(_PLANTS) if all(chosen.get(name, own[name]) == own[name] for name in own)]
    random.Random(chosen.get("sort", "")).shuffle(plants)
    shown = plants[page * 10 : page * 10 + 10]
    links = [link_to(chosen | {name: value}, 0) for name, values in FACETS.items() for value in values]
    links += [link_to(chosen, page + 1)] * (len(plants) > page * 10 + 10)
    body = f"<p>{len(plants)} plants in {' and '.join(chosen.values())}" + "".join(
        f"<p>{word(n)} {n}.50" for n in shown
    )
    return html("Plants", body, *links, *(f"/plant/{word(n)}" for n in shown))


def _shop(start, listing):
    plants = {f"/plant/{word(n)}": html(word(n), prose(("plant", n))) for n in range(120)}
    return with_news(start, lambda path: plants.get(path) or listing(path), plants)


def filters_in_query():
    def listing(path):
        chosen = dict(parse_qsl(path.partition("?")[2]))
        page = int(chosen.pop("page", 0))
        return _plants(chosen, page, lambda new, page: "/shop?" + urlencode(new | ({"page": page} if page else {})))

    return _shop("/shop", listing)


def filters_in_path():
    def listing(path):
        segments = path.split("/")[2:]
        chosen = dict(zip(segments[::2], segments[1::2], strict=True))
        page = int(chosen.pop("page", 0))

        def link_to(new, page):
            return "/".join(["/shop", *itertools.chain(*new.items()), *(["page", str(page)] if page else [])])

        return _plants(chosen, page, link_to)

    return _shop("/shop", listing)


def endless_paging(past_the_end=lambda page: []):
    posts = {f"/post/{n}": html(word(n), prose(("post", n))) for n in range(200)}

    def listing(path):
        [page] = numbers(path)
        shown = list(posts)[page * 5 : page * 5 + 5] or past_the_end(page)
        body = f"<p>Showing {page * 5 + 1}-{page * 5 + 5} of 200" + "".join(f"<p>{word(path)}" for path in shown)
        return html(f"Blog, page {page + 1}", body, *shown, f"/blog?page={page + 1}")

    return with_news("/blog?page=0", lambda path: posts.get(path) or listing(path), posts)


def paging_that_starts_again():
    return endless_paging(lambda page: [f"/post/{(page * 5 + n) % 200}" for n in range(5)])


def nested_return_links():
    def answer(path):
        back = urlencode({"back": path})
        return html("Sign in", "Who are you?", f"/account?do=login&{back}", f"/account?do=join&{back}")

    return with_news("/account?do=login", answer)


def session_ids(form="/doc/{page}?sid={id}"):
    """Every link has a new id. The real pages are given by the word that their paths hold."""
    pages = {word(n): n for n in range(150)}

    def answer(path):
        n = next((pages[each] for each in re.findall("[a-z]+", path) if each in pages), 0)
        onward = [word(m) for m in (0, 1, 2, n // 2, 2 * n + 1, 2 * n + 2) if m < len(pages)]
        return html(
            word(n), prose(n), *(form.format(page=each, id=f"a{_noise.getrandbits(60):015}") for each in onward)
        )

    return answer, set(pages) - {word(0)}


def shop_of_like_pages(list_path="/list?page={}", item_path="/item?id={}", text="Screw {} x {} mm"):
    pages = {"/": html("Shop", "", list_path.format(0))}
    for n in range(150):
        items = {item_path.format(n * 5 + m): html(text.format(n, m), prose("screw")) for m in range(5)}
        pages |= items | {list_path.format(n): html("Screws", "", *items, list_path.format(min(n + 1, 149)))}
    return pages.get, set(pages)


def shop_in_one_script():
    return shop_of_like_pages("/index.php?route=list&page={}", "/index.php?route=item&id={}")


def shop_whose_pages_repeat_their_urls():
    return shop_of_like_pages("/parts/list/{}", "/parts/item/{}", "Part {}{}")


def shop_whose_links_keep_the_query():
    return shop_of_like_pages("/list?cat=screws&page={}", "/item?cat=screws&page=1&id={}")


def shop_whose_pages_have_variants():
    """A product differs from the rest only in a figure. It links to its variants, and its URL has its list's order."""
    pages = {"/": html("Shop", "", "/shop?view=list&page=0")}
    for n in range(150):
        items = {f"/shop?view=item&id={n * 5 + m}&sort=name": n * 5 + m for m in range(5)}
        for path, number in items.items():
            variants = [f"{path}&currency={each}" for each in ("eur", "gbp", "usd")]
            pages[path] = html("Screw", f"{number}.50", *variants)
        pages[f"/shop?view=list&page={n}"] = html("Screws", "", *items, f"/shop?view=list&page={min(n + 1, 149)}")
    return lambda path: pages.get(path.partition("&currency")[0]), set(pages)


def pages_with_exports(export=lambda n: None):
    """Each has itself as JSON and as CSV. Unless `export` gives their text, those are no pages."""
    pages = {f"/rows/{n}": html("Row", prose(n), f"/rows/{n}.json", f"/rows/{n}.csv") for n in range(200)}
    pages["/rows"] = html("Rows", "", *pages)
    pages |= {f"/rows/{n}.json": text for n in range(200) if (text := export(n))}
    return with_news("/rows", pages.get, pages)


def exports_that_a_spider_reads():
    return pages_with_exports(lambda n: prose(("export", n)))


def folder_listings():
    """Each can be sorted in eight ways, as Apache has it."""
    files = {
        f"/pub/{n}/{m}/{k}.html": html("Report", prose((n, m, k))) for n in range(8) for m in range(8) for k in "ab"
    }

    def listing(path):
        folder, _, order = path.partition("?")
        names = sorted({each.removeprefix(folder).split("/")[0] for each in files if each.startswith(folder)})
        sorts = [f"?C={column};O={'D' if order == f'C={column};O=A' else 'A'}" for column in "NMSD"]
        links = [name if "." in name else name + "/" for name in names]
        return html(f"Index of {folder}", "".join(f"<p>{name}" for name in names), *sorts, *links)

    return with_news("/pub/", lambda path: files.get(path) or listing(path), files)


def chain(body, path="/read?page={}", length=200, more=lambda n: ()):
    pages = {
        path.format(n): html("Next", body(n), path.format(min(n + 1, length - 1)), *more(n)) for n in range(length)
    }
    return with_news(path.format(0), lambda path: pages.get(path) or pages.get(path.partition("&")[0]), pages)


def out_of_new_words():
    return chain(lambda n: prose(n, _SYLLABLES[:12]))


def without_spaces():
    return chain(lambda n: prose(n, "大根人参芋葱豆菜米麦茶花", space=""))


def gallery():
    return chain(lambda n: f'Photo {n} <img src="/photos/{n}.jpg">', "/photo/{}")


def one_reading_a_page():
    return chain(lambda n: f"Level: {random.Random(n).randrange(9999) / 10} cm", "/gauge/{}")


def sortable_table_of_figures():
    def rows(n):
        draw = random.Random(n)
        return "<table>" + "".join(f"<tr><td>{draw.randrange(99)}<td>{draw.randrange(99)}" for _ in range(10))

    return chain(rows, length=150, more=lambda n: [f"/read?page={n}&sort={column}" for column in "abc"])


def daily_archive():
    """It has gaps of over three months, and no end in either direction."""
    first = date(2020, 1, 1)
    written = {first + timedelta(n) for n in (*range(0, 60, 3), *range(150, 170), 280)}

    def answer(path):
        day = date(*numbers(path))
        around = [f"/diary/{day + timedelta(step)}" for step in (-1, 1)]
        return html(f"{day:%d %B %Y}", prose(day) if day in written else "No entry.", *around)

    return with_news(f"/diary/{first}", answer, {f"/diary/{day}" for day in written})


def archive_by_month():
    """Each month leads to all its days, and half a year is empty."""
    days = [date(2021, 1, 1) + timedelta(n) for n in range(540)]
    pages = {
        f"/log/{day:%Y/%m/%d}": html(f"{day}", "Closed." if 90 < n < 270 else prose(n)) for n, day in enumerate(days)
    }
    months = sorted({path[:-3] for path in pages})
    real = {path for path, page in pages.items() if "Closed." not in page}
    for month, after in zip(months, [*months[1:], "/"], strict=True):
        pages[month] = html(month, "", *(path for path in pages if path.startswith(month)), after)
    return with_news(months[0], pages.get, real)


def category_that_changes_only_lists():
    """Each product is in several categories, and looks the same in all. Deeper categories are found only later."""
    categories = [f"shelf{n:02}" for n in range(30)]

    def answer(path):
        query = dict(parse_qsl(path.partition("?")[2]))
        if "id" in query:
            return html("Plant", prose(("plant", query["id"])))
        if "cat" not in query:
            return html("Shelves", "", *(f"/shop?cat={each}" for each in categories[10:]))
        n = categories.index(query["cat"])
        plants = [f"/shop?cat={query['cat']}&id={each}" for each in (*range(4), 100 + n)]
        return html("Shelf", prose(("shelf", n)), *plants, "/more")

    lists = [f"/shop?cat={each}" for each in categories]
    pages = {"/start": html("Start", "", *lists[:10]), "/more": html("More", "", "/shop")}
    return with_news("/start", lambda path: pages.get(path) or answer(path), lists)


def ids_that_look_like_session_ids():
    ids = [f"{random.Random(n).getrandbits(64):016x}" for n in range(300)]
    pages = {
        f"/story?sid={own}{mode}": html(
            "Story", prose(n), f"/story?sid={own}&print", f"/story?sid={ids[(n + 1) % 300]}"
        )
        for n, own in enumerate(ids)
        for mode in ("", "&print")
    }
    return with_news(f"/story?sid={ids[0]}", pages.get, {f"/story?sid={own}" for own in ids})

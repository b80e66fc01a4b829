"""Starting a crawl from inside a database transaction."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Unpack

from django.db import transaction

from ..settings.errors import BadInput
from ..settings.fleet import FleetSettings
from ..settings.keywords import Keywords, Seconds

if TYPE_CHECKING:
    from celery.canvas import Signature

    from .. import Request, Spider
    from ..crawler.control.starting import IfExists


def crawl_on_commit(
    seeds: "str | Request | Iterable[str | Request]" = (),
    *,
    name: str | None = None,
    spider: "str | type[Spider] | None" = None,
    args: Mapping[str, Any] | None = None,
    if_exists: "IfExists" = "resume",
    on_finish: "Signature | None" = None,
    schedule: Seconds | None = None,
    timezone: str | None = None,
    using: str | None = None,
    robust: bool = False,
    **options: Unpack[Keywords],
) -> None:
    """As `client.crawl`, once the transaction on the database `using` commits. Outside a transaction, at once.

    A wrong seed or option raises BadInput here, while the transaction can still roll back. What only Redis can
    refuse is raised after the commit or, with `robust`, logged. Give a `name` to find the crawl later.
    """
    # Django imports this module as it starts, and most of its processes never crawl.
    from ..client import make_submission
    from ..crawler.frontier.client import RedisClient

    listed = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str | bytes) else seeds
    values = {"spider": spider, "args": args, "schedule": schedule, "timezone": timezone, **options}
    submission = make_submission(listed, name, if_exists, on_finish, values)
    if not (listed or spider or options.get("persistent")):
        raise BadInput("there is nothing to crawl: give a URL, seeds or a spider")
    redis = RedisClient(FleetSettings.from_environment().redis)

    def start_crawl() -> None:
        with closing(redis):
            submission.save(redis) if submission.is_scheduled else submission.place(redis)

    transaction.on_commit(start_crawl, using=using, robust=robust)

"""Starting a crawl from inside a database transaction."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Unpack

from django.db import transaction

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
    from ..crawler.frontier.client import RedisClient
    from ..submission import Submission

    values = {"spider": spider, "args": args, "schedule": schedule, "timezone": timezone, **options}
    submission = Submission(seeds, {"name": name, "if_exists": if_exists, "on_finish": on_finish, **values})
    submission.check_has_work()
    redis = RedisClient(FleetSettings.from_environment().redis)

    def start_crawl() -> None:
        with closing(redis):
            submission.save(redis) if submission.is_scheduled else submission.place(redis)

    transaction.on_commit(start_crawl, using=using, robust=robust)

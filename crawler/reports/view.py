"""A stored crawl as a report sees it: with its options and features, but without its spider."""

from ..features.registry import Features, features_of
from ..frontier.client import RedisClient
from ..frontier.grants import Grants
from ..frontier.options import StoredOptions
from ..frontier.robots import stored_robots
from ..frontier.tables import Tables
from ..frontier.view import CrawlView


def view_of(redis: RedisClient, crawl_id: str) -> tuple[CrawlView, Features]:
    """Returns the crawl with the features' tables that the shard `redis` has."""
    record, spec = redis.home.crawl_record(crawl_id), StoredOptions.read(redis.home, crawl_id).spec()
    view = CrawlView(spec, Grants(redis.home, crawl_id).get, stored_robots(redis, crawl_id, record["format"]))
    return view, features_of(view, Tables(redis, crawl_id, record["name"]))

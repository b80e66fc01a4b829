"""The routes that give the Crawls page its figures and charts."""

from dataclasses import dataclass

from ....crawler.control.crawl import Crawl
from ....crawler.frontier.workers import Fleet
from ....crawler.reports.status import Status
from ...board import Board
from ...overview import Overview
from ...samples import ItemSample
from .route import Routes

routes = Routes()


@dataclass(frozen=True)
class Activity:
    """Each point of `history` is the seconds before the last one, the pages a second, and the queued URLs."""

    status: Status
    rate: float
    history: list[tuple[float, float, int]]
    items: list[ItemSample]


@routes.add("GET", "fleet")
def get_fleet(board: Board) -> Fleet:
    """Get the live workers, and the autoscaler's last decisions."""
    return board.fleet.get()


@routes.add("GET", "overview")
def get_overview(board: Board) -> Overview:
    """Add up all crawls, and each tenant's."""
    return board.overview.get()


@routes.add("GET", "crawls/{name}/activity")
def get_activity(board: Board, crawl: Crawl) -> Activity:
    """Get a crawl's rate, what Flower saw of its last minutes, and its latest items in short."""
    watch = board.watch(crawl.id)
    snapshot, history = watch.hub.latest(), watch.hub.history()
    points = [(round(each.at - history[-1].at, 1), round(each.rate, 2), each.queued) for each in history]
    return Activity(snapshot.status, snapshot.rate, points, watch.items.get())

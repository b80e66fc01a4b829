"""The list of all features, and those of one crawl."""

from collections.abc import Sequence
from typing import cast

from ...settings.spec import Spec
from ..frontier.tables import Tables
from ..frontier.view import CrawlView
from .anchors import Anchors
from .archiving import Archiving
from .assets import Assets
from .base import Feature
from .blocks import Blocks
from .browser import BrowserOptions, BrowserPace
from .cache import Cache
from .changed_only import ChangedOnly, HeldPagesBudget
from .cookie_checks import CookieChecks
from .documents import Documents
from .domain_budget import DomainBudget
from .downloads import MatchingDownloads, SavingFiles, SpiderDownloads
from .duplicates import SkipDuplicates
from .empty_fields import EmptyFields
from .fewer_items import FewerItems
from .hash_routes import HashRoutes
from .item_keys import KeyWarnings
from .link_checking import AcceptedStatuses, LinkChecking
from .logged_out import LoggedOut
from .login import LogIn, LogoutLinks, SessionCheck
from .login.trial import TrialLogIn
from .moved_seeds import MovedSeeds
from .needs_browser import NeedsBrowser
from .noindex import Noindex
from .not_followed import NotFollowed
from .pace import AdaptivePace
from .proxy_outages import ProxyOutages
from .screenshots import Screenshots
from .sitemaps import Sitemaps
from .soft_404 import SkipSoft404
from .traps import Traps
from .warnings import CrawlWarning, Totals

FEATURES: tuple[type[Feature], ...] = (
    ProxyOutages,
    AcceptedStatuses,
    SessionCheck,
    Blocks,
    AdaptivePace,
    BrowserOptions,
    BrowserPace,
    HashRoutes,
    Screenshots,
    Cache,
    LogoutLinks,
    DomainBudget,
    SpiderDownloads,
    SavingFiles,
    Archiving,
    Documents,
    Noindex,
    Sitemaps,
    LinkChecking,
    Anchors,
    CookieChecks,
    SkipSoft404,
    SkipDuplicates,
    Traps,
    HeldPagesBudget,
    ChangedOnly,
    MatchingDownloads,
    Assets,
    MovedSeeds,
    KeyWarnings,
    NotFollowed,
    NeedsBrowser,
    LoggedOut,
    EmptyFields,
    FewerItems,
    LogIn,
)
"""They are called in this order. One that skips pages comes before `ChangedOnly`, which would remember them.

`SessionCheck` comes before all that keep or judge a response, and `LogIn` after all that can answer without a request.
"""


def selected(spec: Spec) -> list[type[Feature]]:
    return [feature for feature in FEATURES if feature.is_on(spec)]


def warnings_of(totals: Totals) -> list[CrawlWarning]:
    """Asks every feature, which spares reading the crawl's options: one that is off has counted nothing."""
    return [warning for feature in FEATURES for warning in feature.warnings(totals)]


class Features:
    """A crawl's features. Each point's name is a list of the methods to call there."""

    def __init__(self, features: Sequence[Feature] = ()) -> None:
        def at(point: str) -> list[Feature]:
            return [each for each in features if getattr(type(each), point) is not getattr(Feature, point)]

        self.kinds = [kind for feature in features for kind in feature.kinds]
        self.on_seed_origin = [each.on_seed_origin for each in at("on_seed_origin")]
        self.on_open = [each.on_open for each in at("on_open")]
        self.before_request = [each.before_request for each in at("before_request")]
        self.around_fetcher = [each.around_fetcher for each in at("around_fetcher")]
        self.after_response = [each.after_response for each in at("after_response")]
        self.after_robots = [each.after_robots for each in at("after_robots")]
        self.before_batch = [each.before_batch for each in at("before_batch")]
        self.before_parse = [each.before_parse for each in at("before_parse")]
        self.after_parse = [each.after_parse for each in at("after_parse")]
        self.before_queue = [each.before_queue for each in at("before_queue")]
        self.around_pipelines = [each.around_pipelines for each in at("around_pipelines")]
        self.final_items = [each.final_items for each in at("final_items")]
        self.final_failures = [each.final_failures for each in at("final_failures")]
        self.on_close = [each.on_close for each in at("on_close")]
        self.explain = [each.explain for each in at("explain")]
        self.more_skips = [each.more_skips for each in at("more_skips")]
        self.describe_failure = [each.describe_failure for each in at("describe_failure")]


def features_of(crawl: CrawlView, tables: Tables) -> Features:
    return Features([feature(crawl, tables) for feature in selected(crawl.spec)])


def trial_features_of(crawl: CrawlView) -> Features:
    """Returns those that run with no Redis. The login has a class of its own for that."""
    known: list[type[Feature]] = [*FEATURES, TrialLogIn]
    wanted = [feature for feature in known if feature.in_trial and feature.is_on(crawl.spec)]
    return Features([feature(crawl, cast(Tables, None)) for feature in wanted])

"""A crawl's options, declared once for the command line, spec files and Python."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from . import VERSION
from .actions import Actions, Css
from .errors import BadInput
from .login import Login
from .model import Flag, Options
from .rules import Rule
from .values import (
    Assignments,
    Count,
    Forever,
    FromPath,
    Headers,
    HeaderValue,
    Label,
    LocalFolder,
    Lower,
    Names,
    Network,
    OneOrMore,
    PositiveSeconds,
    Proxies,
    Regex,
    Seconds,
    Size,
    Statuses,
    TableName,
    Words,
)
from .webhook import WebhookSecret, WebhookUrl

DEFAULT_DELAY = 1.0
DEFAULT_TABLE = "items"
WHAT, HOW_FAR, MANNERS, REQUESTS, RESULTS, WHERE = "What", "How far", "Manners", "Requests", "Results", "Where"

FailureReason = Literal[
    "http-status",
    "timeout",
    "connection",
    "dns",
    "tls",
    "proxy",
    "too-large",
    "bad-response",
    "redirect-loop",
    "robots-unreachable",
    "host-down",
    "blocked",
    "logged-out",
    "action",
    "spider-error",
    "internal-error",
    "worker-lost",
    "missing-anchor",
    "not-saved",
]
SkipReason = Literal[
    "robots",
    "scope",
    "depth",
    "private-address",
    "content-type",
    "trap",
    "rejected",
    "login",
    "noindex",
    "duplicate",
    "soft-404",
    "domain-budget",
    "page-budget",
]
Junk = Literal["noindex", "duplicate", "soft-404", "trap"]
WarningKind = Literal[
    "trap", "noindex", "not-followed", "needs-browser", "logged-out", "blocked", "slowed", "empty-field", "fewer-items",
    "webhook",
]  # fmt: skip

# What the seen set and the frontier's order were built on, so a crawl cannot go on with other values.
FIXED_AT_START = (
    "spider",
    "scope",
    "include",
    "exclude",
    "ignore_params",
    "keep_trailing_slash",
    "hash_routes",
    "max_depth",
    "changed_only",
    "key",
    "check_links",
    "check_anchors",
    "assets",
    "download",
    "dedup",
    "expected_urls",
    "error_rate",
)
_NEEDS = {"check_anchors": "check_links", "accept_status": "check_links", "download": "files"}


class DomainOptions(Options):
    """What one domain gets instead of the crawl's own settings."""

    delay: Seconds | None = None
    domain_concurrency: Count | None = None
    proxy: Proxies = []
    header: Headers = {}
    insecure: bool | None = None


class Spec(Options):
    """Everything about a crawl but its name and its seeds."""

    spider: Annotated[
        str | None, Flag(WHAT, "REF", "file.py, file.py:Class or module:Class; on a shared fleet, a registered name.")
    ] = None
    arg: Annotated[
        dict[str, JsonValue], Assignments, Flag(WHAT, "KEY=VALUE", "An argument for the spider.", repeat=True)
    ] = {}
    scope: Annotated[
        Literal["host", "domain", "prefix", "any"],
        Lower,
        Flag(WHAT, "host|domain|prefix|any", "Stay on the seeds' hosts, their domains, their folders, or go anywhere."),
    ] = "host"
    include: Annotated[list[Regex], OneOrMore, Flag(WHAT, "REGEX", "Follow only URLs that match.", repeat=True)] = []
    exclude: Annotated[list[Regex], OneOrMore, Flag(WHAT, "REGEX", "Follow no URL that matches.", repeat=True)] = []
    ignore_params: Annotated[
        list[str], Names, Flag(WHAT, "GLOB", "Query parameters that make no new URL, such as utm_*.", repeat=True)
    ] = []
    keep_trailing_slash: Annotated[bool, Flag(WHAT, None, "Tell /a from /a/.")] = False
    hash_routes: Annotated[bool, Flag(WHAT, None, "With a browser, take #/a and #!/a for pages of their own.")] = False
    skip: Annotated[
        list[Literal[Junk, "junk"]],
        Words,
        Flag(WHAT, "KINDS", "Leave out noindex, duplicate, soft-404 or trap pages; junk is all four.", repeat=True),
    ] = []
    sitemaps: Annotated[bool, Flag(WHAT, None, "Also queue what the seeds' sitemaps list.")] = False
    check_links: Annotated[
        bool, Flag(WHAT, None, "Also request each page's assets and outside links, to find the broken ones.")
    ] = False
    check_anchors: Annotated[
        bool, Flag(WHAT, None, "With --check-links: fail a link to a fragment that its page lacks.")
    ] = False
    accept_status: Annotated[
        Statuses,
        Flag(WHAT, "CODES", "With --check-links: statuses, such as 403,429, that fail no outside link.", repeat=True),
    ] = []
    assets: Annotated[
        bool, Flag(WHAT, None, "Give a WARC output what each page needs to be shown, and the files that it links to.")
    ] = False
    download: Annotated[
        list[Regex], OneOrMore, Flag(WHAT, "REGEX", "Save the links and assets that match in --files.", repeat=True)
    ] = []
    changed_only: Annotated[
        bool, Flag(WHAT, None, "Store only what is new, changed or gone since the name's last crawl.")
    ] = False
    persistent: Annotated[bool, Flag(WHAT, None, "With nothing left to fetch, wait for `add` until `stop`.")] = False

    max_depth: Annotated[
        Annotated[int, Field(ge=0, le=10**6)] | None, Flag(HOW_FAR, "N", "Links to follow from a seed, at most.")
    ] = None
    max_pages: Annotated[Count | None, Flag(HOW_FAR, "N", "Stop once exactly this many pages are stored.")] = None
    max_pages_per_domain: Annotated[
        Count | None, Flag(HOW_FAR, "N", "Store exactly this many pages of a domain, and skip its other URLs.")
    ] = None
    max_requests: Annotated[Count | None, Flag(HOW_FAR, "N", "Stop after this many requests.")] = None
    max_time: Annotated[PositiveSeconds | None, Flag(HOW_FAR, "SECONDS", "Start no request after this long.")] = None
    max_in_flight: Annotated[Count | None, Flag(HOW_FAR, "N", "Most requests in flight for the whole crawl.")] = None
    max_bytes: Annotated[Size, Flag(HOW_FAR, "N", "Largest body, after decompression.")] = Field(
        "10MiB", validate_default=True
    )
    max_file_bytes: Annotated[Size, Flag(HOW_FAR, "N", "Largest file to download.")] = Field(
        "1GiB", validate_default=True
    )
    timeout: Annotated[
        PositiveSeconds, Flag(HOW_FAR, "SECONDS", "Time for a whole request: connect, headers and body.")
    ] = 30
    hook_timeout: Annotated[
        PositiveSeconds, Flag(HOW_FAR, "SECONDS", "Time for a spider's hook, a pipeline or the rules on one page.")
    ] = 300
    retries: Annotated[
        int,
        Field(ge=0, le=100),
        Flag(HOW_FAR, "N", "Further tries after a time-out, a connection error, 408, 429 or 5xx."),
    ] = 3

    delay: Annotated[Seconds, Flag(MANNERS, "SECONDS", "Least time between request starts on one domain.")] = (
        DEFAULT_DELAY
    )
    domain_concurrency: Annotated[Count, Flag(MANNERS, "N", "Most requests in flight on one domain.")] = 4
    adapt: Annotated[
        bool, Flag(MANNERS, None, "Slow down when a site answers 429 or 503, or cannot bear the requests at once.")
    ] = True
    breaker_threshold: Annotated[
        int, Field(ge=0, le=10**6), Flag(MANNERS, "N", "Failures in a row that open an origin's circuit; 0 for never.")
    ] = 5
    breaker_cooldown: Annotated[
        PositiveSeconds, Flag(MANNERS, "SECONDS", "Wait before each probe of an open circuit, a block or a dead proxy.")
    ] = 30
    ignore_robots: Annotated[bool, Flag(MANNERS, None, "Ignore robots.txt, and nofollow in meta tags and headers.")] = (
        False
    )
    allow_network: Annotated[
        list[Network], OneOrMore, Flag(MANNERS, "CIDR", "A private range that the crawl may reach.", repeat=True)
    ] = []

    user_agent: Annotated[HeaderValue, Flag(REQUESTS, "TEXT", "The User-Agent header.")] = f"celeriac/{VERSION}"
    header: Annotated[Headers, Flag(REQUESTS, "'NAME: VALUE'", "A header for the seeds' hosts.", repeat=True)] = {}
    cookies: Annotated[str | None, FromPath, Flag(REQUESTS, "FILE", "Start the cookie jar from a cookies.txt.")] = None
    ca_bundle: Annotated[str | None, FromPath, Flag(REQUESTS, "FILE", "The certificate authorities to trust.")] = None
    insecure: Annotated[bool, Flag(REQUESTS, None, "Accept any certificate, and old TLS versions and ciphers.")] = False
    proxy: Annotated[Proxies, Flag(REQUESTS, "URL", "An HTTP or SOCKS proxy; several take turns.", repeat=True)] = []
    fetcher: Annotated[str, Flag(REQUESTS, "NAME", "http, browser, auto, impersonate, or a registered one.")] = "http"
    wait_for: Annotated[Css | None, Flag(REQUESTS, "CSS", "With a browser, read a page once it has this element.")] = (
        None
    )
    cache: Annotated[
        LocalFolder | None, Flag(REQUESTS, "DIR", "Keep responses there. What it has is not requested again.")
    ] = None

    output: Annotated[
        list[str],
        OneOrMore,
        Flag(
            RESULTS,
            "TARGET",
            "A .jsonl, .jsonl.gz, .json, .csv, .parquet or .warc.gz file, or a database URL. "
            "Without one, JSON Lines go to standard output.",
            repeat=True,
            short="-o",
        ),
    ] = []
    extract: Annotated[
        list[Literal["text", "markdown", "links", "html", "metadata", "screenshot"]],
        Words,
        Flag(RESULTS, "FIELDS", "Add text, markdown, links, html, metadata or screenshot to each page.", repeat=True),
    ] = []
    files: Annotated[
        str | None, FromPath, Flag(RESULTS, "DIR", "The folder or fsspec URL in which the workers save files.")
    ] = None
    main_content: Annotated[
        bool, Flag(RESULTS, None, "Leave menus, footers, banners and hidden parts out of text and markdown.")
    ] = False
    documents: Annotated[bool, Flag(RESULTS, None, "Read PDFs as pages too. Needs the pdf extra.")] = False
    key: Annotated[
        list[str],
        Names,
        Flag(RESULTS, "FIELDS", "What makes an item the same item, for databases and --changed-only.", repeat=True),
    ] = []
    table: Annotated[TableName, Flag(RESULTS, "NAME", "The table or collection of a database output.")] = DEFAULT_TABLE
    min_items: Annotated[
        Annotated[int, Field(ge=0, le=10**12)] | None,
        Flag(
            RESULTS,
            "N",
            "Exit with 3 if there are fewer items. An earlier crawl's files are kept until there are that many, "
            "or else one.",
        ),
    ] = None
    webhook: Annotated[WebhookUrl | None, Flag(RESULTS, "URL", "POST the status there when the crawl stops.")] = None
    webhook_secret: Annotated[
        WebhookSecret | None, Field(repr=False), Flag(RESULTS, "SECRET", "Sign the webhook, as Standard Webhooks does.")
    ] = None

    tenant: Annotated[
        Label | None, Flag(WHERE, "NAME", "Whose crawl it is. Tenants get equal shares of a fleet's slots.")
    ] = None
    keep: Annotated[
        PositiveSeconds | None,
        Forever,
        Flag(WHERE, "DURATION", "How long a stopped crawl stays in Redis, or `forever`."),
    ] = Field("7d", validate_default=True)
    log_budget: Annotated[
        Size, Flag(WHERE, "SIZE", "Size of the item log past which items that were read are trimmed.")
    ] = Field("256MiB", validate_default=True)
    dedup: Annotated[
        Literal["exact", "bloom"], Lower, Flag(WHERE, "exact|bloom", "Bloom needs less memory, and loses a few URLs.")
    ] = "exact"
    expected_urls: Annotated[Count, Flag(WHERE, "N", "The Bloom filter's capacity.")] = 10_000_000
    error_rate: Annotated[
        float, Field(ge=1e-9, lt=1), Flag(WHERE, "P", "The share of URLs that a full Bloom filter loses.")
    ] = 0.01

    login: Login | None = None
    actions: Actions = []
    rules: list[Rule] = []
    domains: dict[str, DomainOptions] = {}

    def check_needs(self) -> None:
        """Refuses an option without the one that it needs. A spider's options must have been added by now."""
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise BadInput(f"--{name} does nothing without --{needed}".replace("_", "-"))

    @property
    def has_session(self) -> bool:
        """Whether it reads pages as a member. Their `nofollow` and `noindex` are meant for search engines."""
        return bool(self.login or self.cookies)

    @property
    def obeys_nofollow(self) -> bool:
        """A member's crawl obeys it only if it has asked to be treated as a search engine, with `--skip noindex`."""
        return not self.ignore_robots and (not self.has_session or self.skips("noindex"))

    def skips(self, kind: Junk) -> bool:
        return kind in self.skip or "junk" in self.skip

    @model_validator(mode="after")
    def _modes_agree(self) -> Self:
        if self.changed_only and self.check_links:
            raise ValueError("changed_only skips unchanged pages, whose links check_links would miss; run two crawls")
        if self.webhook_secret and not (self.webhook or self.spider):
            raise ValueError("webhook_secret: there is no webhook to sign")
        return self

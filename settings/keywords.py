"""The spec's options as Python keywords, for editors and type checkers. A test keeps this in step with `Spec`."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

Several = str | Sequence[str]
Seconds = float | str | timedelta


class Keywords(TypedDict, total=False):
    scope: Literal["host", "domain", "prefix", "any"]
    include: Several
    exclude: Several
    ignore_params: Several
    keep_trailing_slash: bool
    hash_routes: bool
    skip: Several
    sitemaps: bool
    check_links: bool
    check_anchors: bool
    accept_status: int | str | Sequence[int | str]
    assets: bool
    download: Several
    changed_only: bool
    persistent: bool
    max_depth: int | None
    max_pages: int | None
    max_pages_per_domain: int | None
    max_requests: int | None
    max_time: Seconds | None
    max_in_flight: int | None
    max_bytes: int | str
    max_file_bytes: int | str
    timeout: Seconds
    hook_timeout: Seconds
    retries: int
    delay: Seconds
    domain_concurrency: int
    adapt: bool
    breaker_threshold: int
    breaker_cooldown: Seconds
    ignore_robots: bool
    allow_network: Several
    user_agent: str
    header: Mapping[str, str] | Several
    cookies: str | PathLike[str] | None
    ca_bundle: str | PathLike[str] | None
    insecure: bool
    proxy: Several
    fetcher: str
    wait_for: str | None
    cache: str | PathLike[str] | None
    output: Several
    extract: Several
    files: str | PathLike[str] | None
    main_content: bool
    documents: bool
    key: Several
    table: str
    min_items: int | None
    webhook: str | None
    webhook_secret: str | None
    tenant: str | None
    keep: Seconds | None
    log_budget: int | str
    dedup: Literal["exact", "bloom"]
    expected_urls: int
    error_rate: float
    login: Mapping[str, Any] | None
    actions: Sequence[Mapping[str, Any]]
    rules: Sequence[Mapping[str, Any]]
    domains: Mapping[str, Mapping[str, Any]]

"""Finds the domain of a host. All hosts of one domain share its rate limits."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

_suffixes = cache(PublicSuffixList)


@lru_cache(maxsize=16384)
def domain_of(host: str) -> str:
    """The registrable domain of a resolved URL's host, or else the host itself: an address, or `localhost`."""
    host = host.lower().removesuffix(".")
    _, dot, last_label = host.rpartition(".")
    # By the URL standard, a host that ends in a number is an IPv4 address.
    if not dot or ":" in host or last_label.isdigit():
        return host
    return _suffixes().privatesuffix(host) or host

"""The default fetcher: requests, on libcurl through pycurl."""

from .fetcher import HttpFetcher

__all__ = ["HttpFetcher"]

"""Sends the webhooks that are due. Every worker does, in threads of its own, so that a slow receiver takes no slot."""

import base64
import logging
import random
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from ...settings import VERSION
from ...settings.errors import BadInput, Error, Unavailable
from ...settings.secrets import fill, redact
from ...settings.webhook import signing_key
from ..common.exceptions import describe, log_error
from ..common.log import log
from ..fetching.guard import Guard
from ..fetching.protocol import FetchError, FetcherSetup, Terms
from ..fetching.retry_after import retry_after
from ..frontier.client import RedisClient
from ..frontier.webhooks import Webhook, is_trusted, lease_webhook, record_try
from ..request import Request
from ..urls.resolve import resolve, without_login

TIMEOUT = 15
LONGEST_WAIT = 3600
GIVE_UP_AFTER = 86400
AT_ONCE = 16
_LEASE = TIMEOUT + 10
_POLL = 0.5


class Outcome(NamedTuple):
    error: str | None
    is_final: bool = False
    asked_wait: float = 0
    """What the receiver's Retry-After asks for."""


def next_wait(outcome: Outcome, age: float) -> float | None:
    """Returns the seconds until the next try of a webhook that has been queued for `age`, or None if there is none."""
    if not outcome.error or outcome.is_final or age >= GIVE_UP_AFTER:
        return None
    # To wait as long as it has waited so far doubles the time from try to try. Chance keeps many from coming together.
    return min(LONGEST_WAIT, max(1, age * random.uniform(0.7, 1), outcome.asked_wait))


def _request(webhook: Webhook) -> Request:
    from standardwebhooks import Webhook as Signer

    if (resolved := resolve(fill(webhook.url))) is None:
        raise BadInput("its URL is no http or https URL")
    (url, login), now = without_login(resolved), datetime.now(UTC)
    headers = {"Content-Type": "application/json", "Accept": "*/*", "User-Agent": f"celeriac/{VERSION}"}
    headers |= {"webhook-id": webhook.id, "webhook-timestamp": str(int(now.timestamp()))}
    if login:
        headers["Authorization"] = "Basic " + base64.b64encode(":".join(login).encode()).decode()
    if webhook.secret:
        signer = Signer(signing_key(fill(webhook.secret)))
        headers["webhook-signature"] = signer.sign(webhook.id, now, webhook.body.decode())
    return Request(url, headers=headers, data=webhook.body)


def post(webhook: Webhook, guard: Guard) -> Outcome:
    """Makes one try. It follows no redirect, and reads no body."""
    from ..fetching.http import HttpFetcher

    try:
        with closing(HttpFetcher(FetcherSetup(guard, webhook.ca_bundle))) as fetcher:
            response = fetcher.fetch(_request(webhook), Terms(TIMEOUT, 1 << 20, lambda status, headers: False))
    except FetchError as error:
        if error.reason == "private-address":
            return Outcome("the receiver has a private address, which needs --allow-network", is_final=True)
        return Outcome(f"{error.reason}: {error}")
    except ValueError as error:  # a secret that is wrong or missing here, which the next worker may have
        return Outcome(str(error))
    except Exception as error:
        return Outcome(describe(error))
    if 200 <= response.status < 300:
        return Outcome(None)
    said = f"the receiver answered {response.status}" + ", and no redirect is followed" * (response.status < 400)
    return Outcome(said, response.status == 410, retry_after(response.status, response.headers) or 0)


class WebhookSender:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._free = threading.Semaphore(AT_ONCE)
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="celeriac-webhooks", daemon=True).start()

    def stop(self) -> None:
        """Returns at once. A try that the process does not live to finish is made again."""
        self._stopping.set()

    def _run(self) -> None:
        while self._free.acquire() and not self._stopping.is_set():
            if leased := self._lease():
                threading.Thread(target=self._send, args=leased, name="celeriac-webhook", daemon=True).start()
            else:
                self._free.release()
                self._stopping.wait(_POLL)

    def _lease(self) -> tuple[Webhook, float] | None:
        try:
            return lease_webhook(self._redis, _LEASE)
        except Unavailable:
            pass  # the dispatcher meets the same, and says so
        except Exception as error:
            log_error("webhook-failed", logging.ERROR, error)
            self._stopping.wait(_LEASE)
        return None

    def _send(self, webhook: Webhook, age: float) -> None:
        try:
            outcome = post(webhook, Guard(webhook.networks, partial(is_trusted, self._redis, webhook)))
            error, wait = outcome.error and redact(outcome.error), next_wait(outcome, age)
            action, level = ("webhook-failed", logging.WARNING) if error else ("webhook-sent", logging.INFO)
            log(action, level, crawl=webhook.name, id=webhook.id, error=error, again_in=wait and round(wait))
            with suppress(Error):  # it is then tried again when its lease ends
                record_try(self._redis, webhook, error, wait)
        finally:
            self._free.release()

"""The Broker tab. Flower's own lists the queues that the workers had when it started, and ours come and go."""

import asyncio
from typing import Any

from flower.views import BaseHandler
from kombu.exceptions import OperationalError
from tornado.web import HTTPError, authenticated

from ...crawler.frontier import keys
from ...settings.errors import Error
from ...settings.secrets import redact
from ...tasks import routing
from ...tasks.app import App


def _measure(connection: Any, name: str) -> dict[str, Any]:
    # On Redis, declaring a queue writes nothing, while a passive declaration overlooks the key prefix.
    is_amqp = connection.transport.driver_type == "amqp"
    # RabbitMQ closes the channel on which a missing queue was asked for.
    with connection.channel() as channel:
        try:
            _, messages, consumers = channel.queue_declare(name, passive=is_amqp)
        except connection.channel_errors:
            messages = consumers = 0
    return {"name": name, "messages": messages, "messages_ready": messages, "consumers": consumers if is_amqp else None}


def read_queues(app: App) -> list[dict[str, Any]]:
    domains = sorted({domain.decode() for shard in app.redis.shards for domain in shard.call("HKEYS", keys.QUEUES)})
    names = [*(queue.name for queue in app.conf.task_queues), *map(routing.queue_of_domain, domains)]
    with app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
        return [_measure(connection, name) for name in names]


class BrokerView(BaseHandler):  # type: ignore[misc]
    @authenticated
    async def get(self) -> None:
        try:
            queues = await asyncio.to_thread(read_queues, self.capp)
        except (Error, OperationalError) as error:
            raise HTTPError(503, "%s", redact(str(error))) from None
        self.render("broker.html", broker_url=self.application.broker_uri, queues=queues)

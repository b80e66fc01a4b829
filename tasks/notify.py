"""`on_finish`: an application's signature, routed where it is given and sent by the worker that closes the crawl."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from celery import Celery
from celery.canvas import Signature
from celery.exceptions import QueueNotFound
from kombu import Exchange, Queue
from kombu.exceptions import OperationalError
from kombu.utils import json as kombu_json

from ..settings.celery_config import broker_config
from ..settings.errors import BadInput, Unavailable
from ..settings.fleet import FleetSettings
from .transport import BrokerConnection

# The transport options that decide under which Redis key the application's workers look for a message.
_KEY_OPTIONS = ("global_keyprefix", "priority_steps", "sep")
# What a task or its route may say about its message, and the setting that applies where neither does.
_MESSAGE_OPTIONS = {
    "compression": "task_compression",
    "delivery_mode": "task_default_delivery_mode",
    "expires": None,
    "ignore_result": "task_ignore_result",
    "priority": "task_default_priority",
    "serializer": "task_serializer",
    "soft_time_limit": None,
    "time_limit": None,
}


def _tasks(signature: Signature) -> Iterator[Signature]:
    if signature.subtask_type == "chord":
        raise BadInput("on_finish cannot be a chord, which needs the application's result backend; start it in a task")
    if signature.subtask_type in ("chain", "group"):
        for task in signature.tasks:
            yield from _tasks(task)
    else:
        yield signature


def _check_arguments(signature: Signature) -> None:
    """Checks the arguments against the task now, since the worker that sends it, hours later, does not know it."""
    if signature.subtask_type:
        for task in signature.tasks[:1] if signature.subtask_type == "chain" else signature.tasks:
            _check_arguments(task)
    elif (known := signature.app.tasks.get(signature.task)) and known.typing and hasattr(known, "__header__"):
        try:
            known.__header__(*(() if signature.immutable else ({},)), *signature.args, **signature.kwargs)
        except TypeError as error:
            raise BadInput(f"on_finish gets the status as its first argument, unless made by .si(): {error}") from None


def _as_json(signature: Signature) -> Any:
    try:
        return kombu_json.dumps(signature)
    except TypeError as error:
        raise BadInput(f"the arguments of on_finish cannot be stored as JSON: {error}") from None


def _key_options(transport_options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in transport_options.items() if name in _KEY_OPTIONS}


def describe(signature: Signature) -> dict[str, Any]:
    """Returns the signature as JSON, with the routes and message settings that only the application knows."""
    if not isinstance(signature, Signature):
        raise BadInput(f"on_finish takes a Celery signature, such as my_task.s(), not {signature!r:.80}")
    app, queues = signature.app, {}
    copy = app.signature(kombu_json.loads(_as_json(signature)))
    _check_arguments(copy)
    for task in _tasks(copy):
        known = app.tasks.get(task.task)
        of_task = {"ignore_result": known.ignore_result, **known._get_exec_options()} if known else {}
        own = {name: value for name, value in of_task.items() if value is not None}
        try:
            route = app.amqp.router.route(own | task.options, task.task, task.args, task.kwargs, known)
        except QueueNotFound as error:
            raise BadInput(f"on_finish cannot be routed: {error.args[0]}") from None
        if "queue" not in route and route.get("exchange"):
            raise BadInput(f"on_finish cannot be routed: the route of {task.task} must name a queue")
        queue = route.get("queue") or app.amqp.default_queue
        queues[queue.name] = {"durable": queue.durable, "queue_arguments": queue.queue_arguments}
        # With a fixed id, the application can tell a repeat.
        task.options.setdefault("task_id", str(uuid.uuid4()))
        task.options.update(queue=queue.name, exchange="", routing_key=queue.name)
        for name, setting in _MESSAGE_OPTIONS.items():
            if (value := route.get(name, setting and app.conf[setting])) is not None:
                task.options[name] = value
    return {
        "signature": _as_json(copy),
        "protocol": app.conf.task_protocol,
        "queues": json.loads(json.dumps(queues)),
        "transport": _key_options(app.conf.broker_transport_options),
        "database": _database(app),
    }


def _database(app: Celery) -> int | None:
    """Returns the number of the application's broker database, which need not be the crawler's."""
    with app.connection_for_write() as broker:  # it does not connect
        is_redis = str(broker.transport_cls).startswith(("redis", "sentinel")) and not str(broker.hostname).startswith(
            "socket:"
        )
        number = str(broker.virtual_host or "").strip("/") or "0"
    return int(number) if is_redis and number.isdigit() else None


class Notifier:
    def __init__(self, settings: FleetSettings) -> None:
        self._settings = settings

    def send(self, on_finish: dict[str, Any], status: dict[str, Any]) -> None:
        """Sends what `describe` returned. It uses an app of its own, since ours would put a prefix on the queue."""
        app = Celery(set_as_current=False, fixups=[], backend="disabled")
        app.amqp.Connection = BrokerConnection
        config = broker_config(self._settings, on_finish["database"])
        # kombu would import the modules that some other transport options name.
        config["broker_transport_options"] |= _key_options(on_finish["transport"])
        config["task_protocol"] = on_finish.get("protocol", 2)
        queues = [Queue(name, Exchange(""), name, **options) for name, options in on_finish["queues"].items()]
        app.conf.update(config, task_queues=queues, task_default_queue=queues[0].name)
        try:
            with app.connection_for_write() as connection:
                signature = app.signature(kombu_json.loads(on_finish["signature"]))
                for task in _tasks(signature) if on_finish.get("is_scheduled") else ():
                    # Each of a schedule's crawls has the same signature, and is no repeat of the one before.
                    task.options["task_id"] = str(uuid.uuid5(uuid.NAMESPACE_OID, task.id + status["id"]))
                signature.apply_async((status,), producer=app.amqp.Producer(connection, auto_declare=False))
        except OperationalError as error:
            raise Unavailable(f"cannot send on_finish: {error}") from None

"""The store task: takes a parsed batch's items through the pipelines to the databases, and commits the batch."""

from contextlib import ExitStack

from ...common.exceptions import is_page_error
from ...common.outages import is_database_trouble
from ...frontier import failures
from ...frontier.batches import Batch
from ...frontier.entries import Entry
from ...frontier.failures import Failure
from ...frontier.payloads import Outcome, Parsed, Result, size_of
from ...spiders.pipelines import run_pipelines
from ..fleet_context import FleetContext
from ..outcomes import WORKER_LOST, with_fields
from .commit import commit, save_items


def store_batch(context: FleetContext, batch: Batch) -> None:
    known, parsed = context.known, batch.load_parsed()
    growth = 0
    for index, result in enumerate(batch.in_turn(parsed.results)):
        if batch.is_deadly(index):
            _fail(result, "worker-lost", WORKER_LOST)
        elif context.features.around_pipelines or (context.spider.pipelines and result.items):
            growth -= size_of(result.items)
            with ExitStack() as contexts:
                for around_pipelines in context.features.around_pipelines:
                    contexts.enter_context(around_pipelines(result, parsed.stats))
                if context.spider.pipelines and result.items:
                    _run_pipelines(context, result, parsed.stats)
            growth += size_of(result.items)
        if batch.state.faults:  # one page at a time, so that another death points at one
            save_items(context, result.items)
        if growth >= batch.byte_limit and (rest := parsed.results[index + 1 :]):
            batch.split(index + 1, Parsed(rest))
            del parsed.results[index + 1 :]
            break
    items = [item for result in parsed.results for item in result.items]
    if not batch.state.faults:
        save_items(context, items)
    commit(context, batch, parsed, items)
    known.learn(parsed.links)


def _run_pipelines(context: FleetContext, result: Result, stats: dict[str, int]) -> None:
    try:
        kept = run_pipelines(context.spider, result.items)
    except BaseException as error:
        # Another server that fails a pipeline may be one that only this page names, and may never come back.
        if not is_page_error(error) or is_database_trouble(error):
            raise
        _fail(result, *context.report_error(error, Entry.from_bytes(result.entry).request))
    else:
        stats["items_dropped"] = stats.get("items_dropped", 0) + len(result.items) - len(kept)
        result.items = with_fields(kept, result.fields)


def _fail(result: Result, reason: str, error: str) -> None:
    """Fails a page with none of its items stored, so that `retry` can store them all, once."""
    entry = Entry.from_bytes(result.entry)
    failure = failures.write(Failure.of(entry, reason, error, None, "failed"), entry)
    result.outcome, result.items, result.writes = Outcome(result.outcome.fingerprint, failure=failure), [], []

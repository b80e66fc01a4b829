// The list of crawls.
"use strict";

const filter = byId("crawl-filter");

function crawlRow({ status, rate }) {
  const failed = failedIn(status);
  return [
    cell(element("a", { href: `${base}/${status.id}` }, status.name), "name"),
    cell(statePill(status)),
    cell(whole(status.pages), "number"),
    cell(status.state === "stopped" ? "" : perSecond(rate), "number"),
    cell(whole(status.queued), "number"),
    cell(whole(failed), failed ? "number bad" : "number"),
    element("td", {}, ...[...new Set(status.warnings.map(({ kind }) => kind))].map((kind) => pill(kind, "paused"))),
    cell(status.waiting_on),
    cell(ago(status.started_at), "muted"),
  ];
}

function drawList({ crawls, matching, workers }) {
  const live = crawls.filter(({ status }) => status.state !== "stopped");
  const orMore = live.length === crawls.length && matching > crawls.length ? "+" : "";
  write("live", whole(live.length) + orMore);
  write("rate", perSecond(sum(live, (each) => each.rate)) + orMore);
  write("queued", whole(sum(live, (each) => each.status.queued)) + orMore);
  write("slots", `${whole(sum(workers, (each) => each.active))} of ${whole(sum(workers, (each) => each.concurrency))}`);
  write("crawls-note", shownOf(crawls.length, matching));
  fill("crawls", crawls.map(crawlRow), filter.value ? "No crawl matches." : "No crawl yet. Start one with celeriac crawl.");
}

filter.addEventListener("input", poll(1000, () => ask("", { containing: filter.value }), drawList));

// The list of crawls, the whole fleet's figures, and the tenants.
"use strict";

const SHOWN_TENANTS = 20;
let rates = {};

const crawlLink = (id, text) => element("a", { href: `${base}/${encodeURIComponent(id)}` }, text);

// On a phone a row is a card, on which the label stands in for the column's heading.
function labelled(label, made) {
  if (made.textContent) made.dataset.label = label;
  return made;
}

function crawlRow(status) {
  const failed = failedIn(status);
  const about = [status.id, status.tenant].filter(Boolean).join(" · ");
  return [
    element("td", { class: "name" }, crawlLink(status.id, status.name), element("small", {}, about)),
    cell(statePill(status)),
    labelled("pages", cell(whole(status.pages), "number")),
    labelled("pages/s", cell(status.state === "stopped" ? "" : perSecond(rates[status.id] ?? null), "number")),
    labelled("queued", cell(whole(status.queued), "number")),
    labelled("failed", cell(whole(failed), failed ? "number bad" : "number")),
    element("td", { class: "pills" }, ...[...new Set(status.warnings.map(({ kind }) => kind))].map((kind) => pill(kind, "paused"))),
    labelled("waiting on", cell(status.waiting_on)),
    cell(ago(status.started_at), "muted"),
  ];
}

function drawCrawls({ crawls }) {
  const isFiltered = Object.values(crawlList.filter).some(Boolean);
  fill("crawls", crawls.map(crawlRow), isFiltered ? "No crawl matches." : "No crawl yet.");
}

function tenantRow([name, sums]) {
  const figures = [whole(sums.live), whole(sums.crawls), perSecond(sums.rate), whole(sums.in_flight), whole(sums.queued)];
  return [name ? cell(name, "name") : cell("no tenant", "muted"), ...figures.map((figure) => cell(figure, "number"))];
}

function drawOverview(overview) {
  const { total } = overview;
  const orMore = overview.is_partial ? "+" : "";
  rates = overview.rates;
  write("live", whole(total.live));
  write("rate", perSecond(total.rate) + orMore);
  write("queued", whole(total.queued) + orMore);
  const tenants = Object.entries(overview.tenants).sort(([a, one], [b, other]) => other.live - one.live || a.localeCompare(b));
  const names = tenants.map(([name]) => name).filter(Boolean);
  const choice = byId("crawls-filter").elements.tenant;
  offer(choice, names.toSorted());
  byId("tenants-panel").hidden = choice.hidden = !names.length && !choice.value;
  write("tenants-note", tenants.length > SHOWN_TENANTS ? `the busiest of ${whole(names.length)}` : whole(names.length));
  fill("tenants", tenants.slice(0, SHOWN_TENANTS).map(tenantRow));
}

function drawFleet({ workers }) {
  write("slots", `${whole(sum(workers, (each) => each.active))} of ${whole(sum(workers, (each) => each.concurrency))}`);
  announce("warning", workers.length ? null : "No worker is running, so no crawl can go on. Start one with celeriac worker.");
  if (byId("start")) offer(byId("start-form").elements.spider, workers.flatMap((worker) => worker.spiders).sort());
}

const crawlList = new PagedList("crawls", 25, (query) => ask("crawls", { ...query, order: "activity" }), drawCrawls);
poll(1000, () => ask("overview"), drawOverview);
poll(1000, () => ask("fleet"), drawFleet);

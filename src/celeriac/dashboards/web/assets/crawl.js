// One crawl.
"use strict";

const crawlId = byId("crawl").dataset.id;
const canControl = byId("pause") !== null;
const domainFilter = byId("domain-filter");
let order = "activity";

const OBSTACLES = {
  "no-worker": "No live worker can run this crawl. Start one with celeriac worker, and the crawl's spider if it has one.",
  "redis-full": "Redis is short of memory. The crawl goes on by itself when there is room.",
  "log-full": "The item log is full. The crawl goes on once its items are read, with celeriac export --follow.",
};

function size(bytes) {
  const [unit, name] = [[1e9, "GB"], [1e6, "MB"]].find(([unit]) => bytes >= unit) ?? [1e3, "kB"];
  return `${(bytes / unit).toFixed(1)} ${name}`;
}

function drawHeading(status) {
  const { state, reason, bloom } = status;
  byId("state").replaceChildren(statePill(status));
  const took = status.finished_at && (Date.parse(status.finished_at) - Date.parse(status.started_at)) / 1000;
  const facts = [
    status.spider && `spider ${status.spider}`,
    `started ${ago(status.started_at)}`,
    status.finished_at && `ran for ${span(took)}`,
    status.checkpoint_at ? `last checkpoint ${ago(status.checkpoint_at)}` : "no checkpoint",
    status.waiting_on && `waiting on ${status.waiting_on}`,
  ];
  write("about", facts.filter(Boolean).join(" · "));
  const overfull = bloom?.over_capacity && "The Bloom filter is past its capacity, so ever more new URLs are lost.";
  announce("warning", status.error || OBSTACLES[status.waiting_on] || overfull || null);
  if (!canControl) return;
  byId("pause").disabled = !["running", "idle"].includes(state);
  byId("resume").disabled = state !== "paused" && (state !== "stopped" || reason === "finished");
  byId("stop").disabled = ["stopping", "stopped"].includes(state);
  byId("retry").disabled = !failedIn(status);
}

function drawNumbers(status, rate) {
  const { stats, backlog } = status;
  const unchanged = stats.pages_unchanged ? `${whole(stats.pages_unchanged)} unchanged · ` : "";
  write("pages", whole(status.pages));
  write("pages-note", `${unchanged}${counted(stats.items_scraped, "item")} · ${size(stats.bytes_downloaded)}`);
  write("rate", perSecond(rate));
  write("rate-note", `${counted(status.in_flight, "request")} in flight`);
  write("queued", whole(status.queued));
  write("queued-note", `batches: ${backlog.fetch} fetch · ${backlog.parse} parse · ${backlog.store} store`);
  write("failed", whole(failedIn(status)));
  write("failed-note", `${whole(status.skipped)} skipped on purpose`);
}

function reasonRows(status) {
  const retry = (reason) =>
    element("button", { class: "btn btn-sm", "data-verb": "retry", "data-reason": reason, title: `Retry ${reason}` }, "Retry");
  return Object.entries(status.failed).map(([reason, urls]) => [
    cell(reason),
    cell(element("progress", { value: urls, max: failedIn(status), "aria-hidden": true }), "share"),
    cell(whole(urls), "number"),
    cell(canControl ? retry(reason) : "", "number"),
  ]);
}

function failureRow({ url, reason, status, error }) {
  const why = reason === "http-status" ? `${status}` : reason;
  return [longCell(url, "muted"), element("td", { class: "number bad", title: error ?? "" }, why)];
}

function warningRow({ kind, domain, detail }) {
  return [cell(pill(kind, "paused")), cell(domain ? `${domain}: ${detail}` : detail, "detail")];
}

function decisionRow(decision) {
  const { worker, action, current, desired, utilization, load, queue_size: runnable } = decision;
  const why = `${whole(utilization * 100)}% of slots in use, ${whole(load * 100)}% load, ${whole(runnable)} runnable`;
  return [
    cell(pill(action, action)),
    longCell(worker),
    element("td", { class: "number", title: why }, `${current} → ${desired}`),
    cell(ago(decision.at), "number muted"),
  ];
}

function drawCrawl({ status, rate, history, items, failures, workers, decisions }) {
  drawHeading(status);
  drawNumbers(status, rate);
  byId("warnings-panel").hidden = !status.warnings.length;
  fill("warnings", status.warnings.map(warningRow));
  const end = status.state === "stopped" ? "end" : "now";
  drawChart(byId("rate-chart"), history.map(([at, rate]) => [at, rate]), end);
  drawChart(byId("queued-chart"), history.map(([at, , queued]) => [at, queued]), end);
  fill("reasons", reasonRows(status), "No URL has failed.");
  fill("failures", failures.map(failureRow));
  fill("items", items.map((item) => [longCell(item.summary), longCell(item.url, "muted")]), "No item is in the log.");
  write("fleet-note", `${counted(workers.length, "worker")} · ${counted(sum(workers, (each) => each.concurrency), "slot")}`);
  fill("decisions", decisions.map(decisionRow), "No pool has been resized.");
}

function domainRow([domain, rate]) {
  return [
    cell(domain.domain, "name"),
    cell(perSecond(rate), "number"),
    cell(domain.latency === null ? "–" : `${whole(domain.latency * 1000)} ms`, "number"),
    cell(whole(domain.requests), "number"),
    cell(whole(domain.errors), domain.errors ? "number bad" : "number"),
    cell(whole(domain.queued), "number"),
    domain.circuit === "open" ? cell(pill("open", "bad")) : cell(domain.circuit, "muted"),
    cell(domain.waiting_on),
  ];
}

function drawDomains({ rows, matching, open_circuits: open }) {
  write("domains-note", shownOf(rows.length, matching) + (open ? ` · ${counted(open, "open circuit")}` : ""));
  fill("domains", rows.map(domainRow), domainFilter.value ? "No domain matches." : "No domain yet.");
}

const updateCrawl = poll(500, () => ask(`${crawlId}/status`), drawCrawl);
const updateDomains = poll(1000, () => ask(`${crawlId}/domains`, { order, containing: domainFilter.value }), drawDomains);

function toast(text, kind) {
  const made = element("div", { class: `toast text-bg-${kind} border-0` }, element("div", { class: "toast-body" }, text));
  byId("toast-container").append(made);
  made.addEventListener("hidden.bs.toast", () => made.remove());
  new bootstrap.Toast(made).show();
}

async function command({ verb, reason = "" }) {
  try {
    const { status, queued } = await ask(`${crawlId}/${verb}`, { reason }, "POST");
    if (verb === "retry") toast(`Queued ${counted(queued, "request")} again.`, "success");
    if (verb === "resume" && status.state === "stopped") toast(`It stays stopped: ${status.reason}.`, "warning");
  } catch (error) {
    toast(error.message, "danger");
  }
  updateCrawl();
  updateDomains();
}

function sortBy(chosen) {
  order = order === chosen ? "activity" : chosen;
  for (const button of document.querySelectorAll("[data-order]")) {
    const direction = order === "domain" ? "ascending" : "descending";
    button.parentElement.setAttribute("aria-sort", button.dataset.order === order ? direction : "none");
  }
  updateDomains();
}

async function explain(event) {
  event.preventDefault();
  const shown = byId("explanation");
  try {
    const { outcome, reason, target, detail } = await ask(`${crawlId}/explain`, { url: byId("explain-url").value });
    const notes = [reason, target && `to ${target}`, detail].filter(Boolean);
    shown.replaceChildren(pill(outcome, outcome === "failed" ? "bad" : outcome), ` ${notes.join(": ")}`);
  } catch (error) {
    shown.replaceChildren(element("span", { class: "bad" }, error.message));
  }
  shown.hidden = false;
}

byId("crawls-root").addEventListener("click", ({ target }) => {
  if (target.dataset.verb) command(target.dataset);
  if (target.dataset.order) sortBy(target.dataset.order);
});
domainFilter.addEventListener("input", updateDomains);
byId("explain").addEventListener("submit", explain);

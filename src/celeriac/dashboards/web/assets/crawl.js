// One crawl.
"use strict";

const crawlPath = `crawls/${byId("crawl").dataset.id}`;
const canControl = byId("pause") !== null;
let latest = null;
let heldUp = {};

const OBSTACLES = {
  "no-worker": "No live worker can run this crawl. Start one with celeriac worker, and the crawl's spider if it has one.",
  "redis-full": "Redis is short of memory. The crawl goes on by itself when there is room.",
  "log-full": "The item log is full. The crawl goes on once its items are read, with celeriac export --follow.",
};

function size(bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  const [unit, name] = [[1e9, "GB"], [1e6, "MB"]].find(([unit]) => bytes >= unit) ?? [1e3, "kB"];
  return `${(bytes / unit).toFixed(1)} ${name}`;
}

// The status looks at a few domains only, so one that is held up among hundreds is counted from the list of them all.
function causes({ state, waiting_on: cause }) {
  if (state !== "running") return [cause && `waiting on ${cause}`];
  const others = Object.entries(heldUp).filter(([each]) => each !== cause);
  const held = others.map(([each, domains]) => `${counted(domains, "domain")} waiting on ${each}`);
  return [...held, cause && `${held.length ? "others" : "waiting"} on ${cause}`];
}

function drawHeading(status) {
  const { state, reason, bloom } = status;
  byId("state").replaceChildren(statePill(status));
  const took = status.finished_at && (Date.parse(status.finished_at) - Date.parse(status.started_at)) / 1000;
  const facts = [
    status.spider && `spider ${status.spider}`,
    status.tenant && `tenant ${status.tenant}`,
    `started ${ago(status.started_at)}`,
    status.finished_at && `ran for ${span(took)}`,
    status.checkpoint_at ? `last checkpoint ${ago(status.checkpoint_at)}` : "no checkpoint",
    ...causes(status),
  ];
  write("about", facts.filter(Boolean).join(" · "));
  const overfull = bloom?.over_capacity && "The Bloom filter is past its capacity, so ever more new URLs are lost.";
  const isEmpty = reason === "finished" && !status.pages && !status.stats.pages_unchanged;
  const empty = isEmpty && "No page was stored. The list of failures, with the skipped URLs, says why.";
  announce("warning", status.error || OBSTACLES[status.waiting_on] || overfull || empty || null);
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
  const retry = (reason) => smallButton("Retry", { "data-verb": "retry", "data-reason": reason, title: `Retry ${reason}` });
  return Object.entries(status.failed).map(([reason, urls]) => [
    cell(reason),
    cell(element("progress", { value: urls, max: failedIn(status), "aria-hidden": true }), "share"),
    cell(whole(urls), "number"),
    cell(canControl ? retry(reason) : "", "number"),
  ]);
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

function drawCrawl({ status, rate, history, items }) {
  latest = status;
  drawHeading(status);
  drawNumbers(status, rate);
  byId("warnings-panel").hidden = !status.warnings.length;
  fill("warnings", status.warnings.map(warningRow));
  byId("charts").hidden = status.state === "stopped" && !stretchesOf(history).length;
  const end = status.state === "stopped" ? "end" : "now";
  drawChart(byId("rate-chart"), history.map(([at, rate]) => [at, rate]), end);
  drawChart(byId("queued-chart"), history.map(([at, , queued]) => [at, queued]), end);
  fill("reasons", reasonRows(status), "No URL has failed.");
  offer(byId("failures-filter").elements.reason, Object.keys(status.failed).sort());
  fill("items", items.map((item) => [longCell(item.summary), longCell(item.url, "muted")]), "No item is in the log.");
}

function drawFleet({ workers, decisions }) {
  write("fleet-note", `${counted(workers.length, "worker")} · ${counted(sum(workers, (each) => each.concurrency), "slot")}`);
  fill("decisions", decisions.slice(-6).reverse().map(decisionRow), "No pool has been resized.");
}

const updateCrawl = poll(500, () => ask(`${crawlPath}/activity`), drawCrawl);
poll(2000, () => ask("fleet"), drawFleet);

async function retry(reason) {
  const status = await ask(crawlPath);
  const isStopped = ["stopping", "stopped"].includes(status.state);
  const rest = status.queued ? `, and it goes on with the ${counted(status.queued, "URL")} in its queue` : "";
  const question = `${status.name} has stopped. Retrying starts it again${rest}.`;
  if (isStopped && status.reason !== "finished" && !(await agrees(question, "Retry and start again"))) return;
  const { retried, state } = await send("POST", `${crawlPath}/retry`, { reason });
  const sequel = state === "paused" ? " They wait until you resume." : isStopped && retried ? " The crawl starts again." : "";
  toast(`Queued ${counted(retried, "request")} again.${sequel}`, "success");
}

async function remove() {
  if (!(await agrees(`Delete ${byId("crawl").textContent}, with its items and its queue? This cannot be undone.`, "Delete"))) return;
  await send("DELETE", crawlPath);
  location.assign(base);
}

async function steer(verb) {
  const { state, reason } = await send("POST", `${crawlPath}/${verb}`);
  if (verb === "resume" && state === "stopped") toast(`It stays stopped: ${reason}.`, "warning");
}

async function command({ verb, reason }) {
  const done = verb === "retry" ? retry(reason) : verb === "delete" ? remove() : steer(verb);
  await done.catch((error) => toast(error.message, "danger"));
  updateCrawl();
}

async function explain(event) {
  event.preventDefault();
  const shown = byId("explanation");
  try {
    const { outcome, reason, target, detail } = await ask(`${crawlPath}/explain`, { url: byId("explain-url").value });
    const notes = [reason, target && `to ${target}`, detail].filter(Boolean);
    shown.replaceChildren(pill(outcome, outcome === "failed" ? "bad" : outcome), ` ${notes.join(": ")}`);
  } catch (error) {
    shown.replaceChildren(element("span", { class: "bad" }, error.message));
  }
  shown.hidden = false;
}

byId("crawls-root").addEventListener("click", ({ target }) => target.dataset.verb && command(target.dataset));
byId("explain").addEventListener("submit", explain);

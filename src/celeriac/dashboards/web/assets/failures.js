// A crawl's failures, with the pages that link to each.
"use strict";

const opened = new Set();
let lastReading = { due: 0 };

// Reading failures takes a pass over all of them. So it is done when they may have changed, and a tenth of the time at most.
async function readFailures(query) {
  const asked = JSON.stringify(query);
  const counts = JSON.stringify([latest?.failed, latest?.skipped, latest?.pages]);
  const isCurrent = counts === lastReading.counts || performance.now() < lastReading.due;
  if (asked === lastReading.asked && isCurrent) return lastReading.page;
  const started = performance.now();
  const page = await ask(`${crawlPath}/failures`, query);
  lastReading = { asked, counts, page, due: started + 10 * (performance.now() - started) };
  return page;
}

function referrerLines({ url, parent, referrers }) {
  const [first, ...others] = referrers?.length ? referrers : [parent].filter(Boolean);
  const line = (page) => element("div", { class: "muted" }, `linked from ${page}`);
  if (!others.length) return first ? [line(first)] : [];
  const more = element("details", { class: "muted" }, element("summary", {}, `and ${counted(others.length, "other page")}`));
  more.append(...others.map(line));
  more.open = opened.has(url);
  more.addEventListener("toggle", () => (more.open ? opened.add(url) : opened.delete(url)));
  return [line(first), more];
}

function failureRow(failure) {
  const { url, reason, status, error, outcome, redirected_from: first } = failure;
  const notes = [reason !== "http-status" && error, first && `redirected from ${first}`].filter(Boolean);
  const lines = [element("div", {}, url), ...notes.map((note) => element("div", { class: "muted" }, note))];
  return [
    element("td", { class: "detail" }, ...lines, ...referrerLines(failure)),
    cell(pill(reason === "http-status" && status ? `${status}` : reason, outcome === "failed" ? "bad" : outcome), "number"),
  ];
}

function drawFailures({ failures, total }) {
  const isFiltered = failureList.filter.containing || failureList.filter.reason;
  fill("failures", failures.map(failureRow), isFiltered ? "No failure matches." : "No URL has failed.");
  byId("referrers-note").hidden = !failures.some(({ parent, referrers }) => parent && referrers === null);
  byId("download").disabled = !total;
}

const failureList = new PagedList("failures", 20, readFailures, drawFailures);

// A plain link would not carry the page's token.
async function download() {
  const file = await (await request("GET", `${crawlPath}/failures.csv`, failureList.filter)).blob();
  const link = element("a", { href: URL.createObjectURL(file), download: `${byId("crawl").textContent}-failures.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

byId("download").addEventListener("click", () => download().catch((error) => toast(error.message, "danger")));

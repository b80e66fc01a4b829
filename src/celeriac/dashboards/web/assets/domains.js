// A crawl's domains, those that are held up first.
"use strict";

let order = "activity";

function domainRow(domain, rate) {
  const cause = domain.waiting_on;
  return [
    cell(domain.domain, "name"),
    cause && cause !== "delay" ? cell(pill(cause, "paused")) : cell(cause, "muted"),
    cell(perSecond(latest?.state === "stopped" ? null : rate), "number"),
    cell(domain.latency === null ? "–" : `${whole(domain.latency * 1000)} ms`, "number"),
    cell(whole(domain.requests), "number"),
    cell(whole(domain.errors), domain.errors ? "number bad" : "number"),
    cell(whole(domain.queued), "number"),
    domain.circuit === "open" ? cell(pill("open", "bad")) : cell(domain.circuit, "muted"),
  ];
}

function drawDomains({ domains, rates, held_up }) {
  heldUp = held_up;
  const rows = domains.map((domain) => domainRow(domain, rates[domain.domain]));
  fill("domains", rows, domainList.filter.containing ? "No domain matches." : "No domain yet.");
}

const domainList = new PagedList("domains", 25, (query) => ask(`${crawlPath}/domains`, { ...query, order }), drawDomains);

function sortBy(chosen) {
  order = order === chosen ? "activity" : chosen;
  for (const button of document.querySelectorAll("[data-order]")) {
    const direction = order === "domain" ? "ascending" : "descending";
    button.parentElement.setAttribute("aria-sort", button.dataset.order === order ? direction : "none");
  }
  domainList.turnTo([]);
}

byId("crawls-root").addEventListener("click", ({ target }) => target.dataset.order && sortBy(target.dataset.order));

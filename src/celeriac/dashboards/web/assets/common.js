// What both pages need. Whatever comes from a crawl enters the document as a text node, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const { base, xsrf } = byId("crawls-root").dataset;

const whole = (number) => Math.round(number).toLocaleString("en");
const perSecond = (rate) => (rate === null ? "–" : rate < 10 ? rate.toFixed(1) : whole(rate));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (list, part) => list.reduce((total, each) => total + part(each), 0);
const failedIn = (status) => sum(Object.values(status.failed), (urls) => urls);
const shownOf = (shown, all) => (shown < all ? `${shown} of ${whole(all)}` : whole(all));

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

const ago = (time) => `${span((Date.now() - Date.parse(time)) / 1000)} ago`;

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const cell = (content, kind = "") => element("td", { class: kind }, content ?? "");
const longCell = (text, kind = "") => element("td", { class: `long ${kind}`, title: text }, text);
const pill = (text, kind) => element("span", { class: `pill pill-${kind}` }, text);

function statePill({ state, reason }) {
  return pill(reason ? `${state}: ${reason}` : state, reason === "error" ? "bad" : state);
}

function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function announce(id, text) {
  write(id, text ?? "");
  byId(id).hidden = !text;
}

// Replaces only the cells that differ, so that a click, the focus and a selection survive an update.
function fill(id, rows, whenEmpty) {
  const body = byId(id);
  if (!getSelection().isCollapsed && body.contains(getSelection().anchorNode)) return;
  if (!rows.length && whenEmpty) rows = [[element("td", { class: "empty", colspan: 9 }, whenEmpty)]];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((cells, at) => {
    const row = body.rows[at] ?? body.insertRow();
    if (row.cells.length !== cells.length) row.replaceChildren(...cells);
    else cells.forEach((made, column) => made.isEqualNode(row.cells[column]) || row.cells[column].replaceWith(made));
  });
}

async function ask(path, query = {}, method = "GET") {
  // With the origin spelled out, since fetch refuses a relative URL on a page whose own holds a login.
  const url = `${location.origin}${base}/data/${path}?${new URLSearchParams(query)}`;
  const options = { method, headers: { "X-XSRFToken": xsrf }, signal: AbortSignal.timeout(60000) };
  const reply = await fetch(url, options).catch(() => Promise.reject(new Error("Flower does not answer")));
  const isJson = reply.headers.get("Content-Type") === "application/json";
  if (!isJson) throw new Error(`Flower answered with status ${reply.status}; reload the page`);
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

const troubles = new Map();

// Reads and draws for ever, while the tab can be seen. Returns a function that does so at once.
function poll(milliseconds, read, draw) {
  let timer, turn = 0;
  async function now() {
    const mine = ++turn;
    clearTimeout(timer);
    if (!document.hidden) {
      try {
        const answer = await read();
        if (mine === turn) draw(answer);
        troubles.delete(read);
      } catch (error) {
        troubles.set(read, error.message);
      }
      announce("trouble", troubles.values().next().value);
      write("live-text", troubles.size ? "Not current" : "Live");
      byId("live-dot").className = `status-dot status-dot-${troubles.size ? "error" : "live"}`;
    }
    if (mine === turn) timer = setTimeout(now, milliseconds);
  }
  now();
  return now;
}

// What both pages need. Whatever comes from a crawl enters the document as a text node, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const { base, xsrf } = byId("crawls-root").dataset;

const whole = (number) => Math.round(number).toLocaleString("en");
const perSecond = (rate) => (rate === null ? "–" : rate < 10 ? rate.toFixed(1) : whole(rate));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (list, part) => list.reduce((total, each) => total + part(each), 0);
const failedIn = (status) => sum(Object.values(status.failed), (urls) => urls);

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

const smallButton = (label, attributes) => element("button", { class: "btn btn-sm plain", type: "button", ...attributes }, label);

// Replaces only the cells that differ, so that a click, the focus and a selection survive an update.
function fill(id, rows, whenEmpty) {
  const body = byId(id);
  if (!getSelection().isCollapsed && body.contains(getSelection().anchorNode)) return;
  if (!rows.length && whenEmpty) rows = [[element("td", { class: "empty", colspan: 10 }, whenEmpty)]];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((cells, at) => {
    const row = body.rows[at] ?? body.insertRow();
    if (row.cells.length !== cells.length) row.replaceChildren(...cells);
    else cells.forEach((made, column) => made.isEqualNode(row.cells[column]) || row.cells[column].replaceWith(made));
  });
}

async function request(method, path, query = {}, body = undefined) {
  // With the origin spelled out, since fetch refuses a relative URL on a page whose own holds a login.
  const url = `${location.origin}${base.replace(/crawls$/, "api")}/${path}?${new URLSearchParams(query)}`;
  const headers = { "X-XSRFToken": xsrf, "Content-Type": "application/json" };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(300000) };
  const reply = await fetch(url, options).catch(() => Promise.reject(new Error("Flower does not answer")));
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  throw new Error(error ?? `Flower answered with status ${reply.status}; reload the page`);
}

const ask = async (path, query) => (await request("GET", path, query)).json();
const send = async (method, path, body) => (await request(method, path, {}, body)).json();

function toast(text, kind) {
  const made = element("div", { class: `toast text-bg-${kind} border-0` }, element("div", { class: "toast-body" }, text));
  byId("toast-container").append(made);
  made.addEventListener("hidden.bs.toast", () => made.remove());
  new bootstrap.Toast(made).show();
}

// Resolves to whether the user agreed.
function agrees(question, label) {
  const dialog = byId("question");
  write("question-text", question);
  write("question-yes", label);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue === "yes"), { once: true }));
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

// A panel that shows a list by pages. Its markup has NAME-filter, NAME-note and NAME-pager.
class PagedList {
  constructor(name, size, read, draw) {
    Object.assign(this, { name, size, cursors: [""], next: null });
    const [previous, next] = byId(`${name}-pager`).querySelectorAll("button");
    previous.addEventListener("click", () => this.turnTo(this.cursors.slice(0, -1)));
    next.addEventListener("click", () => this.next && this.turnTo([...this.cursors, this.next]));
    byId(`${name}-filter`).addEventListener("input", () => {
      // The next page is unknown until the filtered list arrives, so a click would be lost.
      next.disabled = true;
      this.turnTo([]);
    });
    byId(`${name}-filter`).addEventListener("submit", (event) => event.preventDefault());
    this.update = poll(1000, () => read({ ...this.filter, limit: size, after: this.cursors.at(-1) }), (page) => {
      const shown = page[name].length;
      if (!shown && this.cursors.length > 1) return this.turnTo(this.cursors.slice(0, -1));
      const before = Math.max(0, Math.min((this.cursors.length - 1) * size, page.total - shown));
      const range = shown < page.total ? `${whole(before + 1)}–${whole(before + shown)} of ` : "";
      write(`${name}-note`, range + whole(page.total));
      this.next = page.next;
      [previous.disabled, next.disabled] = [this.cursors.length === 1, !page.next];
      byId(`${name}-pager`).hidden = previous.disabled && next.disabled;
      draw(page);
    });
  }

  get filter() {
    return Object.fromEntries(new FormData(byId(`${this.name}-filter`)));
  }

  turnTo(cursors) {
    [this.cursors, this.next] = [cursors.length ? cursors : [""], null];
    // A selection would keep the old rows on the screen.
    if (byId(this.name).contains(getSelection().anchorNode)) getSelection().removeAllRanges();
    this.update();
  }
}

// Gives a select these choices after its first, and keeps the one that is chosen.
function offer(select, choices) {
  const wanted = [...new Set([...choices, select.value])].filter(Boolean);
  const [first, ...present] = select.options;
  if (JSON.stringify(wanted) === JSON.stringify(present.map((option) => option.value))) return;
  select.replaceChildren(first, ...wanted.map((choice) => new Option(choice, choice, false, choice === select.value)));
}

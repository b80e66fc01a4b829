// The schedules. Their panel shows only while there are some.
"use strict";

function scheduleRow({ name, schedule, timezone, next_at: next, last_crawl: last, tenant, problem }) {
  const notes = [tenant && element("small", {}, tenant), problem && element("small", { class: "bad" }, problem)];
  const seconds = (Date.parse(next) - Date.now()) / 1000;
  return [
    element("td", { class: "name" }, name, ...notes.filter(Boolean)),
    element("td", {}, schedule, element("div", { class: "muted" }, timezone ?? "")),
    labelled("next", element("td", { title: next }, seconds > 0 ? `in ${span(seconds)}` : "now")),
    last ? cell(crawlLink(last, "last crawl")) : cell("no crawl yet", "muted"),
    cell(byId("start") ? smallButton("Remove", { "data-schedule": name }) : "", "number"),
  ];
}

function drawSchedules({ schedules, total, has_beat: hasBeat }) {
  byId("schedules-panel").hidden = !total && !byId("schedules-filter").elements.containing.value;
  byId("no-beat").hidden = hasBeat;
  fill("schedules", schedules.map(scheduleRow), "No schedule matches.");
}

const scheduleList = new PagedList("schedules", 20, (query) => ask("schedules", query), drawSchedules);

async function unschedule(name) {
  if (!(await agrees(`Remove the schedule ${name}? A crawl that it has started goes on.`, "Remove"))) return;
  await send("DELETE", `schedules/${encodeURIComponent(name)}`).catch((error) => toast(error.message, "danger"));
  scheduleList.update();
}

byId("schedules").addEventListener("click", ({ target }) => target.dataset.schedule && unschedule(target.dataset.schedule));

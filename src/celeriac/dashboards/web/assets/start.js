// The form that starts a crawl. Each of its fields has the name of an option, and the API checks them.
"use strict";

const startForm = byId("start-form");

function parseOptions(text) {
  try {
    const options = JSON.parse(text || "{}");
    if (options?.constructor === Object) return options;
  } catch {
    // One message does for both.
  }
  throw new Error('The other options must be a JSON object, such as {"max_depth": 2}.');
}

function chosenOptions() {
  const filled = [...new FormData(startForm)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
  const { seeds = "", more, ...options } = Object.fromEntries(filled);
  const lines = seeds.split("\n").filter((line) => line.trim());
  return { seeds: lines, ...options, ...parseOptions(more) };
}

async function saveSchedule(options) {
  const { schedules } = await ask("schedules", { containing: options.name ?? "", limit: 1000 });
  const isTaken = schedules.some(({ name }) => name === options.name);
  if (isTaken && !(await agrees(`There is a schedule ${options.name}. Replace it?`, "Replace"))) return;
  const { name } = await send("POST", "crawls", options);
  byId("start").close();
  startForm.reset();
  announce("start-error", null);
  toast(`Saved the schedule ${name}.`, "success");
  scheduleList.update();
}

async function start(event) {
  event.preventDefault();
  byId("start-submit").disabled = true;
  try {
    const options = chosenOptions();
    if (options.schedule) await saveSchedule(options);
    else location.assign(`${base}/${(await send("POST", "crawls", { if_exists: "error", ...options })).id}`);
  } catch (error) {
    announce("start-error", error.message.replace(", and if_exists is 'error'", "; resume or delete it, or choose another name"));
    byId("start-error").scrollIntoView({ block: "nearest" });
  }
  byId("start-submit").disabled = false;
}

byId("start-open").addEventListener("click", () => byId("start").showModal());
byId("start-cancel").addEventListener("click", () => byId("start").close());
startForm.addEventListener("submit", start);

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

function showSaved({ name }) {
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
    const made = await send("POST", "crawls", options.schedule ? options : { if_exists: "error", ...options });
    if (options.schedule) showSaved(made);
    else location.assign(`${base}/${made.id}`);
  } catch (error) {
    announce("start-error", error.message.replace(", and if_exists is 'error'", "; resume or delete it, or choose another name"));
    byId("start-error").scrollIntoView({ block: "nearest" });
  }
  byId("start-submit").disabled = false;
}

byId("start-open").addEventListener("click", () => byId("start").showModal());
byId("start-cancel").addEventListener("click", () => byId("start").close());
startForm.addEventListener("submit", start);

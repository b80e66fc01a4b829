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

async function start(event) {
  event.preventDefault();
  byId("start-submit").disabled = true;
  try {
    const status = await send("POST", "crawls", { if_exists: "error", ...chosenOptions() });
    location.assign(`${base}/${status.id}`);
  } catch (error) {
    announce("start-error", error.message.replace(", and if_exists is 'error'", "; resume or delete it, or choose another name"));
    byId("start-error").scrollIntoView({ block: "nearest" });
  }
  byId("start-submit").disabled = false;
}

byId("start-open").addEventListener("click", () => byId("start").showModal());
byId("start-cancel").addEventListener("click", () => byId("start").close());
startForm.addEventListener("submit", start);

// Keeps the cards up to date. Only what differs is changed, so a selection, the focus and an open list stay.
const sites = document.getElementById("sites");

function update(shown, fresh) {
  if (shown.nodeType === Node.TEXT_NODE) {
    const isSelected = !getSelection().isCollapsed && getSelection().containsNode(shown, true);
    if (shown.data !== fresh.data && !isSelected) shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);

  const wanted = [...fresh.childNodes];
  for (const card of shown.querySelectorAll(":scope > [id]")) {
    if (!wanted.some((node) => node.id === card.id)) card.remove();
  }
  wanted.forEach((node, place) => {
    const old = shown.childNodes[place] ?? null;
    if (old?.nodeName === node.nodeName && old.id === node.id) update(old, node);
    else shown.insertBefore(node, old);
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

async function follow() {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, sites.querySelector(".live") ? 500 : 2000));
    if (document.hidden) continue;
    // While the server restarts, keep what is shown and ask again.
    const response = await fetch(sites.dataset.url).catch(() => null);
    if (!response?.ok) continue;
    const fresh = sites.cloneNode();
    fresh.innerHTML = await response.text().catch(() => sites.innerHTML);
    update(sites, fresh);
  }
}

follow();

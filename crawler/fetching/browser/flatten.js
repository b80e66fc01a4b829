// Returns the document's HTML with each open shadow root in its host's place, or null if there is none.
() => {
  const childrenOf = (node) => {
    // What no slot shows comes last, so that nothing of the host's own is lost.
    if (node.shadowRoot) return [...node.shadowRoot.childNodes, ...[...node.childNodes].filter((n) => !n.assignedSlot)];
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length ? assigned : node.childNodes;
  };
  if (![...document.querySelectorAll("*")].some((element) => element.shadowRoot)) return null;

  // A document without a window loads nothing, and runs no custom element's code.
  const inert = document.cloneNode(false);
  const copy = (node) => {
    const twin = inert.importNode(node, node instanceof HTMLTemplateElement);
    if (node.localName === "noscript" && node.children.length === 0) {
      twin.innerHTML = node.textContent; // where scripts run, its markup is kept as text
    } else {
      for (const child of childrenOf(node)) twin.appendChild(copy(child));
    }
    return twin;
  };
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return doctype + copy(document.documentElement).outerHTML;
}

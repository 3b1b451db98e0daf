// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function table(headings, rows) {
  const head = html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)));
  const body = rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

/**
 * Give `parent` these children, changing only what differs: focus and selection outlive a poll.
 * A child with an id stays with its id, wherever others come and go around it.
 */
export function fill(parent, ...children) {
  const wanted = children.flat().map((child) => (child instanceof Node ? child : new Text(child)));
  const ids = new Set(wanted.map((node) => node.id));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old || (old.id || "") !== (node.id || "")) parent.insertBefore(node, old ?? null);
    else if (!old.isEqualNode(node)) patch(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (node instanceof Text || old.nodeName !== node.nodeName) return old.replaceWith(node);
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  fill(old, [...node.childNodes]);
}

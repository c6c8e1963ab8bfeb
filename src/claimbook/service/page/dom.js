// Building and updating the document. A string always becomes a text node, never markup.

const HANDLERS = ["onclick", "onsubmit", "onchange"];

export const html = (tag, ...rest) => build(document.createElement.bind(document), tag, rest);
export const svg = (tag, ...rest) =>
  build(document.createElementNS.bind(document, "http://www.w3.org/2000/svg"), tag, rest);

/** `tag` is a name with any `.classes`. Attributes, if there are any, come before the children. */
function build(create, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (value === true) element.setAttribute(key, "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

/** Give `parent` these children by changing only what differs, so focus and selection survive. */
export function update(parent, ...children) {
  const wanted = present(children);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  wanted.forEach((node, index) => {
    const old = [...parent.childNodes].slice(index).find((each) => keyOf(each) === keyOf(node));
    const place = parent.childNodes[index] ?? null;
    if (old !== place) parent.insertBefore(old ?? node, place);
    if (old) imitate(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

// A button's label is part of its key: one that has the focus never turns into another.
const keyOf = (node) =>
  `${node.nodeName} ${node.dataset?.key ?? (node.nodeName === "BUTTON" ? node.textContent : "")}`;

function imitate(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  node.toggleAttribute("open", old.hasAttribute("open")); // that one is the person's to set
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  update(old, [...node.childNodes]);
}

/** Have the page read from the service again, now. */
export const refresh = () => dispatchEvent(new Event("claimbook:refresh"));

/** Say something in passing, on the screen and to a screen reader. */
export function announce(...words) {
  const news = document.getElementById("news");
  const line = html("p", words);
  news.replaceChildren(line);
  setTimeout(() => line.remove(), 8000);
}

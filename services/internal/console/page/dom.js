// A view is a function that returns elements. This builds them, and brings the page in line with them.

const svgTags = new Set(["svg", "path"]);

// h("a.name", {href}, ...children) makes an element. A string is only ever a text node or an attribute's value.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  const { key, style = {}, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  Object.assign(element, { key, handlers: {} });
  Object.assign(element.style, style);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...nodes(rest));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : new Text(child)));
}

// show changes only what differs, so that an update keeps the focus, the selection and what has been typed.
export function show(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map((node) => node.key));
  const keyed = new Map();
  for (const old of [...parent.childNodes]) {
    if (old.key === undefined) continue;
    if (keys.has(old.key)) keyed.set(old.key, old);
    else old.remove();
  }
  let place = parent.firstChild;
  for (const fresh of wanted) {
    const old = fresh.key === undefined ? place : keyed.get(fresh.key);
    const node = old?.nodeName === fresh.nodeName && old.key === fresh.key ? update(old, fresh) : fresh;
    keyed.delete(fresh.key);
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether something is unfolded is the reader's to say.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...fresh.handlers }) old[name] = fresh.handlers[name] ?? null;
  old.handlers = fresh.handlers;
  // The content of such an element is drawn by other means.
  if (!old.hasAttribute("data-drawn")) show(old, [...fresh.childNodes]);
  return old;
}

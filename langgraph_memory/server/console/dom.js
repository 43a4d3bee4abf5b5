// Building elements. A string always becomes a text node, so stored text is never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** An HTML element, such as `h("p.muted", { title: "A hint" }, "Some text")`. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = build(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const ICONS = {
  user: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20c1-4 4-5 7.5-5s6.5 1 7.5 5",
  book: "M12 6C10 4.5 7 4.5 4 5v14c3-.5 6-.5 8 1 2-1.5 5-1.5 8-1V5c-3-.5-6-.5-8 1zv14",
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  key: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.3 12.3 20 4M16 8l3 3",
  pin: "M8 4h8M9.5 4v6L6.5 15h11l-3-5V4M12 15v6",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  clock: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM12 7.5V12l3 2",
  trash: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  chat: "M4 5h16v11H10l-4.5 4v-4H4z",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  next: "M9.5 6l6 6-6 6",
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** The day of an ISO time, in the offset that it was said in. */
export function day(iso) {
  const style = { dateStyle: "medium", timeZone: "UTC" };
  const text = new Date(iso.slice(0, 10)).toLocaleDateString("en-GB", style);
  return h("time", { datetime: iso, title: iso }, text);
}

/** A user's text. A long one is cut short until the reader asks for all of it. */
export function longText(text, most = 600) {
  const block = h("p.text", { dir: "auto" }, text.slice(0, most));
  if (text.length > most) {
    block.append("… ", h("button.link", { onclick: () => fill(block, text) }, "Show all"));
  }
  return block;
}

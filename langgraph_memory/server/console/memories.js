// A session's memories: search, filter, add, pin, correct, restore and delete.

import { parameters } from "./api.js";
import { count, fill, h } from "./dom.js";
import { describe } from "./record.js";
import { button, confirm, dialog, empty, field, iconButton, loaded, paged, removeRow, searchBox, toast } from "./ui.js";

const KINDS = ["fact", "instruction", "request", "chatter", "passage"];
const FILTERS = {
  kind: "Kind",
  node_set: "Label",
  author: "Author",
  thread_id: "Thread",
  source: "Document",
  since: "From",
  until: "To",
};

function textArea(text = "") {
  return h("textarea", { rows: 5, required: true, autofocus: true, dir: "auto" }, text);
}

function row(api, record, recount) {
  const item = h("li");
  const path = `memories/${record.id}`;
  const ids = record.ids?.length ? record.ids : [record.id]; // A hit stands for its repeats too.

  function draw(changed, focusOn) {
    record = { ...record, ...changed };
    const isOwn = record.own !== false && record.kind !== "reply";
    fill(item, describe(record), isOwn && h("div.actions", {},
      iconButton("pin", record.pinned ? "Unpin" : "Pin", pin),
      iconButton("edit", "Correct", correct),
      iconButton("clock", "History", history),
      iconButton("trash", "Delete", forget)));
    item.classList.toggle("pinned", record.pinned);
    item.querySelector(`[aria-label="${focusOn}"]`)?.focus();
    return item;
  }

  async function pin() {
    const changed = await (record.pinned ? api.delete : api.put)(`${path}/pin`);
    draw(changed, changed.pinned ? "Unpin" : "Pin");
  }

  async function correct() {
    const text = textArea(record.text);
    let changed;
    const done = await dialog({
      title: "Correct this memory",
      content: [field("Text", text), h("p.muted", {}, "The old text stays in its history.")],
      label: "Save",
      async action() {
        [changed] = await Promise.all(ids.map((id) => api.patch(`memories/${id}`, { text: text.value })));
      },
    });
    if (done) draw(changed, "Correct");
  }

  async function history() {
    const versions = (await api.get(`${path}/history`)).reverse();
    const metadata = Object.keys(record.metadata).length > 0 && JSON.stringify(record.metadata, null, 2);
    const canRestore = record.superseded_by || record.version > 1;
    let changed;
    const done = await dialog({
      title: "History",
      content: [
        h("ul.rows.boxed", {}, versions.map((each) => h("li", {}, describe(each)))),
        h("pre", {}, `id: ${record.id}`, metadata && `\nmetadata: ${metadata}`),
      ],
      label: record.superseded_by ? "Restore as current" : "Restore the earlier text",
      action: canRestore && (async () => (changed = await api.post(`${path}/restore`))),
    });
    if (done) draw(changed, "History");
  }

  async function forget() {
    const done = await confirm({
      title: ids.length > 1 ? `Delete all ${ids.length} copies of this memory?` : "Delete this memory?",
      subject: record.text.slice(0, 300),
      warning: "Its history and the message that it came from go too. This cannot be undone.",
      label: "Delete",
      action: () => api.post("memories/delete", { ids }),
    });
    if (!done) return;
    toast("Deleted.");
    const wasLast = item.parentElement?.children.length === 1;
    removeRow(item);
    recount(wasLast);
  }

  return draw();
}

export function memories(api, place) {
  const query = searchBox("Search by words or meaning", () => refresh(true));
  const inputs = {
    kind: h("select", {}, h("option", { value: "" }, "Any"), KINDS.map((kind) => h("option", {}, kind))),
    node_set: h("input"),
    author: h("input"),
    thread_id: h("input"),
    source: h("input", { value: place.source }),
    since: h("input", { type: "date" }),
    until: h("input", { type: "date" }),
  };
  const filters = () =>
    Object.fromEntries(parameters(Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]))));
  const panel = h("div.filters", { hidden: !place.source, onchange: () => refresh(true) },
    Object.entries(inputs).map(([name, input]) => field(FILTERS[name], input)));
  const toggle = button("Filters", () => {
    panel.hidden = !panel.hidden;
    toggle.ariaExpanded = String(!panel.hidden);
  }, "plain", { "aria-expanded": String(!panel.hidden) });

  const nothing = () => empty("search", "Nothing matches", "Try other words, or fewer filters.");
  const list = loaded(async () => {
    const draw = (record) => row(api, record, refresh);
    if (query.value.trim()) {
      const hits = await api.post("search", { query: query.value, limit: 50, ...filters() });
      return hits.length ? h("ul.rows", {}, hits.map(draw)) : nothing();
    }
    return paged(
      (limit, last) => api.get("memories", { limit, after: last?.id, newest_first: true, ...filters() }),
      draw,
      Object.keys(filters()).length
        ? nothing()
        : empty("book", "No memories yet", "They come from chats, tools and documents. You can also add one."),
    );
  });
  const total = h("p.total", { "aria-live": "polite" });

  async function refresh(listToo) {
    const active = Object.keys(filters()).length;
    fill(toggle, active ? `Filters (${active})` : "Filters");
    if (listToo) list.reload();
    if (query.value.trim()) return fill(total, "Best matches first");
    // If this fails then so does the list, which shows why.
    const found = await api.get("memories/count", filters()).catch(() => ({}));
    if (!query.value.trim()) fill(total, found.count > 0 && `${count(found.count, "memory", "memories")}, newest first`);
  }

  async function add() {
    const text = textArea();
    const action = () => api.post("memories", { text: text.value });
    if (await dialog({ title: "Add a memory", content: field("Text", text), label: "Add", action })) refresh(true);
  }

  refresh(false);
  return [
    h("div.toolbar", {}, query, toggle, button("Add a memory", add, "primary")),
    panel,
    total,
    h("section.card.flush", {}, list),
  ];
}

// One user's memory, or the shared knowledge: its tabs, its export and erasing it.

import { client } from "./api.js";
import { profile, tryMessage } from "./context.js";
import { documents } from "./documents.js";
import { h } from "./dom.js";
import { graph } from "./graph.js";
import { memories } from "./memories.js";
import { threads } from "./threads.js";
import { button, confirm, heading, href, toast } from "./ui.js";

const TABS = {
  memories: ["Memories", memories],
  profile: ["Profile", profile],
  threads: ["Threads", threads],
  try: ["Try a message", tryMessage],
  graph: ["Graph", graph],
  documents: ["Documents", documents],
};
const SPACES = {
  shared: ["Shared knowledge", "Every user's searches read this."],
  default: ["Default session", "The memory of a program that has one user."],
};

export function session(me, place) {
  const whose = me.admin ? { session: place.session, space: place.space } : {};
  const api = client(whose);
  const [title, explanation] = Object.hasOwn(SPACES, whose.space)
    ? SPACES[whose.space]
    : [me.session_id ?? whose.session, `What assistants remember about ${me.admin ? "this user" : "you"}.`];
  const names = whose.space === "shared" ? ["memories", "graph", "documents"] : Object.keys(TABS);
  const current = names.includes(place.tab) ? place.tab : names[0];
  const tab = (name) =>
    h("a", { href: href({ ...whose, tab: name }), "aria-current": name === current && "page" }, TABS[name][0]);

  async function erase() {
    const erased = await confirm({
      title: "Erase everything?",
      subject: title,
      warning: "All its memories, threads and documents go for good, and its tokens stop working.",
      label: "Erase everything",
      action: () => api.delete("session"),
    });
    if (!erased) return;
    toast("Erased.");
    if (me.admin) location.hash = href({ page: "users" });
    else dispatchEvent(new Event("erased-self"));
  }

  return [
    heading(title, explanation,
      button("Export", () => api.download("export", "memory.jsonl")),
      button("Erase", erase, "caution")),
    h("nav.tabs", { "aria-label": "Sections" }, names.map(tab)),
    TABS[current][1](api, { ...whose, tab: current, thread: place.thread, source: place.source }),
  ];
}

// A session's threads, with what the model was shown for each reply.

import { count, h, icon, longText } from "./dom.js";
import { describe } from "./record.js";
import { button, confirm, empty, href, loaded, paged } from "./ui.js";

const ROLES = { user: "User", assistant: "Assistant", tool: "Tool result", system: "Summary" };

function shown(ids, memories) {
  const known = ids.filter((id) => memories[id]);
  const others = ids.length - known.length;
  return h("details", {},
    h("summary", {}, `Was shown ${count(ids.length, "memory", "memories")}`),
    h("ul.rows.boxed", {},
      known.map((id) => h("li", {}, describe(memories[id]))),
      others > 0 && h("li.muted", {}, `${count(others, "other")}: an earlier reply, another session's, or deleted since.`)));
}

function bubble(message, memories) {
  const calls = message.tool_calls.map((call) => h("pre", {}, `${call.name}(${JSON.stringify(call.args)})`));
  return h(`li.${message.role}`, {},
    h("span.speaker", { dir: "auto" }, ROLES[message.role], message.name && ` · ${message.name}`),
    h("div.bubble", {}, message.content && longText(message.content, 2000), calls),
    message.shown.length > 0 && shown(message.shown, memories));
}

function transcript(api, { thread, ...list }) {
  async function clear() {
    const done = await confirm({
      title: "Delete this thread?",
      subject: thread,
      warning: "Its messages, and the memories that came from them, go for good.",
      label: "Delete",
      action: () => api.delete("messages", { thread_id: thread }),
    });
    if (done) location.hash = href(list);
  }

  const messages = loaded(async () => {
    const bubbles = h("ol.transcript");
    const earlier = button("Show earlier messages", grow);
    let before;
    async function grow() {
      const page = await api.get("messages", { thread_id: thread, before });
      bubbles.prepend(...page.messages.map((message) => bubble(message, page.memories)));
      before = page.earlier;
      earlier.hidden = before === 0;
    }
    await grow();
    return bubbles.children.length
      ? [h("div.more", {}, earlier), bubbles]
      : empty("chat", "This thread has no messages", "They were deleted, or have expired.");
  });
  return [
    h("div.toolbar", {},
      h("a.button.plain", { href: href(list) }, "All threads"),
      h("h2.grow.name", { dir: "auto" }, thread),
      button("Delete thread", clear, "caution")),
    h("section.card", {}, messages),
  ];
}

export function threads(api, place) {
  if (place.thread) return transcript(api, place);
  const row = ({ id, preview }) => h("li.linked", {},
    h("a", { href: href({ ...place, thread: id }) },
      icon("chat"),
      h("div.grow", {}, h("p.name", { dir: "auto" }, id), h("p.muted.one-line", { dir: "auto" }, preview)),
      icon("next")));
  return h("section.card.flush", {}, loaded(() => paged(
    (limit, last) => api.get("threads", { limit, after: last?.id }),
    row,
    empty("chat", "No threads yet", "An agent with automatic memory records its conversations here."),
  )));
}

// How one memory is shown, wherever it appears.

import { count, day, h, longText } from "./dom.js";
import { badge } from "./ui.js";

const ORIGINS = { add: "added", tool: "saved by a model", turn: "said in a chat", item: "a store item" };

export function describe(record) {
  const where = [
    day(record.at),
    record.source ?? ORIGINS[record.origin],
    record.author && `by ${record.author}`,
    record.thread_id && `thread ${record.thread_id}`,
    record.key && `key ${record.key}`,
    record.version > 1 && `version ${record.version}`,
    record.ids?.length > 1 && `said ${count(record.ids.length, "time")}`,
    record.expires_at && ["expires ", day(record.expires_at)],
  ];
  const marks = [
    badge(record.kind, record.kind === "instruction" ? "accent" : "plain"),
    record.pinned && badge("pinned", "accent"),
    record.shared && badge("shared", "good"),
    record.superseded_by && badge("outdated", "warn"),
    record.node_set.map((label) => badge(label, "outline")),
  ];
  return h("div.grow", {},
    longText(record.text),
    record.note && h("p.note.text", { dir: "auto" }, `A model's note: ${record.note}`),
    h("div.meta", {}, marks, where.filter(Boolean).map((each) => h("span.detail", { dir: "auto" }, each))));
}

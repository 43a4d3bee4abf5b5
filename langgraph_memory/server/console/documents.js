// A session's documents: upload, list and remove.

import { count, h, icon } from "./dom.js";
import { button, confirm, dialog, empty, field, href, iconButton, loaded, paged, toast } from "./ui.js";

export function documents(api, place) {
  async function remove(name) {
    const done = await confirm({
      title: "Remove this document?",
      subject: name,
      warning: "Its passages go for good.",
      label: "Remove",
      action: () => api.delete("documents", { name }),
    });
    if (done) list.reload();
  }

  async function upload() {
    const file = h("input", { type: "file", required: true, autofocus: true });
    const formats = "Text, Markdown, PDF, Word, Excel, PowerPoint, EPUB, HTML, CSV or JSON, up to 100 MB.";
    async function action() {
      const form = new FormData();
      form.set("file", file.files[0]);
      form.set("name", file.files[0].name); // Browsers escape some characters of a file's own name.
      const report = await api.post("documents", form);
      const [passages] = Object.values(report.loaded);
      toast(report.unchanged.length ? "It has not changed." : `Loaded ${count(passages, "passage")}.`);
    }
    const content = [field("File", file), h("p.muted", {}, formats)];
    if (await dialog({ title: "Upload a document", content, label: "Upload", action })) list.reload();
  }

  const row = ({ name, passages }) => h("li.centred", {},
    icon("file"),
    h("span.grow.name", { dir: "auto" }, name),
    h("a.link", { href: href({ ...place, tab: "memories", source: name }) }, count(passages, "passage")),
    iconButton("trash", "Remove", () => remove(name)));
  const list = loaded(() => paged(
    (limit, last) => api.get("documents", { limit, after: last?.name }),
    row,
    empty("file", "No documents yet", "Upload one, and searches will find its passages."),
  ));
  return [
    h("div.toolbar", {},
      h("p.muted.grow", {}, "A new upload replaces the document of the same name."),
      button("Upload a document", upload, "primary")),
    h("section.card.flush", {}, list),
  ];
}

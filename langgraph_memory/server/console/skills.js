// Skills, and the proposed rewrites that wait for a decision.

import { day, h } from "./dom.js";
import { badge, button, confirm, dialog, empty, heading, loaded, toast } from "./ui.js";

const LINE_TONES = { "+": "added", "-": "removed", "@": "place" };

/** A model reads characters that a browser does not draw, so the reviewer must see them too. */
function spelledOut(text) {
  const invisible = /(?![\t\n])[\p{C}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/gu;
  return text.replaceAll("\r\n", "\n").replace(invisible, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

function diff(text) {
  const lines = spelledOut(text).trimEnd().split("\n").slice(2); // The first two name the file.
  return h("pre.diff", {}, lines.map((line) => h(`span.${LINE_TONES[line[0]] ?? "same"}`, {}, line)));
}

function proposalCard(api, proposal, decided) {
  async function approve() {
    const skill = await api.post(`proposals/${proposal.id}/approve`);
    toast(`Approved as version ${skill.version}.`);
    decided();
  }
  async function reject() {
    const done = await confirm({
      title: "Reject this proposal?",
      warning: "The skill stays as it is, and the proposal cannot be approved later.",
      label: "Reject",
      action: () => api.post(`proposals/${proposal.id}/reject`),
    });
    if (done) decided();
  }
  return h("section.card", {},
    h("div.toolbar", {},
      h("div.grow", {},
        h("h2.name", {}, proposal.name),
        h("div.meta", {},
          badge("proposed", "warn"),
          h("span.detail", {}, day(proposal.at)),
          h("span.detail", {}, `rewrites version ${proposal.version}`),
          h("span.detail", {}, `confidence ${Math.round(proposal.confidence * 100)}%`))),
      h("div.actions", {}, button("Reject", reject), button("Approve", approve, "primary"))),
    h("p.text", { dir: "auto" }, proposal.rationale),
    diff(proposal.diff));
}

function skillRow(skill) {
  const read = () => dialog({ title: skill.name, content: h("pre", {}, spelledOut(skill.markdown)) });
  return h("li.centred", {},
    h("div.grow", {}, h("p.name", {}, skill.name), h("p.muted.text", { dir: "auto" }, skill.description)),
    badge(`version ${skill.version}`),
    button("Read", read));
}

export function skills(api) {
  const view = loaded(async () => {
    const [waiting, all] = await Promise.all([api.get("proposals", { status: "proposed" }), api.get("skills")]);
    if (!all.length) {
      return h("section.card", {}, empty("spark", "No skills yet", "Add one with: langgraph-memory skills add SKILL.md"));
    }
    return [
      waiting.map((proposal) => proposalCard(api, proposal, view.reload)),
      h("p.total", {}, waiting.length ? "All skills" : "No proposal waits for a decision."),
      h("section.card.flush", {}, h("ul.rows", {}, all.map(skillRow))),
    ];
  });
  return [heading("Skills", "A rewrite takes effect only once you approve it."), view];
}

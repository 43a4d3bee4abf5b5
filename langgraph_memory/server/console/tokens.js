// The tokens that the server accepts: make, list and revoke.

import { day, h } from "./dom.js";
import { badge, button, confirm, dialog, field, heading, loaded } from "./ui.js";

export function tokens(api) {
  async function create() {
    const user = h("input", { required: true, autofocus: true });
    const name = h("input", { placeholder: "Claude Desktop" });
    let made;
    const done = await dialog({
      title: "New token",
      content: [field("The id of the one user whom it reaches", user), field("What it is for (optional)", name)],
      label: "Create",
      action: async () => (made = await api.post("tokens", { session_id: user.value, name: name.value || null })),
    });
    if (!done) return;
    list.reload();
    const value = (text) => h("input.code", { readonly: true, value: text, onfocus: (event) => event.target.select() });
    await dialog({
      title: "Copy the token now",
      content: [
        field("Token", value(made.token)),
        field("A link that signs the user in here", value(new URL(`#token=${made.token}`, location.href).href)),
        field("The address for MCP clients", value(new URL("mcp", location.href).href)),
        h("p.muted", {}, "Only its hash is stored, so it cannot be shown again."),
      ],
    });
  }

  async function revoke(token) {
    const done = await confirm({
      title: "Revoke this token?",
      subject: token.name ?? token.id,
      warning: "Whatever uses it is refused from its next request on.",
      label: "Revoke",
      action: () => api.delete(`tokens/${token.id}`),
    });
    if (done) list.reload();
  }

  const row = (token) => h("li.centred", {},
    h("div.grow", {},
      h("p.name", { dir: "auto" }, token.name ?? "Unnamed"),
      h("div.meta", {},
        token.admin ? badge("admin", "accent") : badge(token.session_id, "outline"),
        h("span.detail", {}, day(token.created_at)),
        h("span.detail", {}, `id ${token.id}`))),
    button("Revoke", () => revoke(token), "caution"));
  const list = loaded(async () => h("ul.rows", {}, (await api.get("tokens")).map(row)));
  return [
    heading("Tokens", "Each client needs one. A user's token reaches only their memory.", button("New token", create, "primary")),
    h("section.card.flush", {}, list),
  ];
}

// The list of users.

import { day, h, icon } from "./dom.js";
import { empty, heading, href, loaded, paged, searchBox } from "./ui.js";

function row({ id, last_memory_at: last }) {
  const initial = h("span.avatar", { "aria-hidden": "true" }, [...id.trim()][0].toUpperCase());
  const name = h("span.grow.name", { dir: "auto" }, id);
  return h("li.linked", {}, h("a", { href: href({ session: id }) }, initial, name, last && h("span.detail", {}, "Last memory ", day(last)), icon("next")));
}

export function users(api) {
  const prefix = searchBox("Find a user by the start of their id", () => list.reload());
  const list = loaded(() => paged(
    (limit, last) => api.get("sessions", { prefix: prefix.value, limit, after: last?.id }),
    row,
    prefix.value
      ? empty("search", "No user's id begins like that", "Upper and lower case differ.")
      : empty("user", "No users yet", "A user appears here once something is stored for them."),
  ));
  const oneUser = h("a.button.plain", { href: href({ space: "default" }) }, "Default session");
  return [
    heading("Users", "Choose one to see and correct their memory.", oneUser),
    h("div.toolbar", {}, prefix),
    h("section.card.flush", {}, list),
  ];
}

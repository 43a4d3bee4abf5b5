// Signing in, the frame around every screen, and which screen the address names.

import { client, token } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { health } from "./health.js";
import { session } from "./session.js";
import { skills } from "./skills.js";
import { tokens } from "./tokens.js";
import { button, field, href, loaded } from "./ui.js";
import { users } from "./users.js";

const PAGES = { users, skills, health, tokens };
const ADMIN_LINKS = [
  ["Users", "user", { page: "users" }],
  ["Shared", "book", { space: "shared" }],
  ["Skills", "spark", { page: "skills" }],
  ["Health", "pulse", { page: "health" }],
  ["Tokens", "key", { page: "tokens" }],
];

const app = document.getElementById("app");
const brand = () => h("div.brand", {}, h("img", { src: "console/logo.svg", alt: "" }), "Memory");
let me = null;

function signOut(problem) {
  token.forget();
  me = null;
  for (const open of document.querySelectorAll("dialog")) open.close();
  const input = h("input", { type: "password", autocomplete: "current-password", required: true, pattern: "\\s*[\\w\\-]+\\s*", placeholder: "lgm_…" });
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    start();
  }
  const form = h("form.card", { onsubmit },
    brand(),
    h("h1", {}, "Sign in"),
    field("Token", input),
    h("p.problem", { role: "alert" }, problem),
    h("button.button.primary", {}, "Sign in"),
    h("p.muted", {}, "No token? Ask an admin, or run this where the store is:"),
    h("pre", {}, "langgraph-memory token create --admin"));
  fill(app, h("main.sign-in", {}, form));
  input.focus();
}

function sidebar(current) {
  const links = me.admin ? ADMIN_LINKS : [["My memory", "user", {}]];
  const link = ([label, symbol, place]) => {
    const isCurrent = !me.admin || (place.page ?? place.space) === current;
    return h("a", { href: href(place), "aria-current": isCurrent && "page" }, icon(symbol), label);
  };
  return h("aside", {},
    brand(),
    h("nav", { "aria-label": "Main" }, links.map(link)),
    h("footer", {}, h("a.button.quiet", { href: "docs" }, "API"), button("Sign out", () => signOut(), "quiet")));
}

function show() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (place.token || !me) return start();
  const page = Object.hasOwn(PAGES, place.page) ? place.page : "users";
  const inSession = !me.admin || place.session || place.space;
  const main = h("main", { tabindex: -1 }, inSession ? session(me, place) : PAGES[page](client()));
  const wasOnTabs = document.activeElement.closest(".tabs");
  fill(app, h("div.frame", {}, sidebar(place.space === "shared" ? "shared" : page), main));
  const tab = main.querySelector(".tabs [aria-current]");
  ((wasOnTabs && tab) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function start() {
  // A sign-in link has its token after the "#", which browsers do not send to any server.
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    token.set(linked.replace(/[^\w-]/g, ""));
    history.replaceState(null, "", location.pathname);
  }
  if (!token.get()) return signOut();
  fill(app, loaded(async () => {
    me = await client().get("me");
    show();
  }));
}

addEventListener("hashchange", show);
addEventListener("token-refused", () => signOut("That token is unknown or revoked."));
addEventListener("erased-self", () => signOut());
start();

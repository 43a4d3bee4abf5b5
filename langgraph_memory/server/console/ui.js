// The parts that screens share: loading, empty and error states, pages, buttons and dialogs.

import { parameters } from "./api.js";
import { fill, h, icon } from "./dom.js";

const PAGE = 50;

export const href = (place) => `#${parameters(place)}`;
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, { dir: "auto" }, text);
export const field = (label, input) => h("label.field", {}, h("span", {}, label), input);

export function heading(title, explanation, ...actions) {
  const words = h("div", {}, h("h1", { dir: "auto" }, title), h("p.muted", {}, explanation));
  return h("header.heading", {}, words, h("div.actions", {}, actions));
}

export function card(title, explanation, ...content) {
  const top = h("header", {}, h("h2", {}, title), explanation && h("p.muted", {}, explanation));
  return h("section.card", {}, top, content);
}

export function empty(symbol, title, advice) {
  return h("div.state", {}, icon(symbol), h("strong", {}, title), h("p", {}, advice));
}

let toastTimer;
export function toast(text, tone = "plain") {
  const place = fill(document.getElementById("toast"), h(`p.${tone}`, {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), tone === "bad" ? 10_000 : 3_000);
}

/** A place for what `render` fetches. `reload()` fetches it again. */
export function loaded(render, waitingFor = "Loading…") {
  const place = h("div.loaded", {}, h("div.state.loading", {}, h("i.spinner"), waitingFor));
  let latest = 0;
  place.reload = async () => {
    const attempt = ++latest;
    place.ariaBusy = "true";
    const content = await render().catch((error) => {
      const again = button("Try again", place.reload);
      return h("div.state.failed", { role: "alert" }, icon("alert"), h("p", {}, error.message), again);
    });
    if (attempt !== latest) return; // A later request has overtaken this one.
    fill(place, content).ariaBusy = "false";
  };
  place.reload();
  return place;
}

/** A list that grows by a page at a time. `fetchPage` gets a limit, and the last item so far. */
export async function paged(fetchPage, row, whenEmpty) {
  const list = h("ul.rows");
  const more = button("Show more", grow);
  let last;
  async function grow() {
    const page = await fetchPage(PAGE, last);
    last = page.at(-1);
    list.append(...page.map(row));
    more.hidden = page.length < PAGE;
  }
  await grow();
  return list.children.length ? [list, h("div.more", {}, more)] : whenEmpty;
}

/** A button that ignores clicks while its action runs, and reports the action's failure. */
export function button(label, action, tone = "plain", attributes = {}) {
  const element = h(`button.button.${tone}`, { type: "button", ...attributes }, label);
  element.addEventListener("click", async () => {
    if (element.ariaDisabled === "true") return;
    element.ariaDisabled = "true"; // `disabled` would take the keyboard's focus away.
    try {
      await action();
    } catch (error) {
      toast(error.message, "bad");
    }
    element.ariaDisabled = "false";
  });
  return element;
}

export function iconButton(symbol, label, action) {
  return button(icon(symbol), action, "quiet", { "aria-label": label, title: label });
}

export function searchBox(label, onChange) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onChange, 150);
  };
  return h("input.search", { type: "search", placeholder: label, "aria-label": label, oninput });
}

/**
 * Show a dialog, and say whether its action was done. A failure is shown inside it, so that
 * nothing typed is lost. With no `action`, it only shows its content.
 */
export function dialog({ title, content, label, action, tone = "primary" }) {
  const problem = h("p.problem", { role: "alert" });
  const submit = action && h(`button.button.${tone}`, {}, label);
  const cancel = button(action ? "Cancel" : "Close", () => box.close(), "plain", { autofocus: true });
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await action();
      box.close("done");
    } catch (error) {
      fill(problem, error.message);
      submit.disabled = false;
    }
  }
  const parts = [h("h2", {}, title), content, problem, h("div.actions", {}, cancel, submit)];
  const box = h("dialog", { "aria-label": title }, h("form", { onsubmit }, parts));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.addEventListener("close", () => {
      box.remove();
      resolve(box.returnValue === "done");
    });
  });
}

/** Ask before something is destroyed. */
export function confirm({ title, subject, warning, label, action }) {
  const content = [subject && h("blockquote.text", { dir: "auto" }, subject), h("p.muted", {}, warning)];
  return dialog({ title, content, label, action, tone: "danger" });
}

/** Remove a row, and leave the keyboard's focus near where it was. */
export function removeRow(row) {
  const neighbour = (row.nextElementSibling ?? row.previousElementSibling)?.querySelector("button, a");
  row.remove();
  neighbour?.focus();
}

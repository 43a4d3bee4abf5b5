// What a model is shown: the profile, and the context of a message that you try.

import { fill, h } from "./dom.js";
import { describe } from "./record.js";
import { card, empty, loaded } from "./ui.js";

const MOST_REASONS = 3;
// Plain words for the ranking's signals, several of which may share one wording.
const WORDING = {
  "matching words": ["words", "search", "exact"],
  "close in meaning": ["meaning", "contrast", "feedback"],
  "a name in common": ["subject", "hop"],
  "the conversation": ["topic", "neighbour", "dialogue", "follows", "thread"],
  "who said it": ["author", "speaker"],
  "its date": ["date", "told_later", "says_when"],
  "likely to last": ["lasting", "traits"],
  "a standing wish": ["instruction"],
  "health or safety": ["safety"],
  "corrects a match": ["update", "correction"],
  "brief": ["length"],
};

/** What added most to a hit's score, as `[words, value]`. */
function reasonsOf(hit) {
  const sums = new Map();
  for (const [signal, value] of Object.entries(hit.signals)) {
    const words = Object.keys(WORDING).find((each) => WORDING[each].includes(signal)) ?? signal.replaceAll("_", " ");
    sums.set(words, (sums.get(words) ?? 0) + value);
  }
  return [...sums].filter(([, value]) => value > 0).sort(([, a], [, b]) => b - a).slice(0, MOST_REASONS);
}

function bars(reasons, scale) {
  return h("dl.signals", {}, reasons.map(([words, value]) => {
    const bar = h("i");
    bar.style.width = `${(100 * value) / scale}%`;
    return h("div", { title: `Added ${value.toFixed(2)} to the score` }, h("dt", {}, words), h("dd", {}, bar));
  }));
}

/** The exact text, with a hanging indent for each memory and all else dimmed. */
function prompt(text) {
  const line = (each) => h(`span.${/^(- |  )/.test(each) ? "memory" : "muted"}`, {}, each);
  return h("pre.prompt", {}, text.split(/(?<=\n)/).map(line));
}

function block(title, explanation, text, hits) {
  const reasons = hits.map(reasonsOf);
  const scale = Math.max(...reasons.flat().map(([, value]) => value));
  const rows = hits.map((hit, index) => h("li", {}, describe(hit), bars(reasons[index], scale)));
  return h("div.columns.context", {},
    card(title, explanation, prompt(text)),
    card("Why each line is there", "The memories in it, and what counted for each.", h("ul.rows", {}, rows)));
}

function profileBlock(context) {
  return block("Profile", "Joins the system message of every turn.", context.profile, context.profile_hits);
}

export function profile(api) {
  return loaded(async () => {
    const context = await api.get("profile");
    const advice = "Pinned memories, standing wishes and lasting facts will appear here.";
    return context.profile ? profileBlock(context) : h("section.card", {}, empty("user", "The profile is empty", advice));
  });
}

export function tryMessage(api) {
  const message = h("input.grow", { required: true, dir: "auto", "aria-label": "A message", placeholder: "What should I cook tonight?" });
  const result = h("div", {}, h("section.card", {},
    empty("chat", "See what the model would be told", "Write a message as the user would. Nothing is stored.")));

  async function explain() {
    const context = await api.post("context", { messages: message.value });
    const advice = context.profile ? "The model would get the profile alone." : "The model would get no memories.";
    return [
      context.recalled
        ? block("Recalled", "Goes beside this message.", context.recalled, context.hits)
        : h("section.card", {}, empty("search", "Nothing more is recalled for this message", advice)),
      context.profile && profileBlock(context),
    ];
  }

  function onsubmit(event) {
    event.preventDefault();
    fill(result, loaded(explain));
  }

  return [h("form.toolbar", { onsubmit }, message, h("button.button.primary", {}, "Show the context")), result];
}

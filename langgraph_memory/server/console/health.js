// The queue and its workers.

import { count, h } from "./dom.js";
import { button, card, heading, loaded, toast } from "./ui.js";

const LONGEST_WAIT = 60;

function verdict(status) {
  if (status.failed) return ["bad", `${count(status.failed, "memory", "memories")} parked. Mend the cause, then retry.`];
  if (status.oldest_pending_seconds > LONGEST_WAIT && !status.workers.length) {
    return ["warn", "Work is waiting, and no worker is running. Run: langgraph-memory worker"];
  }
  return ["good", status.pending ? "Healthy. New memories are on their way to the graph." : "Healthy. The graph is up to date."];
}

export function health(api) {
  async function retry() {
    toast(`Queued ${count((await api.post("retry")).retried, "memory", "memories")} again.`);
    await view.reload();
  }
  const view = loaded(async () => {
    const status = await api.get("status");
    const [tone, words] = verdict(status);
    const figures = {
      "Waiting for the graph": status.pending,
      "Longest wait, seconds": Math.round(status.oldest_pending_seconds),
      "Parked": status.failed,
      "Purges to do": status.purges,
      "Batches built": status.batches,
      "Model calls": status.model_calls,
      "Tokens sent": status.input_tokens,
      "Tokens received": status.output_tokens,
    };
    const worker = ({ host, pid }) => h("li", {}, h("span.grow.name", {}, host), h("span.muted", {}, `process ${pid}`));
    return [
      h(`div.banner.${tone}`, {}, h("p.grow", {}, words), status.failed > 0 && button("Retry", retry)),
      h("dl.figures", {}, Object.entries(figures).map(([name, value]) =>
        h("div.card", {}, h("dt", {}, name), h("dd", {}, value.toLocaleString("en"))))),
      status.last_error && card("Last error", "", h("pre", {}, status.last_error)),
      card("Workers", !status.workers.length && "None is running.", h("ul.rows", {}, status.workers.map(worker))),
    ];
  });
  const explanation = "Searches find a memory at once. A worker then adds it to the graph.";
  return [heading("Health", explanation, button("Refresh", () => view.reload())), view];
}

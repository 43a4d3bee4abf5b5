// A session's facts, as a list and as a sketch of their entities. The full page is a download.

import { count, fill, h, svg } from "./dom.js";
import { badge, button, card, empty, loaded, searchBox } from "./ui.js";

const MOST_FACTS = 200;
const MOST_DRAWN = 30;
const [WIDTH, HEIGHT, MARGIN] = [640, 460, 50];

/** Each fact once, as `[subject, relation, object, isEarlier]`, with the current ones first. */
function factsOf({ nodes, edges }) {
  const names = new Map(nodes.filter((node) => node.type === "Entity").map((node) => [node.id, node.label]));
  const facts = new Map();
  for (const { source, label, target, properties } of edges) {
    if (!names.has(source) || !names.has(target)) continue;
    const words = [names.get(source), label.replaceAll("_", " "), names.get(target)];
    const key = JSON.stringify(words);
    if (!facts.has(key) || !properties.superseded_by) facts.set(key, [...words, Boolean(properties.superseded_by)]);
  }
  return [...facts.values()].sort((a, b) => a[3] - b[3]);
}

/** Place the entities: all repel each other, facts pull like springs, and the frame holds them. */
function layOut(facts) {
  const names = [...new Set(facts.flatMap(([from, , to]) => [from, to]))];
  const points = new Map(names.map((name, index) => {
    const [angle, radius] = [index * 2.4, 30 * Math.sqrt(index + 1)];
    return [name, { x: WIDTH / 2 + radius * Math.cos(angle), y: HEIGHT / 2 + radius * Math.sin(angle) }];
  }));
  const spacing = Math.min(150, 0.8 * Math.sqrt((WIDTH * HEIGHT) / names.length));
  const links = facts.map(([from, , to]) => [points.get(from), points.get(to)]);
  for (let step = 20; step > 0.2; step *= 0.98) {
    for (const point of points.values()) {
      const force = { x: (WIDTH / 2 - point.x) * 0.7, y: (HEIGHT / 2 - point.y) * 1.4 };
      const push = (other, strength) => {
        const [dx, dy] = [point.x - other.x, point.y - other.y];
        const distance = Math.hypot(dx, dy) || 1;
        force.x += (dx / distance) * strength(distance);
        force.y += (dy / distance) * strength(distance);
      };
      for (const other of points.values()) push(other, (distance) => spacing ** 2 / distance);
      for (const [from, to] of links) {
        if (point === from || point === to) push(point === from ? to : from, (distance) => -(distance ** 2) / (2 * spacing));
      }
      const size = Math.hypot(force.x, force.y) || 1;
      point.x = Math.min(WIDTH - MARGIN, Math.max(MARGIN, point.x + (force.x / size) * step));
      point.y = Math.min(HEIGHT - MARGIN, Math.max(MARGIN / 2, point.y + (force.y / size) * step));
    }
  }
  return points;
}

function sketch(facts, choose) {
  const points = layOut(facts);
  const lines = facts.map(([from, relation, to, isEarlier]) => {
    const [a, b] = [points.get(from), points.get(to)];
    const attributes = { x1: a.x, y1: a.y, x2: b.x, y2: b.y, class: isEarlier && "earlier" };
    return svg("line", attributes, svg("title", {}, `${from} ${relation} ${to}`));
  });
  const dots = [...points].map(([name, { x, y }]) => {
    const radius = Math.min(14, 5 + facts.filter(([from, , to]) => name === from || name === to).length);
    return svg("g", { onclick: () => choose(name) },
      svg("title", {}, name),
      svg("circle", { cx: x, cy: y, r: radius }),
      svg("text", { x, y: y + radius + 15 }, name.length > 18 ? `${name.slice(0, 17)}…` : name));
  });
  const attributes = { class: "sketch", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "The facts as a graph" };
  return svg("svg", attributes, lines, dots);
}

export function graph(api) {
  return loaded(async () => {
    const facts = factsOf(await api.get("graph"));
    if (!facts.length) {
      return h("section.card", {}, empty("spark", "No facts in the graph yet", "They are found in memories that name people, places and things."));
    }
    const query = searchBox("Find a person, place or thing", draw);
    const view = h("div.columns");
    const choose = (name) => {
      query.value = name;
      draw();
    };
    function draw() {
      const found = facts.filter((fact) => fact.slice(0, 3).join(" ").toLowerCase().includes(query.value.toLowerCase()));
      const row = ([from, relation, to, isEarlier]) => h("li", {},
        h("p.text.grow", {}, h("bdi", {}, from), h("bdi.muted", {}, ` ${relation} `), h("bdi", {}, to)),
        isEarlier && badge("earlier", "warn"));
      const rest = found.length > MOST_DRAWN ? `The first ${MOST_DRAWN} facts are drawn. ` : "";
      fill(view,
        card("Entities", `${rest}Click one to see its facts.`, sketch(found.slice(0, MOST_DRAWN), choose)),
        card(count(found.length, "fact"), found.length > MOST_FACTS && "Search to see the rest.",
          h("ul.rows.facts", { tabindex: 0 }, found.slice(0, MOST_FACTS).map(row))));
    }
    draw();
    const download = button("Download the full graph", () => api.download("graph/page", "graph.html"));
    return [h("div.toolbar", {}, query, download), view];
  }, "Bringing the graph up to date…");
}

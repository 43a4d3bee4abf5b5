// Draw the clusters, and answer the pointer. Users' text reaches only the canvas and textContent.

const BACKGROUND = "#0f1420";
const SHARED_COLOUR = "#f5b84b";
const SESSION_COLOURS = ["#56b4ff", "#4fd6a7", "#c49bff", "#ff8fb1", "#5fdde8", "#b5db6b"];
const TWIN_COLOUR = "#e6eaf2";
// Any other type is content, since a cognee server can hold types of its own.
const PLUMBING = /^(EntityType|DocumentChunk|TextSummary|\w*Document|NodeSet|Timestamp)$/;
const FACE = "system-ui, sans-serif";
const [NAME_SIZE, CAPTION_SIZE] = [19, 15];
const MUTED = "#8590ab";

const byId = (id) => document.getElementById(id);
const isChunk = (node) => node.type === "DocumentChunk";
const everyCluster = JSON.parse(byId("data").textContent);
const clusters = everyCluster.filter((cluster) => cluster.nodes.length);
const nodes = [];
const edges = [];
let network;

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function shorten(text, limit) {
  const letters = [...text.replace(/\s+/g, " ")];
  return letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : letters.join("");
}

/** Number the nodes and edges across clusters, and note who touches whom. */
function connect() {
  let sessions = 0;
  for (const cluster of everyCluster) {
    cluster.colour = cluster.shared
      ? SHARED_COLOUR
      : SESSION_COLOURS[sessions++ % SESSION_COLOURS.length];
    cluster.title = cluster.shared ? "Shared knowledge" : `Session ${shorten(cluster.name, 40)}`;
    for (const node of cluster.nodes) {
      const isEntity = !PLUMBING.test(node.type);
      const links = { neighbours: [], related: [], relations: [] };
      nodes.push(Object.assign(node, { id: nodes.length, cluster, isEntity, ...links }));
    }
    // A date that a fact points to is content; the day on which a memory was written is not.
    for (const { from, to } of cluster.edges) {
      const ends = [cluster.nodes[from], cluster.nodes[to]];
      if (!ends.some((node) => node.type === "Entity")) continue;
      for (const node of ends) node.isEntity ||= node.type === "Timestamp";
    }
    for (const edge of cluster.edges) {
      const [from, to] = [cluster.nodes[edge.from], cluster.nodes[edge.to]];
      const isRelation = from.isEntity && to.isEntity;
      edges.push(Object.assign(edge, { id: edges.length, from: from.id, to: to.id, cluster, isRelation }));
      from[isRelation ? "related" : "neighbours"].push(to);
      to[isRelation ? "related" : "neighbours"].push(from);
      if (isRelation) for (const end of [from, to]) end.relations.push(edge);
    }
    cluster.entities = cluster.nodes.filter((node) => node.isEntity);
    cluster.relations = cluster.edges.filter((edge) => edge.isRelation);
  }
}

const pairOf = ({ from, to }) => `${Math.min(from, to)} ${Math.max(from, to)}`;
const wording = (edge) => edge.name.replaceAll("_", " ") + (edge.earlier ? " (earlier)" : "");

/** Choose what stands out: the speaker, then what is stated, and last what is only mentioned. */
function rank(cluster) {
  const { entities, relations } = cluster;
  const stated = new Set(relations.filter((edge) => !edge.loose).map(pairOf));
  for (const edge of relations) edge.isRedundant = edge.loose && stated.has(pairOf(edge));
  cluster.speaker = entities.find((node) => node.isSpeaker);
  const busiest = entities.reduce((a, b) => (b.related.length > a.related.length ? b : a), entities[0]);
  const hub = cluster.speaker ?? busiest;
  if (hub?.related.length >= Math.max(HUB_SPOKES, entities.length / 3)) cluster.hub = hub;
  const ruler = element("canvas").getContext("2d");
  const width = (text, size) => Object.assign(ruler, { font: `${size}px ${FACE}` }).measureText(text).width;
  for (const node of entities) {
    node.isLoose = stated.size > 0 && !node.isSpeaker && node.relations.every((e) => e.loose || e.earlier);
    // Around a hub, labels on the edges would pile up, so they go above the nodes.
    const own = node.relations.filter((edge) => !edge.loose);
    const incoming = node === cluster.hub ? [] : own.filter((edge) => edge.to === node.id);
    const captioned = incoming.filter((edge) => cluster.hub && (edge.from === hub.id || incoming.length === 1));
    for (const edge of captioned) edge.isCaption = true;
    node.caption = shorten(captioned.map(wording).join(", "), 30);
    node.partners = own.map((edge) => nodes[edge.from === node.id ? edge.to : edge.from]);
    node.label = shorten(node.name, 28);
    node.size = Math.min(26, 6 + 3 * Math.sqrt(node.related.length)) - (node.isLoose ? 3 : 0);
    node.box = {
      width: Math.max(width(node.label, NAME_SIZE), width(node.caption, CAPTION_SIZE), 2 * node.size) + 8,
      above: node.size + 2 + (node.caption ? CAPTION_SIZE + 4 : 0),
      below: node.size + NAME_SIZE + 10,
    };
  }
}

/** Join each of a session's entities to the shared entity of the same name. */
function linkTwins() {
  const key = (node) => node.name.trim().toLowerCase();
  const entities = nodes.filter((node) => node.isEntity && !node.isSpeaker);
  const shared = new Map(entities.filter((n) => n.cluster.shared).map((n) => [key(n), n]));
  for (const node of entities) {
    const twin = shared.get(key(node));
    if (!twin || node.cluster.shared) continue;
    node.hasTwin = twin.hasTwin = true;
    const name = "same entity";
    edges.push({ id: edges.length, from: node.id, to: twin.id, name, rows: [], isTwin: true });
  }
}

function drawnNode(node) {
  const { id, x, y, cluster } = node;
  if (!node.isEntity) {
    return { id, x, y, shape: "dot", size: 5, borderWidth: 0, color: `${cluster.colour}66` };
  }
  const background = node.isSpeaker ? "#ffffff" : cluster.colour + (node.isLoose ? "70" : "");
  const fill = { background, border: node.hasTwin ? TWIN_COLOUR : cluster.colour };
  const lit = { background: "#ffffff", border: cluster.colour };
  return {
    id,
    x,
    y,
    label: node.label,
    shape: cluster.shared ? "diamond" : "dot",
    size: node.size,
    borderWidth: node.isSpeaker ? 5 : node.isLoose && !node.hasTwin ? 0 : 2,
    color: { ...fill, hover: lit, highlight: lit },
    font: { vadjust: -5, color: node.isLoose ? MUTED : "#e6eaf2" },
  };
}

function drawnEdge(edge, bends) {
  const { id, from, to, cluster, isRelation, isTwin } = edge;
  const colour = (color) => ({ color, hover: "#ffffff", highlight: "#ffffff" });
  if (isTwin) return { id, from, to, dashes: [6, 7], color: colour(`${TWIN_COLOUR}70`) };
  if (!isRelation) return { id, from, to, width: 0.7, color: colour(`${cluster.colour}22`) };
  if (edge.loose) return { id, from, to, width: 1, color: colour(`${cluster.colour}2c`) };
  // Relations between the same two entities fan out, so that each can be read and hovered.
  const before = bends.get(pairOf(edge)) ?? 0;
  bends.set(pairOf(edge), before + 1);
  const type = before % 2 === Number(from < to) ? "curvedCW" : "curvedCCW";
  return {
    id,
    from,
    to,
    label: edge.isCaption ? undefined : shorten(wording(edge), 30),
    dashes: edge.earlier && [2, 5],
    arrows: { to: { enabled: true, scaleFactor: 0.55 } },
    color: colour(cluster.colour + (edge.isCaption ? "66" : "99")),
    smooth: before > 0 && { enabled: true, type, roundness: 0.25 * Math.ceil(before / 2) },
  };
}

/** Hand the nodes to vis-network, with or without cognee's chunks, types and documents. */
function draw() {
  const all = byId("plumbing").checked;
  // A session whose memories name no entity would otherwise look empty.
  const isShown = (node) => all || node.isEntity || (isChunk(node) && !node.cluster.entities.length);
  const view = { position: network.getViewPosition(), scale: network.getScale() };
  const bends = new Map();
  network.setData({
    nodes: nodes.filter(isShown).map(drawnNode),
    edges: edges
      .filter((edge) => !edge.isRedundant && isShown(nodes[edge.from]) && isShown(nodes[edge.to]))
      .map((edge) => drawnEdge(edge, bends)),
  });
  network.moveTo(view);
}

function drawCaptions(context) {
  if (network.getScale() * CAPTION_SIZE < 5) return;
  const font = `${CAPTION_SIZE}px ${FACE}`;
  const halo = { strokeStyle: BACKGROUND, lineWidth: 4, lineJoin: "round" };
  Object.assign(context, { ...halo, font, textAlign: "center", textBaseline: "alphabetic" });
  const captioned = nodes.filter((node) => node.caption);
  const places = network.getPositions(captioned.map((node) => node.id));
  for (const { id, caption, size, cluster, isLoose } of captioned) {
    const at = [places[id].x, places[id].y - size - 7];
    context.fillStyle = isLoose ? MUTED : cluster.colour;
    context.strokeText(caption, ...at);
    context.fillText(caption, ...at);
  }
}

function drawDiscs(context) {
  if (clusters.length === 1) return;
  for (const { x, y, radius, colour, title } of clusters) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: `${colour}10`, strokeStyle: `${colour}55`, lineWidth: 1.5 });
    context.fill();
    context.stroke();
    const size = Math.min(17 / network.getScale(), radius / 2);
    Object.assign(context, { fillStyle: colour, font: `600 ${size}px ${FACE}`, textAlign: "center" });
    context.fillText(title, x, y - radius - size * 0.6, 3 * radius);
  }
}

function showAll() {
  const alone = clusters.length === 1 && clusters[0].entities.length > 0;
  const discs = alone ? clusters[0].entities.map(({ x, y }) => ({ x, y, radius: 70 })) : clusters;
  const edge = (axis, side) =>
    side * discs.reduce((most, disc) => Math.max(most, side * disc[axis] + disc.radius), -Infinity);
  const [left, right, bottom] = [edge("x", -1), edge("x", 1), edge("y", 1)];
  const top = edge("y", -1) - (alone ? 0 : (bottom - edge("y", -1)) / 16);
  const { clientWidth, clientHeight } = byId("graph");
  const scale = Math.min(1.4, 0.96 * Math.min(clientWidth / (right - left), clientHeight / (bottom - top)));
  network.moveTo({ position: { x: (left + right) / 2, y: (top + bottom) / 2 }, scale });
}

function fillLegend() {
  const entry = (className, colour, text, note) => {
    const mark = Object.assign(element("i"), { className });
    mark.style.color = colour;
    byId("legend").appendChild(element("li")).append(mark, text, element("small", note));
  };
  for (const { shared, colour, title, entities } of everyCluster) {
    const count = `${entities.length.toLocaleString("en")} ${entities.length === 1 ? "entity" : "entities"}`;
    entry(shared ? "shared" : "", colour, title, count);
  }
  if (edges.some((edge) => edge.isTwin)) entry("same", TWIN_COLOUR, "Same entity", "");
}

function showTip(title, kind, rows, pointer) {
  const tip = byId("tip");
  const list = element("dl");
  for (const [key, value] of rows) list.append(element("dt", key), element("dd", value));
  tip.replaceChildren(element("h2", title), element("small", kind), list);
  Object.assign(tip, { hidden: false }).style.left = 0;
  const { clientWidth, clientHeight } = byId("graph");
  const fits = pointer.x + tip.offsetWidth + 26 < clientWidth;
  tip.style.left = `${fits ? pointer.x + 18 : Math.max(8, pointer.x - tip.offsetWidth - 18)}px`;
  tip.style.top = `${Math.max(8, Math.min(pointer.y + 36, clientHeight - tip.offsetHeight - 8))}px`;
}

/** Add what an entity's hidden neighbours say: its kind, and the memories that name it. */
function rowsOf(node) {
  if (!node.isEntity) return node.rows;
  const kinds = node.neighbours.filter((other) => other.type === "EntityType");
  const chunks = node.neighbours.filter(isChunk);
  const text = (chunk) => chunk.rows.find(([key]) => key === "text")?.[1] ?? chunk.name;
  return [
    ...kinds.map((kind) => ["is a", kind.name]),
    ...node.rows,
    ...chunks.slice(0, 3).map((chunk) => ["memory", shorten(text(chunk), 160)]),
    ...(chunks.length > 3 ? [["", `and ${chunks.length - 3} more`]] : []),
  ];
}

/** Show the properties of what is under the pointer. */
function inspect(pointer) {
  const node = nodes[network.getNodeAt(pointer)];
  const edge = node ? undefined : edges[network.getEdgeAt(pointer)];
  if (node) {
    showTip(shorten(node.name, 200), `${node.type} · ${node.cluster.title}`, rowsOf(node), pointer);
  } else if (edge) {
    const [from, to] = [nodes[edge.from], nodes[edge.to]];
    const title = [from.name, edge.name, to.name].map((name) => shorten(name, 80)).join(" → ");
    const places = new Set([from.cluster.title, to.cluster.title]);
    showTip(title, [...places].join(" and "), edge.rows, pointer);
  } else {
    byId("tip").hidden = true;
  }
}

function find() {
  const query = byId("find").value.trim().toLowerCase();
  const found = nodes.filter((n) => query && n.isEntity && n.name.toLowerCase().includes(query));
  network.selectNodes(found.map((node) => node.id));
  if (found.length) network.fit({ nodes: found.map((node) => node.id), maxZoomLevel: 1.2 });
  else showAll();
}

async function main() {
  connect();
  clusters.forEach(rank);
  linkTwins();
  fillLegend();
  if (!nodes.length) {
    byId("status").textContent = "The graph is empty. Add a memory, then write this page again.";
    return;
  }
  await layOut(clusters);
  const halo = { face: FACE, strokeColor: BACKGROUND, strokeWidth: 4 };
  network = new vis.Network(byId("graph"), {}, {
    physics: false,
    layout: { improvedLayout: false },
    interaction: { hover: true, hideEdgesOnDrag: edges.length > 3000, hideEdgesOnZoom: edges.length > 3000 },
    nodes: { font: { ...halo, size: NAME_SIZE } },
    edges: { smooth: false, width: 1.4, font: { ...halo, color: "#a9b4cc", size: CAPTION_SIZE, align: "middle" } },
  });
  network.on("beforeDrawing", drawDiscs);
  network.on("afterDrawing", drawCaptions);
  network.on("click", (event) => inspect(event.pointer.DOM));
  for (const name of ["dragStart", "zoom"]) network.on(name, () => (byId("tip").hidden = true));
  byId("graph").onmousemove = (event) => event.buttons || inspect({ x: event.offsetX, y: event.offsetY });
  byId("graph").onmouseleave = () => (byId("tip").hidden = true);
  byId("plumbing").onchange = draw;
  byId("find").oninput = find;
  draw();
  showAll();
  byId("status").hidden = true;
}

main();

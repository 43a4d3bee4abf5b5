// Give each node a place, and each cluster a disc of its own.

const SPACING = 62;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
// Node moves for the whole page. A large graph gets fewer steps, so that it opens in seconds.
const BUDGET = 200000;
// A node with this many relations is a hub. Physics would crush its spokes into one ring.
const HUB_SPOKES = 12;
const CELL = 12;

/** Start from a radial tree, since physics seldom undoes edges that begin crossed. */
function seed(nodes) {
  const around = [];
  const seen = new Set();
  const weight = (node) => (node.isSpeaker ? nodes.length : 0) + node.related.length;
  for (const root of [...nodes].sort((a, b) => weight(b) - weight(a))) {
    if (seen.has(root)) continue;
    seen.add(root);
    // Small islands start on the rim, which leaves the middle to the main body.
    const queue = [Object.assign(root, { depth: around.length ? 3 : 0 })];
    for (const node of queue) {
      node.branches = [];
      // Of two spokes with a relation, one hangs from the other, lest their edge cross the hub.
      const later = new Set();
      // Entities that the shared knowledge has too stay together, so that they can face it.
      for (const next of node.related.toSorted((a, b) => !a.hasTwin - !b.hasTwin)) {
        if (seen.has(next) || later.has(next)) continue;
        if (node === node.cluster.hub) for (const partner of next.partners) later.add(partner);
        seen.add(next);
        node.branches.push(next);
        queue.push(Object.assign(next, { parent: node, depth: node.depth + 1 }));
      }
    }
    for (const stack = [root]; stack.length; ) {
      around.push(stack.pop());
      for (const next of around.at(-1).branches) stack.push(next);
    }
  }
  // What is only mentioned lies outside what something is stated about.
  const ring = (node) => 2 * node.depth + Number(node.isLoose && node.depth > 0);
  around
    .map((node, index) => ({ node, index, order: ring(node) + ((index * GOLDEN_ANGLE) % 1) }))
    .sort((a, b) => a.order - b.order)
    .forEach(({ node, index }, rank) => {
      const angle = (2 * Math.PI * index) / nodes.length;
      node.x = SPACING * Math.sqrt(rank) * Math.cos(angle);
      node.y = SPACING * Math.sqrt(rank) * Math.sin(angle);
    });
}

/** The cells of a grid that a node and its label would cover at a point. */
function cells({ box }, x, y) {
  const covered = [];
  const cell = (value) => Math.floor(value / CELL);
  for (let column = cell(x - box.width / 2); column <= cell(x + box.width / 2); column++) {
    for (let row = cell(y - box.above); row <= cell(y + box.below); row++) covered.push(column * 1e5 + row);
  }
  return covered;
}

/** Move each node from where it wants to be to the nearest place at which it covers no label. */
function separate(nodes, wanted) {
  const taken = new Set();
  for (const node of nodes) {
    const start = wanted(node);
    for (let step = 0; ; step++) {
      const [distance, angle] = [CELL * Math.sqrt(step) * (1 + step / 300), step * GOLDEN_ANGLE];
      const [x, y] = [start.x + distance * Math.cos(angle), start.y + distance * Math.sin(angle)];
      const covered = cells(node, x, y);
      if (covered.some((cell) => taken.has(cell))) continue;
      for (const cell of covered) taken.add(cell);
      Object.assign(node, { x, y });
      break;
    }
  }
}

/** Keep the hub in the middle, and each later branch just outside the node that it hangs from. */
function layOutAroundHub(entities, hub, stretch) {
  const spokes = entities.filter((node) => node.parent === hub);
  const distance = (node) => Math.hypot(node.x, node.y);
  spokes.sort((a, b) => distance(a) - distance(b));
  const order = [hub];
  for (const stack = spokes.reverse(); stack.length; ) {
    order.push(stack.pop());
    for (const next of order.at(-1).branches) stack.push(next);
  }
  separate([...new Set([...order, ...entities])], (node) => {
    const { parent } = node;
    if (node === hub) return { x: 0, y: 0 };
    if (parent && parent !== hub) {
      const outwards = 1 + 140 / Math.max(distance(parent), 1);
      return { x: parent.x * outwards, y: parent.y * outwards };
    }
    const clear = Math.hypot(1, 130 / distance(node));
    return { x: node.x * clear * stretch, y: (node.y * clear) / stretch };
  });
}

/** Let vis-network's physics untangle the nodes, off screen. */
async function relax(nodes, edges, iterations) {
  const simulation = new vis.Network(
    document.createElement("div"),
    {
      nodes: nodes.map(({ id, x, y }) => ({ id, x, y })),
      edges: edges.map(({ from, to }) => ({ from, to })),
    },
    {
      layout: { improvedLayout: false, randomSeed: 1 },
      edges: { smooth: false },
      physics: {
        // The first spaces a small graph evenly, and the second untangles a large one sooner.
        solver: nodes.length <= 60 ? "barnesHut" : "forceAtlas2Based",
        barnesHut: { gravitationalConstant: -5000, springLength: 145, springConstant: 0.08 },
        forceAtlas2Based: { gravitationalConstant: -70, centralGravity: 0.014, springLength: 150 },
        stabilization: { iterations, updateInterval: iterations, fit: false },
      },
    },
  );
  await new Promise((done) => simulation.once("stabilizationIterationsDone", done));
  const places = simulation.getPositions();
  simulation.destroy();
  for (const node of nodes) Object.assign(node, places[node.id]);
}

/** Lay out the entities around the origin, then put the other nodes beside what they touch. */
async function layOutCluster(cluster, iterations, stretch) {
  const { entities, hub } = cluster;
  seed(entities);
  if (hub) {
    layOutAroundHub(entities, hub, stretch);
  } else {
    if (entities.length > 1 && iterations >= 20) await relax(entities, cluster.relations, iterations);
    const centre = cluster.speaker ?? { x: midrange(entities, "x"), y: midrange(entities, "y") };
    const [x, y] = [centre.x, centre.y];
    const room = iterations >= 20 ? 1 : 1.6;
    const inwardFirst = [...entities].sort((a, b) => a.depth - b.depth);
    separate(inwardFirst, (node) => ({ x: (node.x - x) * room, y: (node.y - y) * room }));
  }
  let reach = entities.reduce((most, node) => Math.max(most, Math.hypot(node.x, node.y)), 60);
  const others = cluster.nodes.filter((node) => !node.isEntity);
  reach = Math.max(reach, 12 * Math.sqrt(others.length));
  others.forEach((node, index) => {
    const anchors = node.neighbours.filter((other) => other.isEntity && other !== hub);
    const { x, y } = middle(anchors);
    const distance = anchors.length ? 42 : reach * Math.sqrt((index + 1) / others.length);
    node.x = x + distance * Math.cos(index * GOLDEN_ANGLE);
    node.y = y + distance * Math.sin(index * GOLDEN_ANGLE);
  });
  cluster.radius = reach + 65;
}

function midrange(nodes, axis) {
  const values = nodes.map((node) => node[axis]).sort((a, b) => a - b);
  return (values[0] + values.at(-1)) / 2;
}

function middle(nodes) {
  const mean = (axis) => nodes.reduce((sum, node) => sum + node[axis], 0) / (nodes.length || 1);
  return { x: mean("x"), y: mean("y") };
}

/** Move a cluster to its place, mirrored if that brings the entities it has in common nearer. */
function moveTo(cluster, x, y, direction) {
  const twins = middle(cluster.entities.filter((node) => node.hasTwin));
  const side = twins.x * Math.cos(direction) < 0 ? -1 : 1;
  Object.assign(cluster, { x, y });
  for (const node of cluster.nodes) {
    // vis-network applies parseInt, which reads 7e-15 as 7.
    [node.x, node.y] = [x + side * node.x, y + node.y].map(Math.round);
  }
}

/** Put the shared cluster in the middle, and the sessions in rings around it. */
async function layOut(clusters) {
  const total = clusters.reduce((sum, cluster) => sum + cluster.entities.length, 1);
  const iterations = Math.min(400, Math.floor(BUDGET / total));
  // A cluster that has the page to itself takes the shape of a screen.
  const stretch = clusters.length === 1 ? 1.35 : 1;
  for (const cluster of clusters) await layOutCluster(cluster, iterations, stretch);

  const central = clusters.find((cluster) => cluster.shared) ?? clusters[0];
  moveTo(central, 0, 0, Math.PI);
  const waiting = clusters.filter((other) => other !== central).sort((a, b) => b.radius - a.radius);
  for (let inner = central.radius; waiting.length; ) {
    const half = waiting[0].radius + 45;
    const distance = inner + 30 + half;
    const ring = waiting.splice(0, Math.floor(Math.PI / Math.asin(half / distance)));
    ring.forEach((cluster, index) => {
      const angle = Math.PI + (2 * Math.PI * index) / ring.length;
      moveTo(cluster, distance * Math.cos(angle), distance * Math.sin(angle), angle + Math.PI);
    });
    inner = distance + half;
  }
}

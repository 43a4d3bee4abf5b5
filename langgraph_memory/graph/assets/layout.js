// Give each node a place, and each cluster a disc of its own.

const SPACING = 62;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
// Node moves for the whole page. A large graph gets fewer steps, so that it opens in seconds.
const BUDGET = 200000;

/** Start from a radial tree, since physics seldom undoes edges that begin crossed. */
function seed(nodes) {
  const branches = new Map();
  const around = [];
  for (const root of [...nodes].sort((a, b) => b.related.length - a.related.length)) {
    if (branches.has(root)) continue;
    branches.set(root, []);
    const queue = [Object.assign(root, { depth: 0 })];
    for (const node of queue) {
      for (const next of node.related) {
        if (branches.has(next)) continue;
        branches.set(next, []);
        branches.get(node).push(next);
        queue.push(Object.assign(next, { depth: node.depth + 1 }));
      }
    }
    // Small islands start on the rim, which leaves the middle to the main body.
    if (around.length) for (const node of queue) node.depth += 3;
    for (const stack = [root]; stack.length; ) {
      around.push(stack.pop());
      for (const next of branches.get(around.at(-1))) stack.push(next);
    }
  }
  around
    .map((node, index) => ({ node, index, order: node.depth + ((index * GOLDEN_ANGLE) % 1) }))
    .sort((a, b) => a.order - b.order)
    .forEach(({ node, index }, rank) => {
      const angle = (2 * Math.PI * index) / nodes.length;
      node.x = SPACING * Math.sqrt(rank) * Math.cos(angle);
      node.y = SPACING * Math.sqrt(rank) * Math.sin(angle);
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
async function layOutCluster(cluster, iterations) {
  const { entities } = cluster;
  seed(entities);
  if (entities.length > 1 && iterations >= 20) await relax(entities, cluster.relations, iterations);
  const centre = { x: midrange(entities, "x"), y: midrange(entities, "y") };
  let reach = 60;
  for (const node of entities) {
    node.x -= centre.x;
    node.y -= centre.y;
    reach = Math.max(reach, Math.hypot(node.x, node.y));
  }
  const others = cluster.nodes.filter((node) => !node.isEntity);
  reach = Math.max(reach, 12 * Math.sqrt(others.length));
  others.forEach((node, index) => {
    const anchors = node.neighbours.filter((other) => other.isEntity);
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

/** Turn a cluster so that the entities which it has in common face their twins. */
function faceTwins(cluster, direction) {
  const { x, y } = middle(cluster.entities.filter((node) => node.hasTwin));
  const turn = direction - Math.atan2(y, x);
  const [cos, sin] = [Math.cos(turn), Math.sin(turn)];
  for (const node of cluster.nodes) {
    [node.x, node.y] = [
      cluster.x + node.x * cos - node.y * sin,
      cluster.y + node.x * sin + node.y * cos,
    ].map(Math.round); // vis-network applies parseInt, which reads 7e-15 as 7.
  }
}

/** Put the shared cluster in the middle, and the sessions in rings around it. */
async function layOut(clusters) {
  const total = clusters.reduce((sum, cluster) => sum + cluster.entities.length, 1);
  const iterations = Math.min(400, Math.floor(BUDGET / total));
  for (const cluster of clusters) await layOutCluster(cluster, iterations);

  const hub = clusters.find((cluster) => cluster.shared) ?? clusters[0];
  Object.assign(hub, { x: 0, y: 0 });
  faceTwins(hub, Math.PI);
  const waiting = clusters.filter((other) => other !== hub).sort((a, b) => b.radius - a.radius);
  for (let inner = hub.radius; waiting.length; ) {
    const half = waiting[0].radius + 45;
    const distance = inner + 30 + half;
    const ring = waiting.splice(0, Math.floor(Math.PI / Math.asin(half / distance)));
    ring.forEach((cluster, index) => {
      const angle = Math.PI + (2 * Math.PI * index) / ring.length;
      Object.assign(cluster, { x: distance * Math.cos(angle), y: distance * Math.sin(angle) });
      faceTwins(cluster, angle + Math.PI);
    });
    inner = distance + half;
  }
}

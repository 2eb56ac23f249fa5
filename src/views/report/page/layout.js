// Lays out the part of the graph that is open. Each open group is a layered drawing of its own,
// made before its parent's, with ports where edges cross its border. Closed groups cost nothing.
'use strict';

const BOX = {height: 42, terminalHeight: 26, gap: 32, padding: 16, header: 30};

function makeBoxes(item, parent, isOpen, boxes) {
  const box = {
    item,
    parent,
    depth: parent ? parent.depth + 1 : 0,
    x: 0,
    y: 0,
    width: 0,
    height: 0,
    inner: null,
    cell: null,
    types: new Set(),
    quantizations: new Set(), // Of the edges that leave it, with undefined for one in float.
    quantizedReaders: new Set(),
    bendsLeft: false,
    bendsRight: false,
  };
  boxes.set(item, box);
  if (!parent || (item.isGroup && item.children.length && isOpen(item))) {
    box.inner = {
      children: item.children.map((child) => makeBoxes(child, box, isOpen, boxes)),
      nets: new Map(), // By the box where the value is made, as are the ports.
      entries: new Map(),
      exits: new Map(),
    };
  }
  return box;
}

// Records an edge in each group that it passes through. `null` stands for that group's border.
function connect(source, reader) {
  const add = (group, from, to) => {
    const {nets} = group.inner;
    if (!nets.has(source)) nets.set(source, {from, targets: new Map()});
    const {targets} = nets.get(source);
    if (!targets.has(to)) targets.set(to, new Set());
    targets.get(to).add(reader);
  };
  let [from, to] = [source, reader];
  while (from.parent !== to.parent) {
    if (from.depth >= to.depth) {
      add(from.parent, from, null);
      from = from.parent;
    } else {
      add(to.parent, null, to);
      to = to.parent;
    }
  }
  add(from.parent, from, to);
}

function connectBoxes(model, boxes) {
  const shown = model.nodes.map((node) => {
    let item = drawnItem(node);
    while (!boxes.has(item)) item = item.parent;
    return boxes.get(item);
  });
  for (const node of model.nodes) {
    if (node.host) continue;
    // Without edges, the order of execution is all that there is to draw.
    const isChained = model.method.has_edges === false && node.index > 0;
    for (const input of isChained ? [{node: model.nodes[node.index - 1]}] : node.inputs) {
      const source = shown[input.node.index];
      if (source === shown[node.index]) continue;
      const type = input.node.results[input.result]?.type;
      if (type) source.types.add(type);
      source.quantizations.add(input.quantization);
      if (input.quantization) source.quantizedReaders.add(shown[node.index]);
      connect(source, shown[node.index]);
    }
  }
}

function netsOf({inner}) {
  const port = (ports, source) => {
    ports.set(source, Object.assign(makeCell(), {isPort: true}));
    return ports.get(source);
  };
  const offset = (box, side, source) =>
    box?.inner ? box.inner[side].get(source).x - box.width / 2 : 0;
  return [...inner.nets].map(([source, {from, targets}]) => ({
    source,
    from: from ? from.cell : port(inner.entries, source),
    fromOffset: offset(from, 'exits', source),
    targets: [...targets].map(([to, readers]) => ({
      to: to ? to.cell : port(inner.exits, source),
      toOffset: offset(to, 'entries', source),
      readers,
    })),
  }));
}

const sidewaysReach = (link) =>
  Math.abs(link.upper.x + link.upperOffset - link.lower.x - link.lowerOffset);

// Sets the size of a box, and the places of what is in it relative to its corner.
function arrange(box, sizeOf) {
  Object.assign(box, sizeOf(box.item, Boolean(box.inner)));
  const {inner} = box;
  if (!inner) return;
  for (const child of inner.children) {
    arrange(child, sizeOf);
    child.cell = makeCell(child.width, child.height, child);
  }
  const nets = (inner.routes = netsOf(box));
  const cells = inner.children.map((child) => child.cell);
  const layers = orderLayers(
    buildLayers(cells, [...inner.entries.values()], [...inner.exits.values()], nets),
  );
  const width = placeCells(layers);
  box.width = Math.max(box.width, width + 2 * BOX.padding);
  for (const layer of layers) for (const cell of layer) cell.x += (box.width - width) / 2;

  let y = box.parent ? BOX.header - 10 : 0;
  inner.rows = layers.map((layer, rank) => {
    const row = {top: y, bottom: y + maxOf(layer, (cell) => cell.height)};
    for (const cell of layer) cell.y = rank === 0 ? 0 : row.top;
    // Edges that go far sideways need more height to be told apart.
    const reach = maxOf(layer, (cell) => maxOf(cell.below, sidewaysReach));
    const isAtBorder = rank === 0 || rank === layers.length - 2;
    const secondLine = layer.some(({box: each}) => each?.quantizedReaders.size) ? 14 : 0;
    y = row.bottom + (isAtBorder ? 24 : BOX.gap) + secondLine + Math.min(48, reach / 14);
    return row;
  });
  box.height = inner.rows.at(-1).bottom;
  spreadArrivals(nets);
}

function flatten(box, x, y, edges) {
  Object.assign(box, {x, y});
  if (!box.inner) return;
  const {children, routes, rows} = box.inner;
  for (const child of children) {
    flatten(child, x + child.cell.x - child.width / 2, y + child.cell.y, edges);
  }
  for (const net of routes) {
    for (const target of net.targets) edges.push(routeEdge(net, target, rows, x, y));
  }
}

// `sizeOf(item, isOpen)` gives the {width, height} of a closed box, and the least width of an open
// one. Returns the size, the edges, and the boxes by item, each after its parent.
function layOut(model, isOpen, sizeOf) {
  const boxes = new Map();
  const root = makeBoxes(model.root, null, isOpen, boxes);
  connectBoxes(model, boxes);
  arrange(root, sizeOf);
  const edges = [];
  flatten(root, 0, 0, edges);
  boxes.delete(model.root);
  return {width: root.width, height: root.height, boxes, edges};
}

// Layout, step 1: puts the cells of one group into layers.
//
// A cell is a box, a port on the group's border, or a point that a long edge passes through.
// A net is {from, fromOffset, targets: [{to, toOffset}]}: all edges from one source. They share
// their points, so a mask that thirty layers read is one line and not thirty.
'use strict';

const POINT_BUDGET = 40000; // Beyond it the longest edges are drawn without room of their own.

// Every field is here from the start, which makes the layout's loops faster.
function makeCell(width = 0, height = 0, box = null) {
  return {
    box,
    width,
    height,
    isPort: false,
    x: 0,
    y: 0,
    next: box && [],
    waits: 0,
    step: 0,
    rank: 0,
    deepest: null,
    remaining: 0,
    isMain: false,
    above: [],
    below: [],
    position: 0,
    centre: 0,
    column: null,
    shift: 0,
  };
}

// Collapsed groups can feed each other. Where no cell is ready, the earliest goes first, and the
// edges that it still waits for will run upwards.
function sortAcyclic(cells) {
  const sorted = [];
  const take = (cell) => {
    cell.step = sorted.push(cell);
  };
  for (const cell of cells) if (!cell.waits) take(cell);
  for (let done = 0, earliest = 0; done < cells.length; done++) {
    if (done === sorted.length) {
      while (cells[earliest].step) earliest++;
      take(cells[earliest]);
    }
    for (const next of sorted[done].next) if (--next.waits === 0 && !next.step) take(next);
  }
  for (const cell of cells) cell.next = cell.next.filter((next) => next.step > cell.step);
  return sorted;
}

// Each cell lies as late as it can, which keeps side inputs next to their readers.
// Returns the number of layers.
function rankCells(cells, nets) {
  for (const {from, targets} of nets) {
    for (const {to} of targets) {
      if (!from.box || !to.box) continue;
      from.next.push(to);
      to.waits++;
    }
  }
  const sorted = sortAcyclic(cells);
  for (const cell of sorted) {
    for (const next of cell.next) {
      if (next.rank > cell.rank) continue;
      next.rank = cell.rank + 1;
      next.deepest = cell; // Following these gives the main path.
    }
  }
  const last = sorted.reduce((a, b) => (a && a.rank >= b.rank ? a : b), null);
  for (let cell = last; cell; cell = cell.deepest) cell.isMain = true;
  for (const cell of sorted.reverse()) {
    const onward = cell.next.filter((next) => next.next.length);
    cell.remaining = 1 + maxOf(cell.next, (next) => next.remaining);
    if (!cell.next.length) continue;
    cell.rank =
      (onward.length ? onward : cell.next).reduce(
        (rank, next) => Math.min(rank, next.rank),
        Infinity,
      ) - 1;
    for (const next of cell.next) next.rank = Math.max(next.rank, cell.rank + 1);
  }
  return maxOf(cells, (cell) => cell.rank) + 1;
}

// The weight says how much a link should be straight.
function linkCells(upper, upperOffset, lower, lowerOffset, weight) {
  const link = {upper, upperOffset, lower, lowerOffset, weight};
  upper.below.push(link);
  lower.above.push(link);
}

function linkWeight(upper, lower) {
  if (lower.isMain && lower.deepest === upper) return 16;
  if (upper.isPort || lower.isPort) return upper.isMain || lower.isMain ? 3 : 2;
  if (!upper.box || !lower.box) return upper.box || lower.box ? 1 : 8;
  return (lower.deepest === upper ? 4 : 3) + lower.remaining / (lower.remaining + 1);
}

// Gives a net one point in each layer that it crosses, and each target the points on its way.
function threadNet(net, layers) {
  const addPoint = (rank) => {
    const point = makeCell();
    point.rank = rank;
    layers[rank].push(point);
    return point;
  };
  const {from, fromOffset} = net;
  const trunk = (net.trunk = [from]);
  const extend = (lower, lowerOffset) => {
    const upper = trunk[lower.rank - from.rank - 1];
    linkCells(upper, upper === from ? fromOffset : 0, lower, lowerOffset, linkWeight(upper, lower));
    return lower;
  };
  for (const target of net.targets) {
    const {to, toOffset} = target;
    if (to.rank > from.rank) {
      while (from.rank + trunk.length < to.rank) {
        trunk.push(extend(addPoint(from.rank + trunk.length), 0));
      }
      extend(to, toOffset);
      continue;
    }
    const points = (target.upwards = []);
    for (let rank = to.rank; rank <= from.rank; rank++) {
      points.push(addPoint(rank));
      if (points.length > 1) linkCells(points.at(-2), 0, points.at(-1), 0, 8);
    }
    if (points.length > 1) {
      linkCells(to, 0, points[1], 0, 0.1);
      linkCells(points.at(-2), 0, from, 0, 0.1);
    }
  }
}

// The first layer holds the entries and the last the exits, even where there are none.
function buildLayers(cells, entries, exits, nets) {
  const count = rankCells(cells, nets) + 2;
  const layers = Array.from({length: count}, () => []);
  for (const cell of cells) cell.rank++;
  for (const exit of exits) exit.rank = count - 1;
  for (const cell of [...entries, ...cells, ...exits]) layers[cell.rank].push(cell);

  for (const net of nets)
    net.span = maxOf(net.targets, ({to}) => Math.abs(to.rank - net.from.rank));
  let points = 0;
  for (const net of [...nets].sort((a, b) => a.span - b.span)) {
    points += net.span - 1;
    if (points <= POINT_BUDGET) threadNet(net, layers);
  }
  return layers;
}

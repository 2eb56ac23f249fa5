// Layout, step 4: turns nets into paths. They run straight through layers and bend only in the gaps
// between them, so they never cut a box.
'use strict';

const ARRIVAL_SPACING = 14;

// Several edges into one closed box get places of their own, with the straightest in the middle.
function spreadArrivals(nets) {
  const arrivals = new Map();
  for (const net of nets) {
    for (const target of net.targets) {
      const {to} = target;
      if (!to.box || to.box.inner) continue;
      const last = target.upwards?.[0] ?? net.trunk?.[to.rank - net.from.rank - 1] ?? net.from;
      const side = last.x + (last === net.from ? net.fromOffset : 0) - to.x;
      if (!arrivals.has(to)) arrivals.set(to, []);
      arrivals.get(to).push({target, side});
    }
  }
  for (const [cell, list] of arrivals) {
    list.sort((a, b) => a.side - b.side);
    const straight = list.findIndex(({side}) => Math.abs(side) < 1);
    const middle = straight < 0 ? (list.length - 1) / 2 : straight;
    const spacing = Math.min(ARRIVAL_SPACING, (cell.width / 2 - 12) / list.length);
    list.forEach(({target}, at) => {
      target.toOffset = (at - middle) * spacing;
    });
  }
}

// `rows` are the layers' {top, bottom}, and (left, top) is the group's corner.
function routeEdge(net, target, rows, left, top) {
  const {from} = net;
  const {to} = target;
  let x = from.x + net.fromOffset;
  let y = from.y + from.height;
  const bounds = {left: x, right: x, top: y, bottom: y};
  const point = (px, py) => {
    bounds.left = Math.min(bounds.left, px);
    bounds.right = Math.max(bounds.right, px);
    bounds.top = Math.min(bounds.top, py);
    bounds.bottom = Math.max(bounds.bottom, py);
    return `${Math.round(left + px)} ${Math.round(top + py)}`;
  };
  let path = `M${point(x, y)}`;
  // Goes straight to startY, and from there in a curve. A turn leaves and arrives at one height.
  const bend = (startY, endX, endY, turnY = (startY + endY) / 2) => {
    if (Math.abs(endX - x) < 0.5) return;
    if (from.box && startY < y + BOX.gap) from.box[endX > x ? 'bendsRight' : 'bendsLeft'] = true;
    path += `L${point(x, startY)}C${point(x, turnY)} ${point(endX, turnY)} ${point(endX, endY)}`;
    x = endX;
  };
  const endX = to.x + target.toOffset;
  const arrow = to.box && !to.box.inner ? 5 : 0;
  if (target.upwards) {
    const {bottom} = rows[from.rank];
    bend(bottom, target.upwards.at(-1).x, bottom, bottom + 24);
    for (let rank = from.rank - 1; rank >= to.rank; rank--) {
      bend(rows[rank + 1].top, target.upwards[rank - to.rank].x, rows[rank].bottom);
    }
    bend(rows[to.rank].top, endX, rows[to.rank].top - arrow, rows[to.rank].top - 26);
  } else {
    for (let rank = from.rank + 1; net.trunk && rank < to.rank; rank++) {
      bend(rows[rank - 1].bottom, net.trunk[rank - from.rank].x, rows[rank].top);
    }
    bend(rows[net.trunk ? to.rank - 1 : from.rank].bottom, endX, rows[to.rank].top - arrow);
  }
  y = to.y;
  path += `L${point(x, y - arrow)}`;
  return {
    path,
    tip: arrow ? [Math.round(left + x), Math.round(top + y)] : null,
    source: net.source,
    readers: target.readers,
    x: left + bounds.left,
    y: top + bounds.top,
    width: bounds.right - bounds.left,
    height: bounds.bottom - bounds.top,
  };
}

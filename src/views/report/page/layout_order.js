// Layout, step 2: orders each layer for few crossings, by sweeps of barycentres.
'use strict';

const ORDER_SWEEPS = 6;

// The ports of an open group count as fractions of its position.
const upperEnd = (link) => link.upper.position + link.upperOffset / (link.upper.width + 1);
const lowerEnd = (link) => link.lower.position + link.lowerOffset / (link.lower.width + 1);

function numberCells(layer) {
  layer.forEach((cell, position) => {
    cell.position = position;
  });
}

// Cells with no link on that side keep their places.
function sortLayer(layer, side, endOf) {
  if (layer.length < 2) return;
  const linked = layer.filter((cell) => cell[side].length);
  for (const cell of linked) cell.centre = sumOf(cell[side], endOf) / cell[side].length;
  linked.sort((a, b) => a.centre - b.centre);
  for (let at = 0, taken = 0; at < layer.length; at++) {
    if (layer[at][side].length) layer[at] = linked[taken++];
  }
  numberCells(layer);
}

// Counts inversions by insertion, which is quick because there are few.
function countCrossings(layers) {
  let crossings = 0;
  for (const layer of layers) {
    if (layer.length < 2) continue;
    const ends = [];
    for (const cell of layer) {
      cell.below.sort((a, b) => a.upperOffset - b.upperOffset || lowerEnd(a) - lowerEnd(b));
      for (const link of cell.below) {
        const end = lowerEnd(link);
        let at = ends.length;
        for (; at > 0 && ends[at - 1] > end; at--, crossings++) ends[at] = ends[at - 1];
        ends[at] = end;
      }
    }
  }
  return crossings;
}

function orderLayers(layers) {
  layers.forEach(numberCells);
  let best = null;
  let fewest = Infinity;
  for (let sweep = 0; sweep < ORDER_SWEEPS && fewest > 0; sweep++) {
    if (sweep % 2 === 0) for (const layer of layers) sortLayer(layer, 'above', upperEnd);
    else for (const layer of [...layers].reverse()) sortLayer(layer, 'below', lowerEnd);
    const crossings = countCrossings(layers);
    if (crossings >= fewest) continue;
    fewest = crossings;
    best = layers.map((layer) => [...layer]);
  }
  best.forEach(numberCells);
  return best;
}

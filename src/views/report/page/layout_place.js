// Layout, step 3: gives each cell its x. Heavy links join cells into rigid columns, which is what
// makes paths straight. The columns are packed, and then slide towards their neighbours.
'use strict';

const SLIDE_ROUNDS = 4;

function distanceBetween(left, right) {
  const gap = left.box && right.box ? 28 : left.box || right.box ? 20 : 12;
  return (left.width + right.width) / 2 + gap;
}

// The chosen links never cross, so any two columns have one order from left to right.
function formColumns(layers) {
  const columns = [];
  for (const layer of layers) {
    const chosen = [];
    for (const link of layer.flatMap((cell) => cell.above).sort((a, b) => b.weight - a.weight)) {
      const {upper, lower} = link;
      const isClear = (other) =>
        (other.upper.position - upper.position) * (other.lower.position - lower.position) > 0;
      if (link.weight < 1 || !chosen.every(isClear)) continue;
      chosen.push(link);
      lower.column = upper.column;
      // Open groups line up by their centres. By their ports, a chain of them would be a staircase.
      const isInChain = upper.box && lower.box && upper.above.length && lower.below.length;
      lower.shift = upper.shift + (isInChain ? 0 : link.upperOffset - link.lowerOffset);
    }
    for (const cell of layer) {
      if (cell.column) continue;
      cell.column = {x: 0, left: [], right: [], pulls: [], waits: 0};
      cell.shift = 0;
      columns.push(cell.column);
    }
  }
  return columns;
}

function relateColumns(layers) {
  for (const layer of layers) {
    layer.forEach((cell, position) => {
      for (const {upper, upperOffset, lowerOffset} of cell.above) {
        if (upper.column === cell.column) continue;
        const distance = upper.shift + upperOffset - cell.shift - lowerOffset;
        cell.column.pulls.push([upper.column, distance]);
        upper.column.pulls.push([cell.column, -distance]);
      }
      if (position === 0) return;
      const left = layer[position - 1];
      const distance = left.shift + distanceBetween(left, cell) - cell.shift;
      left.column.right.push([cell.column, distance]);
      cell.column.left.push([left.column, distance]);
      cell.column.waits++;
    });
  }
}

function slideColumn(column) {
  if (!column.pulls.length) return;
  const wishes = column.pulls.map(([other, distance]) => other.x + distance).sort((a, b) => a - b);
  const middle = (wishes.length - 1) / 2;
  let x = (wishes[Math.floor(middle)] + wishes[Math.ceil(middle)]) / 2;
  for (const [other, distance] of column.left) x = Math.max(x, other.x + distance);
  for (const [other, distance] of column.right) x = Math.min(x, other.x - distance);
  column.x = x;
}

// Sets the centre of each cell, with the leftmost edge at 0. Returns the width.
function placeCells(layers) {
  const columns = formColumns(layers);
  relateColumns(layers);
  const sorted = columns.filter((column) => !column.waits);
  for (const column of sorted) {
    for (const [other, distance] of column.right) {
      other.x = Math.max(other.x, column.x + distance);
      if (--other.waits === 0) sorted.push(other);
    }
  }
  for (let round = 0; round < SLIDE_ROUNDS; round++) sorted.reverse().forEach(slideColumn);

  const cells = layers.flat();
  for (const cell of cells) cell.x = cell.column.x + cell.shift;
  const left = cells.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity);
  for (const cell of cells) cell.x -= left;
  return maxOf(cells, (cell) => cell.x + cell.width / 2);
}

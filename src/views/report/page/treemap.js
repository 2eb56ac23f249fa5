// The squarified layout of Bruls, Huizing and van Wijk.
'use strict';

// The worst ratio of sides in a row of these areas, laid along a side of this length.
function worstRatio(largest, smallest, total, side) {
  const thickness = total / side;
  return Math.max(largest / thickness ** 2, thickness ** 2 / smallest);
}

// Divides a rectangle among `weights`, which are positive and come largest first.
function squarify(weights, {x, y, width, height}) {
  const scale = (width * height) / sumOf(weights, (weight) => weight);
  const areas = weights.map((weight) => weight * scale);
  const tiles = [];
  while (tiles.length < areas.length) {
    const [first, side, isColumn] = [tiles.length, Math.min(width, height), width >= height];
    const ratio = (last, total) => worstRatio(areas[first], areas[last], total, side);
    let [end, total] = [first + 1, areas[first]];
    while (end < areas.length && ratio(end, total + areas[end]) <= ratio(end - 1, total))
      total += areas[end++];

    const thickness = total / side;
    let along = 0;
    for (const area of areas.slice(first, end)) {
      const length = area / thickness;
      tiles.push(
        isColumn
          ? {x, y: y + along, width: thickness, height: length}
          : {x: x + along, y, width: length, height: thickness},
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return tiles;
}

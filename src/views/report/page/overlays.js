// What the graph can be coloured by. `paint` takes the boxes on show, so that the scale spans
// those, and returns {color(item), badge(item), legend}. The badge repeats the colour in words.
'use strict';

// By square root, or one hot operator would leave all the others blank.
function rampPaint(items, valueOf, format, title) {
  const most = maxOf(items, valueOf);
  return {
    color: (item) => (valueOf(item) == null ? null : rampColor(Math.sqrt(valueOf(item) / most))),
    badge: (item) => format(valueOf(item)),
    legend: [span('legend-title', title), rampLegend([0, most / 4, most].map((x) => format(x)))],
  };
}

function errorPaint() {
  const statuses = ['wrong', 'downstream', 'ok', 'unchecked'];
  return {
    color: (item) => (item.status ? statusColor(item.status) : null),
    badge: (item) => item.status ?? '',
    legend: statuses.map((status) => legendEntry(statusColor(status), status)),
  };
}

function backendPaint(items, model) {
  const names = [...model.root.backends].filter(Boolean).sort();
  const colorOf = (name) =>
    categoryColor(name === names[0] ? 0 : name ? names.indexOf(name) + 1 : 1);
  const nameOf = (name) => backendName(name) || 'kernel';
  const mixed = statusColor('unchecked');
  const describe = (item, single, several, none) => {
    if (item.backends.size === 0) return none;
    return item.backends.size > 1 ? several : single([...item.backends][0]);
  };
  return {
    color: (item) => describe(item, colorOf, mixed, null),
    badge: (item) => describe(item, (name) => shorten(nameOf(name), 10), 'mixed', ''),
    legend: [
      names.map((name) => legendEntry(colorOf(name), name)),
      legendEntry(colorOf(''), 'not delegated'),
      items.some((item) => item.backends.size > 1) && legendEntry(mixed, 'mixed'),
    ],
  };
}

const OVERLAYS = [
  {
    id: 'loss',
    label: 'Loss',
    missing: (model) =>
      !model.layers.length && 'Needs a quantized program, its record and the float .pt2',
    paint: (items) =>
      rampPaint(items, (item) => item.noiseShare, formatShare, "Share of the outputs' noise"),
  },
  {
    id: 'time',
    label: 'Time',
    missing: (model) => !model.hasTimes && 'Needs a trace (.etdp)',
    paint: (items, model) => rampPaint(items, drawnTime, formatTime, timeName(model)),
  },
  {
    id: 'error',
    label: 'Error',
    missing: (model) => !model.hasErrors && 'Needs a trace with values and a record (.etrecord)',
    paint: errorPaint,
  },
  {
    id: 'memory',
    label: 'Memory',
    missing: (model) => !model.root.bytes && 'Needs a program (.pte) or a graph (.pt2)',
    paint: (items) => rampPaint(items, (item) => item.bytes, formatBytes, 'Size of results'),
  },
  {id: 'backend', label: 'Backend', missing: () => false, paint: backendPaint},
];

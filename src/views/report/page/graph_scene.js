// Draws a layout as SVG. Only what is in sight has elements, so a long graph costs no more to move
// than a short one.
'use strict';

const TEXT_SCALE = 0.3; // Below it, text cannot be read and is not drawn.
const BADGE_WIDTH = 64;

const isTerminal = (item) => item.kind === 'input' || item.kind === 'output';
const titleOf = (item) => shorten(item.label, 34);

function subtitleOf(item) {
  if (!item.isGroup) {
    const weight = item.weight ? ` · ${item.weight.split(',')[0]} weight` : '';
    return shorten(item.wrapper ?? item.name, 26) + weight;
  }
  const type =
    item.kind === 'partition' ? 'delegate' : shorten((item.type ?? '').split('.').at(-1), 24);
  return [type, plural(item.operators, 'op')].filter(Boolean).join(' · ');
}

// Measuring costs too much for thousands of names, so the widths of letters are kept.
const textWidth = (() => {
  const context = document.createElement('canvas').getContext('2d');
  const widths = new Map();
  return (text, size) => {
    let total = 0;
    for (const letter of text) {
      if (!widths.has(letter)) {
        context.font = `600 100px ${themeColor('sans')}`;
        widths.set(letter, context.measureText(letter).width / 100);
      }
      total += widths.get(letter);
    }
    return total * size;
  };
})();

function boxSize(item, isOpen) {
  const even = (width) => 2 * Math.ceil(width / 2);
  const title = textWidth(titleOf(item), 13);
  if (isTerminal(item)) return {width: even(Math.max(64, title + 28)), height: BOX.terminalHeight};
  const subtitle = textWidth(subtitleOf(item), 10.5);
  const indent = item.isGroup ? 20 : 0;
  const text = isOpen ? title + subtitle + 10 : Math.max(title + BADGE_WIDTH + 8, subtitle);
  return {width: even(Math.max(150, text + indent + 22)), height: BOX.height};
}

function drawToggle(isOpen, y) {
  return svg(
    'g',
    {class: 'toggle', transform: `translate(16 ${y})`},
    svg('rect', {x: -14, y: -14, width: 26, height: 28}),
    svg('path', {d: isOpen ? 'M-4 -2L0 2L4 -2' : 'M-2 -4L2 0L-2 4'}),
  );
}

function boxElement(box, name, ...children) {
  const {item, x, y} = box;
  const attributes = {class: `${name} ${item.kind}`, transform: `translate(${x} ${y})`};
  const element = svg('g', {...attributes, 'data-name': item.name}, children);
  element.box = box;
  return element;
}

// Nested groups take turns between two shades, and text on one is edged with the same.
function groundOf(box) {
  if (box.item.kind === 'partition') return 'on-partition';
  return box.depth % 2 ? 'on-odd' : 'on-even';
}

function drawFrame(box) {
  return boxElement(
    box,
    `frame ${groundOf(box)}`,
    svg('rect', {class: 'shape', width: box.width, height: box.height, rx: 10}),
  );
}

// Apart from its frame, so that it lies above the edges that enter the group.
function drawHeading(box) {
  return boxElement(
    box,
    `heading ${groundOf(box)}`,
    drawToggle(true, 16),
    svg(
      'text',
      {x: 28, y: 20.5},
      svg('tspan', {class: 'title'}, titleOf(box.item)),
      svg('tspan', {class: 'subtitle', dx: 8}, subtitleOf(box.item)),
    ),
  );
}

// A wide group's name stays in sight.
function slideHeading(element, left) {
  const {item, x, y, width} = element.box;
  const slid = clamp(left, x, x + width - boxSize(item, true).width);
  element.setAttribute('transform', `translate(${slid} ${y})`);
}

function drawBox(box, paint, hasText) {
  const {item, width, height} = box;
  const color = isTerminal(item) ? null : paint.color(item);
  const rx = isTerminal(item) ? height / 2 : 7;
  const x = item.isGroup ? 30 : 11;
  const text = () =>
    isTerminal(item)
      ? svg('text', {class: 'title', x: width / 2, y: 17.5}, titleOf(item))
      : [
          item.isGroup && drawToggle(false, height / 2),
          svg('text', {class: 'title', x, y: 18}, titleOf(item)),
          svg('text', {class: 'subtitle', x, y: 33}, subtitleOf(item)),
          svg('text', {class: 'badge', x: width - 10, y: 18}, paint.badge(item)),
        ];
  const element = boxElement(
    box,
    'box',
    hasText &&
      item.isGroup &&
      svg('rect', {class: 'stack', x: 4, y: 4, width: width - 8, height, rx}),
    hasText &&
      svg('rect', {class: 'ring', x: -4, y: -4, width: width + 8, height: height + 8, rx: rx + 4}),
    svg('rect', {class: 'shape', width, height, rx}),
    hasText && text(),
  );
  if (color) {
    element.style.setProperty('--fill', color);
    element.style.color = inkOn(color);
  }
  return element;
}

function drawEdge(edge) {
  const isQuantized = [...edge.readers].some((box) => edge.source.quantizedReaders.has(box));
  return svg(
    'g',
    {class: isQuantized ? 'edge quantized' : 'edge'},
    svg('path', {d: edge.path}),
    edge.tip && svg('path', {class: 'tip', d: `M${edge.tip.join(' ')}l-3.5 -6.5h7z`}),
  );
}

// One label stands for all that leaves a box. It keeps to the side that no edge bends to.
function drawTypeLabel(box) {
  const [first, ...others] = box.types;
  const isLeft = box.bendsRight && !box.bendsLeft;
  const place = {
    x: box.x + box.width / 2 + (isLeft ? -7 : 7),
    y: box.y + box.height + (box.item.isGroup ? 17 : 15),
    'text-anchor': isLeft ? 'end' : null,
  };
  const quantizations = [...box.quantizations].filter(Boolean);
  const [width, ...scale] = quantizations[0]?.split(', ') ?? [];
  // If all its readers get the same integers, no float is left to name.
  const isAllAlike = width && box.quantizations.size === 1;
  const details = isAllAlike ? scale : [width, ...scale];
  return svg(
    'text',
    {class: `edge-label ${groundOf(box.parent)} ${isAllAlike ? 'quantized' : ''}`, ...place},
    shorten(isAllAlike ? first.replace(/^\w+/, width) : first, 28),
    others.length > 0 && ` +${others.length}`,
    width &&
      svg(
        'tspan',
        {class: 'quantized', x: place.x, dy: 11.5},
        shorten(details.join(', ').replace('zero point', 'zp'), 32),
        quantizations.length > 1 && ` +${quantizations.length - 1}`,
      ),
  );
}

class GraphScene {
  constructor() {
    this.layers = {frames: svg('g'), edges: svg('g'), labels: svg('g'), boxes: svg('g')};
    this.element = svg('g', {}, Object.values(this.layers));
    this.parts = [];
  }

  show(layout, paint) {
    const parts = (this.parts = []);
    const add = (layer, bounds, draw, isText = false) => parts.push({layer, bounds, draw, isText});
    for (const box of layout.boxes.values()) {
      if (box.inner) {
        add('frames', box, drawFrame);
        add('labels', box, drawHeading, true);
      } else {
        add('boxes', box, () => drawBox(box, paint, this.hasText));
        if (box.types.size) add('labels', box, drawTypeLabel, true);
      }
    }
    for (const edge of layout.edges) add('edges', edge, drawEdge);
    this.clear();
  }

  clear() {
    for (const layer of Object.values(this.layers)) fill(layer);
    for (const part of this.parts) part.element = null;
  }

  // `selected` is a box, and `matches` is a set of items.
  draw(camera, selected, matches) {
    if (this.hasText !== camera.scale >= TEXT_SCALE) this.clear();
    this.hasText = camera.scale >= TEXT_SCALE;
    const {x, y, width, height} = camera.sight;
    const margin = 120;
    this.element.setAttribute(
      'transform',
      `translate(${camera.x} ${camera.y}) scale(${camera.scale})`,
    );
    this.element.classList.toggle('far', !this.hasText);
    for (const part of this.parts) {
      const {bounds} = part;
      const isInSight =
        (this.hasText || !part.isText) &&
        bounds.x < x + width + margin &&
        bounds.x + bounds.width > x - margin &&
        bounds.y < y + height + margin &&
        bounds.y + bounds.height > y - margin;
      if (!isInSight) {
        part.element?.remove();
        part.element = null;
        continue;
      }
      part.element ??= this.layers[part.layer].appendChild(part.draw(bounds));
      if (part.draw === drawHeading) slideHeading(part.element, x);
      const isSelected =
        [bounds, bounds.source].includes(selected) || bounds.readers?.has(selected);
      part.element.classList.toggle('selected', Boolean(isSelected));
      part.element.classList.toggle('match', matches.has(bounds.item));
    }
  }
}

// Makes elements. Strings only ever become text nodes, so no name from a file can be markup.
'use strict';

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const maxOf = (list, valueOf) => list.reduce((most, x) => Math.max(most, valueOf(x) || 0), 0);
const sumOf = (list, valueOf) => list.reduce((sum, x) => sum + (valueOf(x) || 0), 0);
const firstIndex = (list, isWanted) => Math.max(0, list.findIndex(isWanted)); // Or else 0.

// Children may be nested lists. Empty ones are left out, which allows `condition && child`.
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function configure(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (name === 'style') Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function html(tag, attributes = {}, ...children) {
  return configure(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  return configure(element, attributes, children);
}

const div = (name, ...children) => html('div', {class: name}, children);
const span = (name, ...children) => html('span', {class: name}, children);
const button = (text, title, onclick) => html('button', {title, onclick}, text);
const linkButton = (text, onclick, title) =>
  html('button', {class: 'link', title, onclick}, text);

function picker(label, names, onChoose) {
  const options = names.map((name) => html('option', {}, name));
  const onchange = (event) => onChoose(event.target.selectedIndex);
  return html('select', {'aria-label': label, onchange}, options);
}

// `keys` are a view's shortcuts, which the buttons repeat.
function zoomButtons(keys, fitTitle) {
  return div(
    'segments',
    button('−', 'Zoom out (-)', keys['-']),
    button('+', 'Zoom in (+)', keys['+']),
    button('Fit', `${fitTitle} (F)`, keys.f),
  );
}

function meter(share, color) {
  const style = {width: `${clamp(share, 0, 1) * 100}%`, background: color};
  return span('meter', html('span', {style}));
}

function legendEntry(color, text) {
  return span('legend-entry', html('i', {style: {background: color}}), text);
}

function searchInput(label, placeholder, oninput) {
  const attributes = {type: 'search', 'aria-label': label, spellcheck: false};
  return html('input', {...attributes, placeholder, oninput});
}

const isCombination = (event) => event.ctrlKey || event.metaKey || event.altKey;

// Handles the keys that `actions` names, and leaves the browser's own combinations alone.
function onKeys(element, actions) {
  element.addEventListener('keydown', (event) => {
    if (isCombination(event) || !Object.hasOwn(actions, event.key)) return;
    actions[event.key](event);
    event.preventDefault();
    event.stopPropagation();
  });
}

// Sizes a canvas for the screen's density, and returns a cleared context in CSS pixels.
function contextOf(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function showTooltip(event, [title, ...lines]) {
  const tip = fill(
    byId('tooltip'),
    html('b', {}, title),
    lines.map((x) => x && div('', x)),
  );
  tip.hidden = false;
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
  const fitsBelow = event.clientY + tip.offsetHeight + 24 < innerHeight;
  const top = event.clientY + (fitsBelow ? 16 : -tip.offsetHeight - 10);
  tip.style.translate = `${left}px ${top}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}

// Colours for data. The ramp changes steadily in lightness and the categories are Okabe and Ito's,
// so both can be read with any kind of colour blindness.
'use strict';

const RAMPS = {
  light: ['#fdf6e3', '#fdd9a0', '#f79e6d', '#d1506c', '#6f2479'],
  dark: ['#252c44', '#593378', '#a8437a', '#f0805f', '#fddc9a'],
};
const CATEGORIES = ['#56b4e9', '#e69f00', '#009e73', '#cc79a7', '#f0e442', '#0072b2'];
const STATUS_COLORS = {
  light: {ok: '#b9defa', downstream: '#f6c667', wrong: '#b8400a', unchecked: '#d9dde3'},
  dark: {ok: '#1f5580', downstream: '#c9982f', wrong: '#ff8f66', unchecked: '#3b424f'},
};

const themeName = () => document.documentElement.dataset.theme;
const channelsOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function blend(from, to, share) {
  const target = channelsOf(to);
  const mixed = channelsOf(from).map((value, at) => value + (target[at] - value) * share);
  return `#${mixed.map((value) => Math.round(value).toString(16).padStart(2, '0')).join('')}`;
}

function rampColor(share) {
  const stops = RAMPS[themeName()];
  const position = clamp(share || 0, 0, 1) * (stops.length - 1);
  const low = Math.min(Math.floor(position), stops.length - 2);
  return blend(stops[low], stops[low + 1], position - low);
}

function statusColor(status) {
  const colors = STATUS_COLORS[themeName()];
  return colors[status] ?? colors.unchecked;
}

function categoryColor(index) {
  const color = CATEGORIES[index % CATEGORIES.length];
  return themeName() === 'dark' ? blend(color, '#171b23', 0.2) : blend(color, '#ffffff', 0.3);
}

// Black or white, whichever has more contrast with the background.
function inkOn(background) {
  const [red, green, blue] = channelsOf(background).map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.19 ? '#11141a' : '#ffffff';
}

function rampLegend(ticks) {
  const style = {background: `linear-gradient(to right, ${RAMPS[themeName()].join(', ')})`};
  return div(
    'ramp',
    html('div', {style}),
    div(
      'ramp-ticks',
      ticks.map((x) => span('', x)),
    ),
  );
}

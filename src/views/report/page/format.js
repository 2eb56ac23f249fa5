// Numbers as text. An unknown value gives an empty string.
'use strict';

const formatCount = (count) => String(count ?? '').replace(/\B(?=(\d{3})+$)/g, ',');
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

// JSON has no NaN or infinity, so those arrive as strings.
function formatNumber(raw) {
  if (raw == null) return '';
  const value = Number(raw);
  if (!Number.isFinite(value)) return String(value).replace('Infinity', 'inf');
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-3 && size < 1e6)) {
    return String(Number(value.toPrecision(size < 1e4 ? 4 : 6)));
  }
  return value.toExponential(2).replace(/\.?0+e/, 'e');
}

// `digits` is raised for the ticks of an axis that is zoomed far in.
function formatTime(time, digits = 3, unit = state.data.unit) {
  if (time == null) return '';
  if (time === 0) return '0';
  if (unit === 'cycles') return `${formatCount(Math.round(time))} cycles`;
  const units = [
    [1e3, 's'],
    [1, 'ms'],
    [1e-3, 'µs'],
    [1e-6, 'ns'],
  ];
  const [size, name] = units.find(([least]) => time >= least * 0.9995) ?? units.at(-1);
  return `${Number((time / size).toPrecision(digits))} ${name}`;
}

function formatBytes(bytes) {
  if (bytes == null) return '';
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${unit === 0 ? Math.round(bytes) : bytes.toFixed(1)} ${units[unit]}`;
}

function formatShare(share) {
  if (share == null) return '';
  if (share > 0 && share < 0.001) return '<0.1%';
  return `${Number((share * 100).toFixed(1))}%`;
}

// "aten.add.Tensor", "aten::add.out" and a trace's "add.out" are all "add".
function shortOperator(op) {
  const match = /^\w+::([^.]+)/.exec(op) ?? /^\w+\.([^.]+)\./.exec(op);
  return match ? match[1] : op.replace(/^(aten|higher_order)\./, '').replace(/\.\w*out$/, '');
}

const backendName = (name) => name.replace(/(.)Backend$/, '$1');

// Cuts the middle, because names tend to differ at their ends.
function shorten(text, length) {
  if (text.length <= length) return text;
  const head = Math.ceil((length - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(text.length - (length - 1 - head))}`;
}

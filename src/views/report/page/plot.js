// What the timeline, the memory map and the error chart share: a canvas whose x axis pans and
// zooms, and marks on it that can be pointed at, stepped through and selected.
//
// A mark is {from, to, item, tip()}, with `from` and `to` on the x axis. A subclass has paint(),
// which calls place() for each mark that it draws, and may have its own formatTick(value, step).
'use strict';

// Round values in a range, about `count` of them.
function ticksOf(low, high, count, leastStep = 0) {
  const rough = (high - low) / Math.max(1, count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, [1, 2, 5, 10].find((x) => x * power >= rough) * power);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high; at++) ticks.push(at * step + 0);
  return {ticks, step};
}

class Plot {
  constructor(panel, {label, axis, left, leastStep = 0, controls}) {
    Object.assign(this, {axis, left, leastStep, top: 26, marks: [], placed: []});
    this.canvas = html('canvas', {
      class: 'plot',
      tabindex: 0,
      role: 'application',
      'aria-label': `${label}. The left and right arrow keys move the selection.`,
    });
    this.caption = span('caption');
    this.legend = div('legend');
    this.keys = {
      '+': () => this.zoom(1.5),
      '=': () => this.zoom(1.5),
      '-': () => this.zoom(1 / 1.5),
      f: () => this.showRange(...this.extent),
    };
    fill(
      panel,
      div('toolbar', controls, this.caption, zoomButtons(this.keys, 'Show everything')),
      div('stage', this.canvas),
      div('footer', this.legend, span('hint', 'Scroll zooms · Drag pans')),
    );
    onGestures(this.canvas, {
      wheelZooms: true,
      pan: (dx) => this.pan(dx),
      zoom: (factor, x) => this.zoom(factor, x),
      click: (event, x, y) => this.choose(this.markAt(x, y), this),
      hover: (event, x, y) => {
        const mark = this.markAt(x, y);
        this.canvas.style.cursor = mark?.item ? 'pointer' : '';
        return mark ? showTooltip(event, mark.tip()) : hideTooltip();
      },
    });
    onKeys(this.canvas, {
      ArrowLeft: (event) => (event.shiftKey ? this.pan(80) : this.step(-1)),
      ArrowRight: (event) => (event.shiftKey ? this.pan(-80) : this.step(1)),
      Home: () => this.step(-Infinity),
      End: () => this.step(Infinity),
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  setMarks(marks, low, high) {
    this.marks = marks;
    this.extent = [low, high > low ? high : low + 1];
    [this.low, this.high] = this.extent;
  }

  x(value) {
    return this.left + ((value - this.low) / (this.high - this.low)) * (this.right - this.left);
  }

  formatTick(value) {
    return formatCount(value);
  }

  showRange(low, high) {
    const [first, last] = this.extent;
    const length = Math.min(high - low, last - first);
    this.low = clamp(low, first, last - length);
    this.high = this.low + length;
    this.draw();
  }

  pan(dx) {
    const shift = (dx / (this.right - this.left)) * (this.high - this.low);
    this.showRange(this.low - shift, this.high - shift);
  }

  // Without a pointer, it zooms on the selection.
  zoom(factor, x) {
    const mark = this.selectedMark();
    x ??= mark ? this.x((mark.from + mark.to) / 2) : (this.left + this.right) / 2;
    const share = clamp((x - this.left) / (this.right - this.left), 0, 1);
    const old = this.high - this.low;
    const length = Math.max(
      old / factor,
      4 * this.leastStep,
      (this.extent[1] - this.extent[0]) / 1e6,
    );
    const low = this.low + (old - length) * share;
    this.showRange(low, low + length);
  }

  // One item can have several marks, as in a loop, so the last that was chosen is remembered.
  selectedMark() {
    if (!state.selected) return null;
    if (this.chosen?.item === state.selected) return this.chosen;
    return (
      this.marks.find((mark) => mark.item === state.selected) ??
      this.marks.find((mark) => this.isSelected(mark))
    );
  }

  isSelected(mark) {
    return Boolean(state.selected) && liesIn(mark.item, state.selected);
  }

  choose(mark, origin) {
    this.chosen = mark;
    select(mark?.item, origin);
  }

  step(distance) {
    const marks = this.marks.filter((mark) => mark.item).sort((a, b) => a.from - b.from);
    this.choose(marks[clamp(marks.indexOf(this.selectedMark()) + distance, 0, marks.length - 1)]);
  }

  place(mark, x, y, width, height) {
    this.placed.push({mark, x, y, width, height});
  }

  // The nearest within a few pixels, because many marks are thinner than one.
  markAt(px, py) {
    let best = null;
    let least = 5;
    for (const {mark, x, y, width, height} of this.placed) {
      const distance = Math.hypot(px - clamp(px, x, x + width), py - clamp(py, y, y + height));
      if (distance <= least) [best, least] = [mark, distance];
    }
    return best;
  }

  text(text, x, y, color = this.colors.muted, align = 'left') {
    Object.assign(this.context, {fillStyle: color, textAlign: align});
    this.context.fillText(text, x, y);
  }

  // Text that may lie over marks.
  note(text, x, y, textAlign) {
    const {context, colors} = this;
    context.strokeStyle = colors.surface;
    Object.assign(context, {lineWidth: 4, lineJoin: 'round', textAlign});
    context.strokeText(text, x, y);
    this.text(text, x, y, colors.text, textAlign);
  }

  isInLeftHalf(x) {
    return x < (this.left + this.right) / 2;
  }

  // On the side of x that has more room.
  noteBeside(text, x, y, gap) {
    if (this.isInLeftHalf(x)) this.note(text, x + gap, y, 'left');
    else this.note(text, x - gap, y, 'right');
  }

  line(x0, y0, x1, y1, color = this.colors.line, dashes = []) {
    const {context} = this;
    Object.assign(context, {strokeStyle: color, lineWidth: 1});
    context.setLineDash(dashes);
    context.beginPath();
    context.moveTo(Math.round(x0) + 0.5, Math.round(y0) + 0.5);
    context.lineTo(Math.round(x1) + 0.5, Math.round(y1) + 0.5);
    context.stroke();
    context.setLineDash([]);
  }

  // A line across the plot, and its label on the y axis.
  rule(y, label) {
    this.line(this.left - 4, y, this.right, y);
    this.text(label, this.left - 8, y, undefined, 'right');
  }

  // A mark as a rectangle, with its label if that fits.
  bar(mark, y, height, color, label) {
    if (mark.to < this.low || mark.from > this.high) return;
    const x = Math.max(this.left, this.x(mark.from));
    const full = Math.min(this.right, this.x(mark.to)) - x;
    const width = Math.max(full > 3 ? full - 1 : full, 0.75);
    height = Math.max(height > 3 ? height - 1 : height, 0.75);
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
    this.place(mark, x, y, width, height);
    const letters = Math.floor((width - 8) / 6.2);
    if (label && height >= 13 && letters >= Math.min(5, label.length)) {
      const text = label.length > letters ? `${label.slice(0, letters - 1)}…` : label;
      this.text(text, x + 5, y + height / 2 + 0.5, inkOn(color));
    }
  }

  outline({x, y, width, height}) {
    for (const [strokeStyle, lineWidth] of [
      [this.colors.surface, 4],
      [this.colors.text, 2],
    ]) {
      Object.assign(this.context, {strokeStyle, lineWidth});
      this.context.strokeRect(x - 1, y - 1, width + 2, height + 2);
    }
  }

  outlineSelection() {
    for (const place of this.placed) if (this.isSelected(place.mark)) this.outline(place);
  }

  draw() {
    const {clientWidth: width, clientHeight: height} = this.canvas;
    if (!width || !height) return;
    this.context = contextOf(this.canvas, width, height);
    Object.assign(this.context, {font: `11px ${themeColor('sans')}`, textBaseline: 'middle'});
    const names = ['text', 'muted', 'line', 'line-strong', 'surface', 'accent'];
    this.colors = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
    Object.assign(this, {right: width - 24, bottom: height - 44, placed: []});

    const count = (this.right - this.left) / 100;
    const {ticks, step} = ticksOf(this.low, this.high, count, this.leastStep);
    for (const tick of ticks) {
      this.line(this.x(tick), this.top, this.x(tick), this.bottom + 4);
      this.text(this.formatTick(tick, step), this.x(tick), this.bottom + 14, undefined, 'center');
    }
    this.line(this.left, this.bottom, this.right, this.bottom, this.colors['line-strong']);
    this.text(this.axis, (this.left + this.right) / 2, this.bottom + 32, undefined, 'center');
    this.paint();
  }

  update(reveal) {
    const mark = reveal && this.selectedMark();
    if (!mark || (mark.to > this.low && mark.from < this.high)) return this.draw();
    const half = (this.high - this.low) / 2;
    this.showRange(mark.from - half, mark.from + half);
  }
}

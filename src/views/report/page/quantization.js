// What quantizing each layer costs the outputs, and how its ranges fit its values.
'use strict';

const HISTOGRAM = {width: 200, height: 40};
const HISTOGRAM_ROLES = {input: 'Input', weight: 'Weight, in steps', result: 'Result'};
const LOSS_PARTS = {weights: 'Weights', activations: 'Activations'};

const partColor = (part) => categoryColor(part === 'weights' ? 0 : 1);
const formatGain = (decibels) => `${Number(decibels).toFixed(2)} dB`;
const formatShort = (number) => formatNumber(Number(Number(number).toPrecision(3)));
const formatSpan = (low, high) => `${formatShort(low)} to ${formatShort(high)}`;
const clippedShare = ({clipped, counts}) => clipped / sumOf(counts, (count) => count);

const withTooltip = (lines) => ({
  onpointermove: (event) => showTooltip(event, lines),
  onpointerleave: hideTooltip,
});

function describeHistogram(histogram) {
  const {role, quantization, range_low: low, range_high: high, min, max, clipped} = histogram;
  return [
    `${HISTOGRAM_ROLES[role]}: ${quantization}`,
    `Values from ${formatSpan(min, max)}`,
    low == null ? 'Each call chooses its own range' : `Range from ${formatSpan(low, high)}`,
    clipped > 0 && `${formatShare(clippedShare(histogram))} of the values are clipped`,
  ];
}

// Heights are logarithmic, or the few outliers that stretch a range would not show.
function drawHistogram(histogram) {
  const {counts, low, high, range_low: rangeLow, range_high: rangeHigh} = histogram;
  const {width, height} = HISTOGRAM;
  const x = (value) => clamp((value - low) / (high - low) || 0, 0, 1) * width;
  const [left, right] = rangeLow == null ? [0, width] : [x(rangeLow), x(rangeHigh)];
  const step = width / counts.length;
  const top = Math.log2(1 + maxOf(counts, (count) => count));
  const bars = (isClipped) =>
    counts
      .map((count, at) => {
        const isOutside = (at + 1) * step <= left || at * step >= right;
        const size = Math.max(2, ((height - 3) * Math.log2(1 + count)) / top);
        const bar = `M${at * step} ${height}v${-size}h${step}v${size}z`;
        return count > 0 && isOutside === isClipped ? bar : '';
      })
      .join('');
  const clipped = bars(true);
  const picture = svg(
    'svg',
    {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none'},
    rangeLow != null && svg('rect', {class: 'range', x: left, width: right - left, height}),
    svg('path', {class: 'kept', d: bars(false)}),
    svg('path', {class: 'clipped', d: clipped}),
    rangeLow != null &&
      svg('path', {class: 'limits', d: `M${left} 0v${height}M${right} 0v${height}`}),
  );
  const isWeight = histogram.role === 'weight';
  return html(
    'div',
    {
      class: 'histogram',
      role: 'img',
      'aria-label': describeHistogram(histogram).filter(Boolean).join('. '),
      ...withTooltip(describeHistogram(histogram)),
    },
    picture,
    div(
      'histogram-axis',
      span('', formatShort(isWeight ? rangeLow : low)),
      clipped && span('wrong', `${formatShare(clippedShare(histogram))} clipped`),
      span('', formatShort(isWeight ? rangeHigh : high)),
    ),
  );
}

function lossFacts(layer) {
  const part = (share) => share != null && `${formatShare(share)} of the outputs' noise`;
  return [
    ['Scheme', layer.scheme],
    ['Weights', part(layer.weights)],
    ['Activations', part(layer.activations)],
    ['Gain in float', formatGain(layer.cost_db)],
    ['Input from', layer.input_from],
  ];
}

function lossBar(layer, largestShare) {
  const parts = Object.keys(LOSS_PARTS).map((part) => {
    const width = `${(80 * (layer[part] ?? 0)) / (largestShare || 1)}%`;
    return html('i', {style: {width, background: partColor(part)}});
  });
  const tip = [layer.name, ...lossFacts(layer).map(([name, text]) => text && `${name}: ${text}`)];
  return html(
    'div',
    {class: 'loss-bar', ...withTooltip(tip)},
    parts,
    span('', formatShare(layer.share)),
  );
}

class QuantizationView {
  constructor(panel, model) {
    const {calls, snr_db: snr, same_top: sameTop} = model.ranking;
    this.layers = [...model.layers];
    this.roles = Object.keys(HISTOGRAM_ROLES).filter((role) =>
      this.layers.some((layer) => layer.histograms.some((each) => each.role === role)),
    );
    this.list = html('div', {class: 'layers', tabindex: 0, 'aria-label': 'Layers'});
    this.legend = div('legend');
    onKeys(this.list, {ArrowUp: () => this.step(-1), ArrowDown: () => this.step(1)});
    const orders = [(a, b) => b.share - a.share, (a, b) => a.item.order - b.item.order];
    const sorter = picker('Order', ['Costliest first', 'In order of execution'], (at) => {
      this.layers.sort(orders[at]);
      this.draw();
    });
    const caption = [
      `Against the float model, the outputs have an SNR of ${formatShort(snr)} dB`,
      sameTop != null && `, and ${formatShare(sameTop)} of the top predictions are the same`,
    ];
    const hint = `Measured on ${plural(calls, 'call')} · Counts are on a log scale`;
    fill(
      panel,
      div('toolbar', sorter, span('caption', caption)),
      this.list,
      div('footer', this.legend, span('hint', hint)),
    );
  }

  row(layer, largestShare) {
    const histogramOf = (role) => layer.histograms.find((each) => each.role === role);
    return html(
      'div',
      {class: 'layer', 'data-name': layer.name, onclick: () => select(layer.item, this)},
      div('', div('layer-name', layer.name), div('hint', layer.scheme)),
      lossBar(layer, largestShare),
      div('gain', formatGain(layer.cost_db)),
      this.roles.map((role) => (histogramOf(role) ? drawHistogram(histogramOf(role)) : div(''))),
    );
  }

  draw() {
    this.theme = themeName();
    const largestShare = maxOf(this.layers, (layer) => layer.share);
    this.rows = this.layers.map((layer) => this.row(layer, largestShare));
    const head = div(
      'layer head',
      div('', 'Layer'),
      div('', "Share of the outputs' noise"),
      div('gain', 'Gain in float'),
      this.roles.map((role) => div('', HISTOGRAM_ROLES[role])),
    );
    fill(this.list, head, this.rows);
    fill(
      this.legend,
      Object.entries(LOSS_PARTS).map(([part, name]) => legendEntry(partColor(part), name)),
      span('legend-entry', html('i', {class: 'range-key'}), 'Quantized range'),
      legendEntry(themeColor('bad'), 'Clipped values'),
    );
    this.update(false);
  }

  position() {
    return this.layers.findIndex((layer) => layer.item === state.selected);
  }

  step(distance) {
    select(this.layers[clamp(this.position() + distance, 0, this.layers.length - 1)].item);
  }

  update(reveal) {
    if (this.theme !== themeName()) this.draw();
    const position = this.position();
    this.rows.forEach((row, at) => row.classList.toggle('selected', at === position));
    if (reveal) this.rows[position]?.scrollIntoView({block: 'nearest'});
  }
}

VIEWS.push({
  id: 'quantization',
  label: 'Quantization',
  missing: (model) =>
    !model.layers.length &&
    'This needs a quantized program, its record (.etrecord) and the float model (.pt2).',
  create: (panel, model) => new QuantizationView(panel, model),
});

// Error along the model's depth, on a logarithmic axis. Zero and non-finite values have no place on
// such an axis, so each has a row of its own.
'use strict';

const ERROR_METRICS = [
  ['max_abs_error', 'Largest absolute error'],
  ['max_rel_error', 'Largest relative error'],
  ['mse', 'Mean squared error'],
  ['new_error', 'New error'],
];

class ErrorView extends Plot {
  constructor(panel, model) {
    const metrics = ERROR_METRICS.filter(([key]) =>
      model.nodes.some((node) => node.error?.[key] != null),
    );
    const names = metrics.map(([, name]) => name);
    const controls = picker('Metric', names, (at) => {
      this.showMetric(metrics[at]);
      this.draw();
    });
    const axis = 'Operator, in order of execution';
    super(panel, {label: 'Error along depth', axis, left: 72, leastStep: 1, controls});
    this.operators = model.nodes.filter((node) => isOperator(node) || node.error);
    this.showMetric(metrics[0]);
  }

  showMetric([key, name]) {
    const marks = this.operators.flatMap((item, at) =>
      item.error?.[key] == null
        ? []
        : {
            item,
            from: at,
            to: at,
            value: Number(item.error[key]),
            tip: () => [
              item.name,
              item.module,
              `${name}: ${formatNumber(item.error[key])}`,
              item.status,
            ],
          },
    );
    this.setMarks(marks, -0.5, this.operators.length - 0.5);
    fill(
      this.caption,
      key === 'new_error'
        ? 'What each operator adds, given the operands that it had'
        : 'Against the reference, so with the error that each operator inherits',
    );
  }

  // Draws the y axis, and returns its scale.
  paintScale() {
    const powers = this.marks.map((mark) => Math.log10(mark.value)).filter(Number.isFinite);
    const low = powers.length ? Math.floor(powers.reduce((a, b) => Math.min(a, b))) : -8;
    const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), low + 1));
    const hasNonFinite = this.marks.some((mark) => !Number.isFinite(mark.value));
    const [top, bottom] = [this.top + (hasNonFinite ? 32 : 0), this.bottom - 44];
    const y = (value) => {
      if (!Number.isFinite(value)) return this.top;
      if (value <= 0) return this.bottom - 12;
      return bottom - ((Math.log10(value) - low) / (high - low)) * (bottom - top);
    };
    const rows = ticksOf(low, high, (bottom - top) / 36, 1).ticks.map((x) => [10 ** x, `1e${x}`]);
    rows.push([0, 'exact']);
    if (hasNonFinite) rows.push([NaN, 'NaN, inf']);
    for (const [value, label] of rows) this.rule(y(value), label);
    return y;
  }

  paint() {
    const {context, colors} = this;
    const y = this.paintScale();
    const marks = this.marks.filter((mark) => mark.from >= this.low && mark.from <= this.high);
    Object.assign(context, {strokeStyle: colors['line-strong'], lineWidth: 1});
    context.beginPath();
    // Exact results are mostly copies of weights. A line through those would hide the trend.
    for (const mark of marks)
      if (mark.value !== 0) context.lineTo(this.x(mark.from), y(mark.value));
    context.stroke();

    const strong = {ok: colors.accent, unchecked: colors.muted, skipped: colors.muted};
    const colorOf = (status) => strong[status] ?? statusColor(status);
    const isWrong = (mark) => mark.item.status === 'wrong';
    const size = clamp((this.right - this.left) / marks.length / 2, 2, 4.5);
    for (const mark of marks.sort((a, b) => isWrong(a) - isWrong(b))) {
      const [px, py, radius] = [this.x(mark.from), y(mark.value), isWrong(mark) ? 7 : size];
      context.fillStyle = colorOf(mark.item.status);
      context.beginPath();
      // A diamond, so that a culprit differs in more than colour.
      if (isWrong(mark)) {
        for (const [dx, dy] of [
          [0, -1],
          [1, 0],
          [0, 1],
          [-1, 0],
        ])
          context.lineTo(px + dx * radius, py + dy * radius);
      } else {
        context.arc(px, py, radius, 0, 2 * Math.PI);
      }
      context.fill();
      this.place(mark, px - radius, py - radius, 2 * radius, 2 * radius);
    }
    this.outlineSelection();

    const first = marks.find(isWrong);
    if (first) this.noteBeside(first.item.name, this.x(first.from), y(first.value) - 12, 13);
    fill(
      this.legend,
      [...STATUSES]
        .reverse()
        .map(
          (status) =>
            this.marks.some((mark) => mark.item.status === status) &&
            legendEntry(colorOf(status), status),
        ),
    );
  }
}

VIEWS.push({
  id: 'error',
  label: 'Error',
  missing: (model) =>
    !model.nodes.some((node) => ERROR_METRICS.some(([key]) => node.error?.[key] != null)) &&
    'Errors need a trace (.etdp) with intermediate values, and the record (.etrecord).',
  create: (panel, model) => new ErrorView(panel, model),
});

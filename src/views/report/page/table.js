// The table of operators. Only the rows in sight have elements.
'use strict';

const ROW_HEIGHT = 28;

// A NaN is the worst error of all, so it sorts as the largest.
const errorRank = (raw) =>
  raw == null ? null : Number.isNaN(Number(raw)) ? Infinity : Number(raw);

// `value` is what a column sorts by. A column with no values is left out.
const COLUMNS = [
  {label: '#', width: '48px', isNumber: true, ascends: true, value: (row) => row.instruction},
  {label: 'Name', width: 'minmax(170px, 2fr)', value: (row) => row.name},
  {
    get label() {
      return statisticName(state.model);
    },
    isDefault: true,
    width: 'var(--time-column)',
    isNumber: true,
    value: (row) => row.time?.avg,
    show: (time) => formatTime(time),
  },
  {
    label: 'Share',
    width: '100px',
    isNumber: true,
    value: (row) => row.time?.share,
    show: (share) => [formatShare(share), meter(share)],
  },
  {
    label: 'Operator',
    width: 'minmax(90px, 1fr)',
    value: (row) => (row.op ? row.label : {partition: 'delegate call', cost: 'event'}[row.kind]),
  },
  {
    label: 'Module',
    width: 'minmax(110px, 1.8fr)',
    value: (row) => row.module || null,
    show: (value) => span('keep-end', html('bdi', {}, value)),
  },
  {
    label: 'Backend',
    width: '76px',
    show: backendName,
    value: (row) => row.backend || (row.kind === 'partition' ? row : partitionOf(row))?.type,
  },
  {label: 'Result', width: 'minmax(120px, 1.4fr)', value: (row) => row.results?.[0]?.type},
  {
    label: 'Size',
    width: '76px',
    isNumber: true,
    value: (row) => (row.isGroup ? null : row.bytes),
    show: formatBytes,
  },
  {
    label: 'New error',
    width: '88px',
    isNumber: true,
    value: (row) => errorRank(row.error?.new_error),
    show: (value, row) => html('span', {class: row.status}, formatNumber(row.error.new_error)),
  },
];

function cellContent(column, row) {
  const value = column.value(row);
  if (value == null) return '';
  if (!column.show) return String(value);
  return column.show(value, row);
}

class TableView {
  constructor(panel, model) {
    this.all = partsOf(model).sort((a, b) => a.order - b.order);
    this.columns = COLUMNS.filter((column) => this.all.some((row) => column.value(row) != null));
    this.column = this.columns.find((column) => column.isDefault);
    this.descends = true;

    this.filter = searchInput('Filter operators', 'Filter operators', () => this.list());
    this.count = span('hint');
    this.head = html(
      'div',
      {class: 'row head', role: 'row'},
      this.columns.map((column) =>
        html(
          'div',
          {role: 'columnheader', class: column.isNumber ? 'number' : null},
          button(column.label, 'Sort by this column', () => this.sortBy(column)),
        ),
      ),
    );
    this.body = html('div', {class: 'rows', role: 'rowgroup'});
    this.grid = html(
      'div',
      {
        class: 'table',
        role: 'grid',
        tabindex: 0,
        'aria-label': 'Operators',
        onscroll: () => this.draw(),
      },
      this.head,
      this.body,
    );
    this.grid.style.setProperty('--columns', this.columns.map((column) => column.width).join(' '));
    this.grid.style.setProperty('--time-column', state.data.unit === 'cycles' ? '140px' : '76px');
    fill(panel, div('toolbar', div('search', this.filter), this.count), this.grid);

    const page = () => Math.floor(this.grid.clientHeight / ROW_HEIGHT) - 2;
    onKeys(this.grid, {
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      PageDown: () => this.step(page()),
      PageUp: () => this.step(-page()),
      Home: () => this.step(-Infinity),
      End: () => this.step(Infinity),
    });
    new ResizeObserver(() => this.draw()).observe(this.grid);
    this.list();
  }

  sortBy(column) {
    this.descends =
      column === this.column ? !this.descends : Boolean(column.isNumber && !column.ascends);
    this.column = column;
    this.list();
  }

  list() {
    this.rows = this.all.filter((row) => matchesQuery(row, this.filter.value.trim()));
    if (this.column) {
      const {value, isNumber} = this.column;
      const compare = isNumber
        ? (a, b) => a - b || 0
        : new Intl.Collator('en', {numeric: true}).compare;
      // Rows with no value go last in either direction.
      this.rows.sort((first, second) => {
        const [a, b] = [value(first), value(second)];
        if (a == null || b == null) return (a == null) - (b == null);
        return this.descends ? compare(b, a) : compare(a, b);
      });
    }
    const direction = this.descends ? 'descending' : 'ascending';
    this.columns.forEach((column, at) =>
      this.head.children[at].setAttribute('aria-sort', column === this.column ? direction : 'none'),
    );
    const part = this.rows.length < this.all.length ? `${formatCount(this.rows.length)} of ` : '';
    fill(this.count, part, plural(this.all.length, 'row'));
    this.grid.setAttribute('aria-rowcount', this.rows.length + 1);
    this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.grid.scrollTop = 0;
    this.draw();
  }

  step(distance) {
    const at = this.rows.indexOf(state.selected) + distance;
    select(this.rows[clamp(at, 0, this.rows.length - 1)]);
  }

  drawRow(row, at) {
    return html(
      'div',
      {
        class: liesIn(row, state.selected) ? 'row within' : 'row',
        role: 'row',
        'aria-rowindex': at + 2,
        'aria-selected': row === state.selected,
        style: {top: `${at * ROW_HEIGHT}px`},
        onclick: () => select(row, this),
      },
      this.columns.map((column) =>
        html(
          'div',
          {role: 'gridcell', class: column.isNumber ? 'number' : null},
          cellContent(column, row),
        ),
      ),
    );
  }

  draw() {
    const first = Math.max(0, Math.floor(this.grid.scrollTop / ROW_HEIGHT) - 8);
    const count = Math.ceil(this.grid.clientHeight / ROW_HEIGHT) + 16;
    fill(
      this.body,
      this.rows.slice(first, first + count).map((row, at) => this.drawRow(row, first + at)),
    );
  }

  update(reveal) {
    const at = reveal ? this.rows.findIndex((row) => liesIn(row, state.selected)) : -1;
    if (at >= 0) {
      const {scrollTop, clientHeight} = this.grid;
      const nearest = clamp(scrollTop, (at + 2.5) * ROW_HEIGHT - clientHeight, at * ROW_HEIGHT);
      const isFar = Math.abs(nearest - scrollTop) > 2 * ROW_HEIGHT;
      this.grid.scrollTop = isFar ? at * ROW_HEIGHT - clientHeight / 2 : nearest;
    }
    this.draw();
  }
}

VIEWS.push({
  id: 'operators',
  label: 'Operators',
  missing: (model) =>
    !model.root.operators && !model.costs.length && 'This method has no operators.',
  create: (panel, model) => new TableView(panel, model),
});

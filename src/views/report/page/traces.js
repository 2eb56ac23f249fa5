// Many traces side by side: each group's calls, its outliers and its layers.
'use strict';

const FIRST_LAYERS = 30;

// `columns` are [title, cell(row), class], and one with nothing in it is left out.
function plainTable(label, columns, rows) {
  const used = columns.filter(([, cell]) => rows.some(cell));
  const heads = used.map(([title, , kind]) => html('th', {class: kind}, title));
  const cellsOf = (row) => used.map(([, cell, kind]) => html('td', {class: kind}, cell(row)));
  return div(
    'scroller',
    html(
      'table',
      {'aria-label': label},
      html('thead', {}, html('tr', {}, heads)),
      html('tbody', {}, rows.map((row) => html('tr', {}, cellsOf(row)))),
    ),
  );
}

const PLACE_COLUMNS = [
  ['#', (row) => row.instruction?.toString(), 'number'],
  ['Operator', (row) => row.name],
  ['Module', (row) => row.module],
];

// From p10 to p90, with a tick at the median.
function spreadBar({p10, p50, p90}, most) {
  const at = (time) => `${(100 * time) / most}%`;
  return span(
    'spread',
    html('i', {style: {left: at(p10), width: at(p90 - p10)}}),
    html('b', {style: {left: at(p50)}}),
  );
}

function callsTable({groups}, keys, time) {
  const most = maxOf(groups, (group) => group.p90) || 1;
  const unlessKey = (key) => (group) => !keys.includes(key) && group[key];
  const times = ['avg', 'p10', 'p50', 'p90', 'max'].map((key) => [
    key === 'avg' ? 'Mean' : key,
    (group) => time(group[key]),
    'number',
  ]);
  const columns = [
    [keys.join(' / '), (group) => keys.length > 0 && group.name, 'name'],
    ['Traces', (group) => formatCount(group.traces), 'number'],
    ['Calls', (group) => formatCount(group.calls), 'number'],
    ...times,
    ['p10 to p90', (group) => spreadBar(group, most)],
    ['Runtime', unlessKey('runtime')],
    ['Device', unlessKey('device')],
  ];
  return plainTable('Calls', columns, groups);
}

function outliersTable({groups, outliers}, keys, time) {
  const columns = [
    [keys.join(' / '), (outlier) => groups[outlier.group].name, 'name'],
    ...PLACE_COLUMNS,
    ['p50', (outlier) => time(outlier.p50), 'number'],
    ['Expected', (outlier) => time(outlier.expected), 'number'],
    ['Factor', (outlier) => span('wrong', `${outlier.factor.toFixed(1)}×`), 'number'],
  ];
  return outliers.length > 0 && plainTable('Outliers', columns, outliers);
}

function layersTable({groups, outliers, layers, layer_count: count}, time) {
  const marked = new Set(outliers.map(({layer, group}) => `${layer} ${group}`));
  const cell = (group) => ({times, index}) =>
    times[group]
      ? [
          span(marked.has(`${index} ${group}`) ? 'wrong' : '', time(times[group].p50)),
          span('hint', ` (${time(times[group].p90)})`),
        ]
      : span('hint', 'none');
  const columns = [...PLACE_COLUMNS, ...groups.map(({name}, at) => [name, cell(at), 'number'])];
  const rows = layers.map((layer, index) => ({...layer, index}));
  const holder = div('');
  const show = (shown) =>
    fill(
      holder,
      plainTable('Layers', columns, rows.slice(0, shown)),
      shown < rows.length
        ? linkButton(`Show ${formatCount(rows.length - shown)} more`, () => show(rows.length))
        : count > rows.length && div('hint', `etlens inspect lists all ${formatCount(count)}.`),
    );
  return show(FIRST_LAYERS);
}

function groupedMethod(method, keys) {
  const time = (value) => formatTime(value, 3, method.unit);
  return html(
    'article',
    {},
    html('h2', {}, method.name),
    section('Time per call', callsTable(method, keys, time)),
    section(
      "Outliers: slow in one group, beyond that group's overall speed",
      outliersTable(method, keys, time),
      method.outliers_remark && html('p', {}, method.outliers_remark),
    ),
    section('Layers: p50 (p90)', layersTable(method, time)),
  );
}

function createTraces(panel) {
  const {keys, methods, skipped, warnings, notes} = state.data.many;
  const {skipped_calls: warmUp} = state.data;
  const paragraphs = (texts, kind) => texts.map((text) => html('p', {class: kind}, text));
  const skippedText = ({file, error}) => (error.startsWith(file) ? error : `${file}: ${error}`);
  fill(
    panel,
    html(
      'div',
      {class: 'traces', tabindex: 0},
      section(`${plural(skipped.length, 'file')} skipped`, paragraphs(skipped.map(skippedText), 'wrong')),
      section('Warnings', paragraphs(warnings)),
      methods.map((method) => groupedMethod(method, keys)),
      section(
        'Notes',
        warmUp > 0 && html('p', {}, `Each trace is without its first ${plural(warmUp, 'call')}.`),
        paragraphs([...notes, `The other tabs show ${state.data.many.first} alone.`]),
      ),
    ),
  );
  return {update() {}};
}

if (state.data.many)
  VIEWS.push({id: 'traces', label: 'Traces', missing: () => false, create: createTraces});

// The side panel: all that is known of the selection, or with none, where to look first.
'use strict';

const LIST_LIMIT = 8;
const KIND_NAMES = {control: 'control flow', cost: 'event', partition: 'delegate partition'};
const STATUS_MEANINGS = {
  ok: 'Within tolerance',
  wrong: 'Differs from the operator run on the same operands',
  downstream: 'Right for its operands, which were wrong',
  unchecked: 'An operand is unknown',
  skipped: 'It cannot be evaluated',
};

function section(title, ...children) {
  const content = children.flat(Infinity).filter(Boolean);
  return content.length > 0 && html('section', {}, html('h3', {}, title), content);
}

// Pairs with no value are left out.
function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return (
    known.length > 0 &&
    html(
      'dl',
      {},
      known.map(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]),
    )
  );
}

function itemLink(item, text = item.name) {
  return linkButton(text, () => select(item));
}

// A node's name says little without its module, and an event's without its delegate call.
function placedLink(item) {
  const place = item.module || (item.kind === 'cost' && partitionOf(item)?.name);
  return [itemLink(item), place && div('rank-module', place)].filter(Boolean);
}

function linkList(items) {
  const unique = [...new Set(items)];
  const links = (part) => part.map((item) => div('', itemLink(item)));
  return (
    unique.length > 0 && [
      links(unique.slice(0, LIST_LIMIT)),
      unique.length > LIST_LIMIT &&
        html(
          'details',
          {},
          html('summary', {}, `${unique.length - LIST_LIMIT} more`),
          links(unique.slice(LIST_LIMIT)),
        ),
    ]
  );
}

// The largest few, as bars.
function ranking(entries, valueOf, labelOf, format) {
  const sorted = entries
    .filter((entry) => valueOf(entry) > 0)
    .sort((a, b) => valueOf(b) - valueOf(a));
  return sorted
    .slice(0, LIST_LIMIT)
    .map((entry) =>
      div(
        'rank',
        span('', labelOf(entry)),
        span('', format(valueOf(entry))),
        meter(valueOf(entry) / valueOf(sorted[0])),
      ),
    );
}

function heaviest(model, group) {
  const isInside = (item) => item !== group && liesIn(item, group);
  const inside = partsOf(model).filter(isInside);
  const counts = new Map();
  for (const item of inside)
    if (item.op && !item.host) counts.set(item.label, (counts.get(item.label) ?? 0) + 1);
  return [
    section('Wrong results', linkList(inside.filter((item) => item.error?.status === 'wrong'))),
    section(
      "Most of the outputs' noise",
      ranking(
        inside,
        (item) => item.layer?.share,
        (item) => itemLink(item, item.layer.name),
        formatShare,
      ),
    ),
    section(
      `Slowest, by ${timeName(model).toLowerCase()}`,
      ranking(inside, (item) => item.time?.avg, placedLink, formatTime),
    ) ||
      section(
        'Largest results',
        ranking(inside, (item) => item.op && !item.host && item.bytes, placedLink, formatBytes),
      ),
    maxOf([...counts.values()], (count) => count) > 1 &&
      section(
        'Most frequent operators',
        ranking(
          [...counts],
          ([, count]) => count,
          ([name]) => name,
          formatCount,
        ),
      ),
  ];
}

function timeSection(item) {
  const {time} = item;
  const partition = !time && partitionOf(item);
  if (partition?.time) {
    const takes = `, which takes ${formatTime(partition.time.avg)}`;
    return section('Time per call', html('p', {}, 'Part of ', itemLink(partition), takes));
  }
  const range = time?.max > time?.min;
  return (
    time &&
    section(
      'Time per call',
      facts([
        [statisticName(state.model), `${formatTime(time.avg)} · ${formatShare(time.share)} of the call`],
        ['Median', range && formatTime(time.p50)],
        ['90th percentile', range && formatTime(time.p90)],
        ['Range', range && `${formatTime(time.min)} to ${formatTime(time.max)}`],
      ]),
    )
  );
}

function statusChip(status) {
  const background = statusColor(status);
  return (
    status && html('span', {class: 'chip', style: {background, color: inkOn(background)}}, status)
  );
}

function errorSection({error}) {
  // As a poor quantization range is.
  const isHarmful = error?.status === 'wrong' && error.new_error <= error.tolerance;
  const meaning = isHarmful
    ? 'As its record has it, but the harm starts here'
    : STATUS_MEANINGS[error?.status];
  return (
    error &&
    section(
      'Error',
      html('p', {}, statusChip(error.status), ' ', meaning),
      facts([
        ['New error', formatNumber(error.new_error)],
        ['Tolerance', formatNumber(error.tolerance)],
        ['Max absolute', formatNumber(error.max_abs_error)],
        ['Max relative', formatNumber(error.max_rel_error)],
        ['Mean squared', formatNumber(error.mse)],
        ['SNR', error.snr_db != null && `${formatNumber(error.snr_db)} dB`],
        ['Cosine', formatNumber(error.cosine)],
      ]),
    )
  );
}

function resultFacts(result, at, all) {
  const alarm = (count) => count > 0 && span('wrong', formatCount(count));
  return facts([
    ['Name', all.length > 1 && result.name],
    [
      'Type',
      result.type && [
        html('code', {}, result.type),
        result.bytes > 0 && ` · ${formatBytes(result.bytes)}`,
      ],
    ],
    [
      'Range',
      result.min != null &&
        result.min !== 'NaN' &&
        `${formatNumber(result.min)} to ${formatNumber(result.max)}`,
    ],
    ['Mean', formatNumber(result.mean)],
    ['NaNs', alarm(result.nan_count)],
    ['Infinities', alarm(result.inf_count)],
  ]);
}

function quantizationSections(node) {
  const inputs = new Set(node.inputs.map((input) => input.quantization));
  const unbroken = (text) => text?.replace(/(scale|zero|point) /g, '$1\u00a0');
  const conversionEntry = (conversion) =>
    div(
      'rank',
      span(
        '',
        itemLink(conversion, conversion.label),
        conversion.status === 'wrong' && [' ', statusChip('wrong')],
      ),
      span('', formatTime(conversion.time?.avg)),
    );
  return [
    section(
      'Quantization',
      facts([
        ...[...inputs].map((text) => ['Input', unbroken(text)]),
        ['Weight', unbroken(node.weight)],
        ['Integers', unbroken(node.quantization)],
        ['Drawn with', node.host && itemLink(node.host)],
      ]),
    ),
    node.layer &&
      section(
        'Loss by quantization',
        facts(lossFacts(node.layer)),
        node.layer.histograms.map((histogram) =>
          div('captioned', div('hint', HISTOGRAM_ROLES[histogram.role]), drawHistogram(histogram)),
        ),
      ),
    section('Conversions drawn with it', node.conversions.map(conversionEntry)),
  ];
}

function nodeSections(node) {
  const source = state.data.sources?.[node.source];
  return [
    quantizationSections(node),
    source &&
      section(
        'Source',
        div('location', source.location),
        source.text && html('pre', {}, source.text),
      ),
    section(node.results.length > 1 ? 'Results' : 'Result', node.results.map(resultFacts)),
    section(
      'Arguments',
      facts((node.arguments ?? []).map(([name, text]) => [name, html('code', {}, text)])),
    ),
    section(
      'Memory',
      node.blocks.map((block) =>
        facts([
          ['Place', `Arena ${block.arena}, offset ${formatCount(block.offset)}`],
          [
            'Alive',
            [
              `Instructions ${block.first} to ${block.last}`,
              block.overwritten && span('wrong', ', overwritten'),
            ],
          ],
        ]),
      ),
    ),
    section(
      'Connections',
      facts([
        ['Reads', linkList(node.inputs.map((input) => input.node))],
        ['Read by', linkList(node.users)],
      ]),
    ),
  ];
}

function itemDetails(item, model) {
  const {compare, methods} = state.data;
  const isCulprit = methods[compare?.method] === model.method && model.nodes[compare.node] === item;
  const path = ancestorsOf(item).map((group, at) => [
    at > 0 && ' › ',
    itemLink(group, group.label),
  ]);
  return [
    div(
      'details-top',
      span('kind', KIND_NAMES[item.kind] ?? item.kind),
      linkButton('Clear', () => select(null), 'Clear the selection (Esc)'),
    ),
    html('h2', {}, item.name),
    path.length > 0 && div('path', path),
    facts([
      ['Operator', item.op && html('code', {}, item.op)],
      ['Module', item.module || item.path],
      [item.kind === 'partition' ? 'Backend' : 'Class', item.type],
      ['Backend', item.backend],
      ['Instruction', item.instruction?.toString()],
      ['Debug handle', item.handle && String(item.handle)],
      ['Operators', item.isGroup && formatCount(item.operators)],
      ['All results', item.isGroup && formatBytes(item.bytes)],
    ]),
    item.status === 'wrong' && errorSection(item),
    isCulprit && section('Likely cause', compare.cause && html('p', {}, compare.cause)),
    timeSection(item),
    item.results && nodeSections(item),
    item.status !== 'wrong' && errorSection(item),
    item.isGroup && heaviest(model, item),
  ];
}

function methodDetails(model) {
  const {verify, compare, notes, files, maker, many} = state.data;
  const conversions = model.nodes.filter((node) => node.host).length;
  const paragraphs = (texts) => (texts ?? []).map((text) => text && html('p', {}, text));
  return [
    div('details-top', span('kind', 'method')),
    html('h2', {}, model.method.name),
    div(
      'path',
      [
        plural(model.root.operators, 'operator'),
        conversions > 0 && plural(conversions, 'conversion'),
        model.method.instructions && plural(model.method.instructions, 'instruction'),
      ]
        .filter(Boolean)
        .join(' · '),
    ),
    section('Problems', paragraphs(verify?.problems)),
    section('Warnings', paragraphs(verify?.warnings)),
    compare?.diverges && section('Divergence', paragraphs([compare.verdict, compare.cause])),
    heaviest(model, model.root),
    section(
      'Comparison',
      paragraphs([!compare?.diverges && compare?.verdict, ...(compare?.notes ?? [])]),
    ),
    section(
      'Trace',
      maker &&
        facts([
          ['Runtime', maker.runtime ?? 'Not recorded'],
          ['Device', maker.device ?? 'Not recorded'],
          ['File', many?.first],
        ]),
    ),
    section('Notes', paragraphs(notes)),
    section(
      'Files',
      (files ?? []).map((file) =>
        div('rank', html('span', {title: file.kind}, file.name), span('', formatBytes(file.bytes))),
      ),
    ),
  ];
}

function showDetails() {
  const {selected, model} = state;
  const panel = byId('details');
  const hadFocus = panel.contains(document.activeElement);
  fill(panel, selected ? itemDetails(selected, model) : methodDetails(model)).scrollTop = 0;
  if (hadFocus) panel.focus({preventScroll: true}); // The link that was followed is gone.
  fill(byId('announcer'), selected && describeItem(selected).filter(Boolean).join(', '));
}

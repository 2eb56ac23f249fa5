// The cards at the top. Each function gives {label, value, note, tone, share, open}, or with no
// value, a note on which file would fill it.
'use strict';

function latencyCard({method, call}) {
  const {latency, calls} = method;
  const [label, open] = ['Latency', () => showView('timeline')];
  if (!latency) return {label, note: 'Add a trace (.etdp)'};
  if (call) return {label, value: formatTime(call.time), note: `Call ${call.number} alone`, open};
  const remark = method.starts_slowly ? 'slow first call' : `p90 ${formatTime(latency.p90)}`;
  const note = calls > 1 ? `Mean of ${formatCount(calls)} · ${remark}` : 'One call';
  return {label, value: formatTime(latency.avg), note, open};
}

function arenaCard({arenas}, data) {
  const label = arenas.length > 1 ? 'Arenas' : 'Arena';
  if (!arenas.length && data.program_bytes == null) return {label, note: 'Add a program (.pte)'};
  if (!arenas.length) return {label, note: 'Nothing is planned'};
  const [bytes, bound] = [sumOf(arenas, (x) => x.bytes), sumOf(arenas, (x) => x.lower_bound)];
  const ratio = bound
    ? `${(bytes / bound).toFixed(2)}× its bound of ${formatBytes(bound)}`
    : 'Holds no tensor';
  const note = bytes === bound ? 'At its lower bound' : ratio;
  return {label, value: formatBytes(bytes), note, open: () => showView('memory')};
}

function sizeCard(model, data) {
  const label = 'Program size';
  if (data.program_bytes == null) return {label, note: 'Add a program (.pte)'};
  return {
    label,
    value: formatBytes(data.program_bytes),
    note: plural(model.method.instructions ?? 0, 'instruction'),
    open: () => showView('size'),
  };
}

function delegationCard({nodes, groups}) {
  const label = 'Delegated';
  const operators = nodes.filter(isOperator);
  const delegated = operators.filter((node) => node.backend);
  if (!operators.length) return {label, note: 'No operators'};
  const partitions = groups.filter(isPartition);
  const time = Math.min(
    1,
    sumOf(partitions.length ? partitions : delegated, (item) => item.time?.share),
  );
  // Without a record, a delegate call is one node, whatever it holds.
  const noun = delegated.length && !partitions.length ? 'call' : 'op';
  const count = `${formatCount(delegated.length)} of ${plural(operators.length, noun)}`;
  return {
    label,
    value: formatShare(delegated.length / operators.length),
    note: time ? `${count} · ${formatShare(time)} of time` : count,
  };
}

function verifyCard(model, {verify}) {
  const label = 'Verify';
  if (!verify) return {label, note: 'Add a program (.pte)'};
  const [problems, warnings] = [verify.problems ?? [], verify.warnings ?? []];
  const open = () => select(null); // The panel then lists them.
  const card = (list, noun, tone) =>
    ({label, value: plural(list.length, noun), note: list[0], tone, open});
  if (problems.length) return card(problems, 'problem', 'bad');
  if (warnings.length) return card(warnings, 'warning', 'warn');
  return {label, value: 'Passed', note: 'No problems found', tone: 'good'};
}

function compareCard(model, {compare, methods}) {
  const label = 'Compare';
  if (!compare) return {label, note: 'Needs values, record'};
  if (!compare.diverges && model.layers.length) {
    const note = `Most is lost in ${model.layers[0].name}`;
    const value = `${formatShort(model.ranking.snr_db)} dB SNR`;
    return {label, value, note, open: () => showView('quantization')};
  }
  if (!compare.diverges) {
    const note = compare.verdict?.replace(/^No divergence: /, '');
    return {label, value: 'No divergence', note, tone: 'good', open: () => select(null)};
  }
  const node = methods[compare.method]?.nodes?.[compare.node];
  const open = () => {
    if (node) showMethod(compare.method);
    showView('graph');
    select(node && state.model.nodes[compare.node]);
  };
  return {
    label,
    value: 'Diverges',
    note: node ? `First at ${node.name}` : compare.verdict,
    tone: 'bad',
    open,
  };
}

function findingsCard(model, {findings = []}) {
  const [label, open] = ['Findings', () => showView('findings')];
  if (!findings.length) return {label, value: 'None', note: 'Nothing to fix', tone: 'good', open};
  const [{title, concern}] = findings;
  const tone = concern === 'correctness' ? 'bad' : 'warn';
  return {label, value: formatCount(findings.length), note: title, tone, open};
}

const CARDS = [
  latencyCard,
  arenaCard,
  sizeCard,
  delegationCard,
  verifyCard,
  compareCard,
  findingsCard,
];
const TONE_MARKS = {good: '✓', warn: '!', bad: '✕'};

function showSummary() {
  fill(
    byId('summary'),
    CARDS.map((card) => {
      const {label, value, note, tone, open} = card(state.model, state.data);
      const attributes = {
        class: `card ${value ? (tone ?? '') : 'absent'}`,
        title: note,
        'data-card': label,
        onclick: open,
      };
      return html(
        open ? 'button' : 'div',
        attributes,
        span('card-label', label),
        span(
          'card-value',
          tone && html('i', {'aria-hidden': true}, TONE_MARKS[tone]),
          value ?? '–',
        ),
        span('card-note', note),
      );
    }),
  );
}

// What `doctor` finds, the worst first, and what a device must provide.
'use strict';

function findingPlace({method, node, node_name: name, module, source}) {
  const open = () => {
    showMethod(method);
    select(state.model.nodes[node]);
  };
  const parts = [
    node == null ? name : linkButton(name || 'Select it', open),
    module,
    source && html('code', {}, source),
  ].filter(Boolean);
  return parts.length > 0 && div('hint', parts.map((part, at) => [at > 0 && ' · ', part]));
}

function findingEntry(finding) {
  const {concern, title, evidence, remedy, share, bytes} = finding;
  return html(
    'article',
    {class: `finding ${concern}`},
    div(
      'finding-top',
      html('h2', {}, title),
      span('chip', concern),
      span('spacer'),
      span('hint', share == null ? formatBytes(bytes) : `${formatShare(share)} of the time`),
    ),
    html('p', {}, evidence),
    remedy && html('p', {}, html('b', {}, 'Remedy: '), remedy),
    findingPlace(finding),
  );
}

function requirementsEntry(requirements) {
  const {ram, constant_bytes: constants, operators, backends} = requirements;
  const names = (list) => list.length > 0 && html('code', {}, list.join(', '));
  return html(
    'article',
    {class: 'finding'},
    html('h2', {}, 'What a device must provide'),
    facts([
      ...ram.map(({part, bytes}) => [`RAM: ${part}`, formatBytes(bytes)]),
      ['Constants, in flash or a mapped file', formatBytes(constants)],
      ['Operators', names(operators)],
      ['Backends', names(backends)],
      ['ExecuTorch', `${requirements.runtime_version} or later`],
    ]),
  );
}

function createFindings(panel, model) {
  const {findings = [], requirements, methods} = state.data;
  const entries = findings.map(findingEntry);
  fill(
    panel,
    html(
      'div',
      {class: 'findings', tabindex: 0},
      entries.length ? entries : html('p', {class: 'hint'}, 'These files show nothing to fix.'),
      requirements && requirementsEntry(requirements),
    ),
  );
  const isSelected = ({method, node}) =>
    methods[method] === model.method && model.nodes[node] === state.selected;
  return {
    update: () =>
      entries.forEach((entry, at) => entry.classList.toggle('selected', isSelected(findings[at]))),
  };
}

VIEWS.push({id: 'findings', label: 'Findings', missing: () => false, create: createFindings});

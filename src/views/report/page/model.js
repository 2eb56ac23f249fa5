// Indexes one method's data. Nodes, groups and other costs all become "items" in one tree, so that
// every view can select, colour and describe any of them.
'use strict';

const STATUSES = ['skipped', 'unchecked', 'ok', 'downstream', 'wrong']; // The worst is last.

const isOperator = (node) => node.kind === 'operator' || node.kind === 'control';
const isPartition = (item) => item.kind === 'partition';

function makeNode(raw, index) {
  const results = raw.results ?? [];
  const op = raw.op ?? '';
  return {
    ...raw,
    index,
    op,
    results,
    name: raw.name ?? '',
    label: isOperator(raw) ? shortOperator(op || raw.name || '') : (raw.name ?? ''),
    order: index,
    operators: isOperator(raw) && raw.drawn_with == null ? 1 : 0,
    bytes: results.length ? sumOf(results, (result) => result.bytes) : null,
    status: raw.error?.status,
    backends: new Set(isOperator(raw) ? [raw.backend ?? ''] : []),
    users: [],
    conversions: [],
    blocks: [],
  };
}

function makeGroup(raw) {
  return {
    ...raw,
    name: raw.name ?? '',
    label: raw.name ?? '',
    isGroup: true,
    children: [],
    conversions: [],
    order: Infinity,
    operators: 0,
    bytes: null,
    backends: new Set(),
  };
}

function addToGroup(group, node) {
  group.order = Math.min(group.order, node.order);
  group.operators += node.operators;
  if (node.operators && node.bytes != null) group.bytes += node.bytes;
  if (STATUSES.indexOf(node.status) > STATUSES.indexOf(group.status)) group.status = node.status;
  for (const backend of node.backends) group.backends.add(backend);
}

// A partition has its own time. That of any other group is the sum of what lies in it.
function addUpTimes(group) {
  for (const child of group.children) if (child.isGroup) addUpTimes(child);
  const times = [...group.children, ...group.conversions].map((x) => x.time).filter(Boolean);
  if (group.time || !times.length) return;
  group.time = {avg: sumOf(times, (time) => time.avg), share: sumOf(times, (time) => time.share)};
}

// A module around one node or one module adds a click and no information, so its child takes its
// place and its name.
function dissolveWrappers(group) {
  group.children = group.children.map((child) => {
    if (!child.isGroup) return child;
    dissolveWrappers(child);
    const [only] = child.children;
    if (child.kind !== 'module' || child.children.length !== 1) return child;
    if (only.kind === 'module')
      only.label = `${child.label}.${only.label.replace(`${child.name}.`, '')}`;
    else only.wrapper = only.wrapper ? `${child.name}.${only.wrapper}` : child.name;
    child.replacement = only;
    only.parent = group;
    return only;
  });
  group.children.sort((a, b) => a.order - b.order);
}

// A conversion, such as a quantize, has no box. Its host's box stands for it, and so does each
// closed group around the host.
function addToHost(node) {
  const {host} = node;
  host.conversions.push(node);
  for (let item = host; item; item = item.parent) {
    if (STATUSES.indexOf(node.status) > STATUSES.indexOf(item.status)) item.status = node.status;
    if (node.time && !liesIn(node, item))
      item.conversionTime = (item.conversionTime ?? 0) + node.time.avg;
  }
}

const drawnItem = (item) => item?.host ?? item;
const drawnTime = ({time, conversionTime}) =>
  conversionTime == null ? time?.avg : (time?.avg ?? 0) + conversionTime;

// Gives each ranked layer its node, and adds its share of the noise to the groups around that.
function placeLayers(ranking, nodes) {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return (ranking?.layers ?? []).flatMap((raw) => {
    const item = byName.get(raw.node);
    if (!item) return [];
    const share = (raw.weights ?? 0) + (raw.activations ?? 0);
    for (let at = drawnItem(item); at; at = at.parent) at.noiseShare = (at.noiseShare ?? 0) + share;
    return (item.layer = {...raw, item, share});
  });
}

// `callIndex` chooses one of the calls in the method's timeline. Without it, times are means.
function indexMethod(method, callIndex) {
  const call = method.timeline?.[callIndex];
  const timed = (items = []) =>
    call ? items.map((raw) => ({...raw, time: timeInCall(raw.time, method, callIndex)})) : items;
  const root = makeGroup({kind: 'root', name: method.name});
  const groups = timed(method.groups).map(makeGroup);
  const nodes = timed(method.nodes).map(makeNode);
  const adopt = (item, parent) => {
    item.parent = groups[parent] ?? root;
    item.parent[item.host ? 'conversions' : 'children'].push(item);
  };
  for (const group of groups) {
    adopt(group, group.parent);
    // The children of a Sequential are bare numbers.
    if (/^\d+$/.test(group.name) && group.path)
      group.label = group.path.split('.').slice(-2).join('.');
  }
  for (const node of nodes) {
    node.host = nodes[node.drawn_with];
    adopt(node, node.group);
    node.inputs = (node.inputs ?? []).map(([from, result, quantization]) => ({
      node: nodes[from],
      result,
      quantization,
    }));
    if (node.host) continue;
    for (const input of node.inputs) input.node.users.push(node);
    for (let group = node.parent; group; group = group.parent) addToGroup(group, node);
  }
  addUpTimes(root);
  dissolveWrappers(root);
  for (const node of nodes.filter(({host}) => host)) {
    while (node.parent.replacement) node.parent = node.parent.parent;
    addToHost(node);
  }
  const {ranking} = state.data.compare ?? {};
  const isRanked = ranking && state.data.methods[ranking.method] === method;

  const costs = timed(method.other_costs).map((raw) => ({
    ...raw,
    kind: 'cost',
    name: raw.name ?? '',
    label: raw.name ?? '',
    parent: groups[raw.group] ?? root,
    order: groups[raw.group]?.order ?? nodes.length,
  }));
  const arenas = (method.arenas ?? []).map((arena) => ({...arena, blocks: arena.blocks ?? []}));
  for (const arena of arenas) {
    for (const block of arena.blocks) nodes[block.node]?.blocks.push({...block, arena: arena.id});
  }
  const drawnCall = call ?? callNearestToMean(method);
  return {
    method,
    call,
    drawnCall,
    root,
    nodes,
    costs,
    arenas,
    ranking,
    layers: placeLayers(isRanked ? ranking : null, nodes),
    groups: groups.filter((group) => !group.replacement),
    groupAt: (index) => standIn(groups[index]),
    slices: drawnCall?.slices ?? [],
    hasTimes: [...nodes, ...groups, ...costs].some((item) => item.time),
    hasErrors: nodes.some((node) => node.error),
  };
}

function standIn(item) {
  return item?.replacement ? standIn(item.replacement) : item;
}

// Outermost first, without the root.
function ancestorsOf(item) {
  const groups = [];
  for (let group = item.parent; group?.parent; group = group.parent) groups.unshift(group);
  return groups;
}

const partitionOf = (item) => ancestorsOf(item).find(isPartition);

// Operators and events, with no time counted twice: a delegate call is there only if it does not
// time its parts.
function partsOf({nodes, costs, groups}) {
  const parts = [...nodes.filter(isOperator), ...costs];
  const split = new Set(parts.filter((item) => item.time).map(partitionOf));
  return [...groups.filter((group) => isPartition(group) && !split.has(group)), ...parts];
}

// True for the group itself too.
function liesIn(item, group) {
  for (; item; item = item.parent) if (item === group) return true;
  return false;
}

function matchesQuery(item, query) {
  item.searchText ??= [item.name, item.op, item.module, item.path, item.type, item.backend]
    .join(' ')
    .toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => item.searchText.includes(word));
}

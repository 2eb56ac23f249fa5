// One call over time: the trace's own events, and below them the modules that were running.
'use strict';

function sliceTip(name, from, to) {
  return [name, `${formatTime(to - from)}, from ${formatTime(from)}`];
}

function eventMarks(model) {
  return model.slices.map((slice) => {
    const node = model.nodes[slice.node];
    const group = model.groupAt(slice.group);
    const cost =
      slice.delegated && model.costs.find((x) => x.name === slice.name && x.parent === group);
    const [from, to] = [slice.start ?? 0, (slice.start ?? 0) + (slice.duration ?? 0)];
    const name = slice.name ?? '';
    return {
      from,
      to,
      owner: node ?? group,
      item: node || cost || group,
      row: slice.depth ?? 0,
      label: node && !slice.delegated ? node.label : name,
      kind: slice.delegated
        ? 'inside'
        : group || node?.backend
          ? 'delegate'
          : node
            ? 'kernel'
            : 'runtime',
      tip: () => [...sliceTip(node?.name ?? name, from, to), node?.op, node?.module],
    };
  });
}

// Consecutive events in one module make one bar.
function moduleMarks(events) {
  const marks = [];
  let running = [];
  for (const {owner, from, to} of events) {
    if (!owner) continue;
    running = ancestorsOf(owner)
      .filter((group) => group.kind === 'module')
      .map((group, row) => {
        if (running[row]?.item === group)
          return Object.assign(running[row], {to: Math.max(to, running[row].to)});
        const mark = {from, to, row, item: group, label: group.label, kind: 'module'};
        mark.tip = () => [...sliceTip(group.path || group.name, mark.from, mark.to), group.type];
        marks.push(mark);
        return mark;
      });
  }
  return marks;
}

class TimelineView extends Plot {
  constructor(panel, model) {
    super(panel, {label: 'Timeline', axis: 'Time since the start of the call', left: 24});
    const events = eventMarks(model);
    const modules = moduleMarks(events);
    this.tracks = [
      ['Events', events],
      ['Modules', modules],
    ]
      .filter(([, marks]) => marks.length)
      .map(([name, marks]) => ({name, marks, rows: maxOf(marks, (mark) => mark.row) + 1}));
    const end = maxOf(events, (mark) => mark.to);
    this.setMarks([...modules, ...events], 0, end);
    const {call, drawnCall, method} = model;
    const why = call ? '' : `, the nearest to the mean of ${callsText(method)}`;
    fill(
      this.caption,
      method.calls > 1 ? `Call ${drawnCall.number}${why}` : 'The one traced call',
      `: ${formatTime(end)}, ${plural(events.length, 'event')}`,
    );
  }

  formatTick(value, step) {
    return formatTime(value, clamp(Math.ceil(Math.log10(this.high / step)) + 1, 3, 12));
  }

  // A delegated node with no event of its own ran somewhere in its delegate's call.
  selectedMark() {
    const partition = state.selected && partitionOf(state.selected);
    return (
      super.selectedMark() ?? (partition && this.marks.find((mark) => mark.item === partition))
    );
  }

  paint() {
    const kinds = {
      runtime: ['runtime', statusColor('unchecked')],
      kernel: ['kernel', categoryColor(1)],
      delegate: ['delegate call', categoryColor(0)],
      inside: ['inside a delegate', categoryColor(2)],
      module: ['module', categoryColor(3)],
    };
    const heading = 30;
    const room = this.bottom - this.top - heading * this.tracks.length;
    const height = clamp(room / sumOf(this.tracks, (track) => track.rows), 3, 44);
    let y = this.top;
    for (const {name, marks, rows} of this.tracks) {
      this.note(name, this.left + 5, y + heading - 12, 'left');
      y += heading;
      for (const mark of marks)
        this.bar(mark, y + mark.row * height, height, kinds[mark.kind][1], mark.label);
      y += rows * height;
    }
    const item = this.selectedMark()?.item;
    for (const place of this.placed) if (item && place.mark.item === item) this.outline(place);
    fill(
      this.legend,
      Object.entries(kinds).map(
        ([kind, [name, color]]) =>
          this.marks.some((mark) => mark.kind === kind) && legendEntry(color, name),
      ),
    );
  }
}

VIEWS.push({
  id: 'timeline',
  label: 'Timeline',
  missing: (model) =>
    !model.slices.length &&
    'A timeline needs a trace (.etdp) with the times of a call to this method.',
  create: (panel, model) => new TimelineView(panel, model),
});

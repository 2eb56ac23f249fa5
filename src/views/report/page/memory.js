// The memory map: each planned tensor as a rectangle, over its lifetime and at its offset.
'use strict';

function blockMark(block, model) {
  const item = model.nodes[block.node];
  return {
    block,
    item,
    from: block.first,
    to: block.last + 1,
    tip: () => [
      item?.name ?? block.state ?? 'tensor',
      block.label,
      `${formatBytes(block.size)} at offset ${formatCount(block.offset ?? 0)}`,
      `Alive from instruction ${block.first} to ${block.last}`,
      block.overwritten && 'Overwritten while it is still needed',
    ],
  };
}

class MemoryView extends Plot {
  constructor(panel, model) {
    const names = model.arenas.map((arena) => `Arena ${arena.id}`);
    const arenaPicker = picker('Arena', names, (at) => {
      this.showArena(model.arenas[at]);
      this.draw();
    });
    const controls = names.length > 1 && arenaPicker;
    super(panel, {label: 'Memory map', axis: 'Instruction', left: 72, leastStep: 1, controls});
    Object.assign(this, {model, arenaPicker});
    this.showArena(model.arenas.reduce((a, b) => (b.bytes > a.bytes ? b : a)));
  }

  showArena(arena) {
    this.arena = arena;
    this.arenaPicker.selectedIndex = this.model.arenas.indexOf(arena);
    const marks = arena.blocks.map((block) => blockMark(block, this.model));
    this.setMarks(
      marks,
      -maxOf(marks, (mark) => -mark.from),
      maxOf(marks, (mark) => mark.to),
    );
    fill(
      this.caption,
      `${plural(marks.length, 'tensor')} in ${formatBytes(arena.bytes)}. `,
      `At the peak, ${formatBytes(arena.lower_bound)} are alive, so no plan needs less.`,
    );
  }

  paint() {
    const {arena, colors} = this;
    const most = Math.max(
      1,
      arena.bytes,
      arena.lower_bound,
      maxOf(arena.blocks, (x) => x.offset + x.size),
    );
    const y = (bytes) => this.bottom - (bytes / most) * (this.bottom - this.top);
    const unit = 1024 ** Math.floor(Math.log2(most) / 10);
    for (const tick of ticksOf(0, most / unit, (this.bottom - this.top) / 60, 1 / unit).ticks) {
      this.rule(y(tick * unit), formatBytes(tick * unit));
    }

    const peak = arena.peak_instruction;
    const [plain, atPeak, overwritten] = [categoryColor(0), categoryColor(1), statusColor('wrong')];
    // By birth, so that a tensor shows on top of the one that it overwrites.
    for (const mark of [...this.marks].sort((a, b) => a.from - b.from)) {
      const {block} = mark;
      const color = block.overwritten
        ? overwritten
        : mark.from <= peak && peak < mark.to
          ? atPeak
          : plain;
      const top = y(block.offset + block.size);
      this.bar(mark, top, y(block.offset) - top, color, mark.item?.label ?? block.state ?? block.label);
    }
    this.outlineSelection();

    const x = this.x(peak + 0.5);
    if (x >= this.left && x <= this.right) {
      this.line(x, this.top - 18, x, this.bottom, colors.text, [2, 3]);
      const place = peak < 0 ? 'the start' : `instruction ${peak}`;
      this.noteBeside(`Peak, at ${place}`, x, this.top - 12, 6);
    }
    const bound = y(arena.lower_bound);
    const [noteX, align] = this.isInLeftHalf(x) ? [this.right, 'right'] : [this.left + 4, 'left'];
    this.line(this.left, bound, this.right, bound, colors.text, [6, 4]);
    this.note(`Lower bound, ${formatBytes(arena.lower_bound)}`, noteX, bound - 10, align);
    fill(
      this.legend,
      legendEntry(plain, 'tensor'),
      legendEntry(atPeak, 'alive at the peak'),
      arena.blocks.some((block) => block.overwritten) && legendEntry(overwritten, 'overwritten'),
    );
  }

  update(reveal) {
    const id = reveal && !this.selectedMark() ? state.selected?.blocks?.[0]?.arena : null;
    if (id != null) this.showArena(this.model.arenas.find((arena) => arena.id === id));
    super.update(reveal);
  }
}

VIEWS.push({
  id: 'memory',
  label: 'Memory',
  missing: (model) =>
    !model.arenas.length &&
    (state.data.program_bytes == null
      ? 'The memory map needs the program (.pte), which holds the plan.'
      : 'This method plans no memory.'),
  create: (panel, model) => new MemoryView(panel, model),
});

// A language model's calls: the time for each token, against its position in the text.
'use strict';

function stepMark([position, tokens, time]) {
  const isDecode = tokens === 1;
  const perToken = time / Math.max(tokens, 1);
  const to = position + Math.max(tokens, 1);
  const title = isDecode
    ? `Decode, at position ${formatCount(position)}`
    : `Prefill of ${plural(tokens, 'token')}, from position ${formatCount(position)}`;
  const tip = () => [
    title,
    `${formatTime(perToken)} a token`,
    !isDecode && `${formatTime(time)} in all`,
  ];
  return {from: position, to, tokens, time, perToken, isDecode, tip};
}

function rateText(name, marks) {
  if (!marks.length) return '';
  const tokens = sumOf(marks, (mark) => mark.tokens);
  const time = sumOf(marks, (mark) => mark.time);
  return `${name}: ${plural(tokens, 'token')} at ${formatTime(time / tokens)} each. `;
}

function cacheText(model) {
  const blocks = model.arenas.flatMap((arena) => arena.blocks).filter((block) => block.state);
  if (!blocks.length) return '';
  const sizes = new Map();
  for (const {state, size} of blocks) {
    const name = state.replace(/\d+/g, '*');
    sizes.set(name, (sizes.get(name) ?? 0) + size);
  }
  const parts = [...sizes].map(([name, size]) => `${formatBytes(size)} in ${name}`);
  return `Cache: ${parts.join(', ')}.`;
}

class TokensView extends Plot {
  constructor(panel, model) {
    const steps = state.data.token_steps;
    const hasPositions = steps[0][1] > 0;
    const axis = hasPositions ? 'Position' : 'Tokens after the prompt';
    super(panel, {label: 'Time per token', axis, left: 72, leastStep: 1});
    const marks = steps.slice(hasPositions ? 0 : 1).map(stepMark);
    this.setMarks(
      marks,
      0,
      maxOf(marks, (mark) => mark.to),
    );
    const ofKind = (isDecode) => marks.filter((mark) => mark.isDecode === isDecode);
    fill(
      this.caption,
      hasPositions ? rateText('Prefill', ofKind(false)) : `Prefill: ${formatTime(steps[0][2])}. `,
      rateText('Decode', ofKind(true)),
      cacheText(model),
    );
  }

  paint() {
    // One call that was held up must not flatten all the others.
    const times = this.marks.map((mark) => mark.perToken).sort((a, b) => a - b);
    const most = 1.1 * Math.min(times.at(-1), 2 * times[Math.floor(0.95 * times.length)]) || 1;
    const y = (time) => this.bottom - Math.min(time / most, 1) * (this.bottom - this.top);
    for (const tick of ticksOf(0, most, (this.bottom - this.top) / 60).ticks) {
      this.rule(y(tick), formatTime(tick));
    }
    const [decode, prefill] = [categoryColor(0), categoryColor(1)];
    for (const mark of this.marks) {
      const top = y(mark.perToken);
      this.bar(mark, top, this.bottom - top, mark.isDecode ? decode : prefill);
    }
    fill(this.legend, legendEntry(prefill, 'prefill'), legendEntry(decode, 'decode'));
  }
}

VIEWS.push({
  id: 'tokens',
  label: 'Tokens',
  missing: () =>
    !(state.data.token_steps?.length > 1) &&
    'This needs the trace of a language model, as from etlens generate --trace.',
  create: (panel, model) => new TokensView(panel, model),
});

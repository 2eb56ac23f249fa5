// Whose times the page shows: the mean of a method's calls, or one call that the reader chose.
'use strict';

// Only means add up, to their modules' and to the call's. So no view ranks or colours by a median.
const statisticName = ({call}) => (call ? `Call ${call.number}` : 'Mean');
const timeName = ({call}) => (call ? `Time in call ${call.number}` : 'Mean time');

// An item's time in the method's kept call at `index`, in the form of its time over all calls.
function timeInCall(time, method, index) {
  const own = time?.by_call?.[index];
  if (own == null) return time;
  return {avg: own, share: own / method.timeline[index].time || 0};
}

function callNearestToMean({timeline = [], latency}) {
  const distance = (call) => Math.abs(call.time - latency?.avg);
  return timeline.reduce((best, call) => (distance(call) < distance(best) ? call : best), timeline[0]);
}

function callsText({calls}) {
  const skipped = state.data.skipped_calls;
  return plural(calls, 'call') + (skipped ? `, after ${formatCount(skipped)} skipped` : '');
}

function fillCallPicker(method, chosen) {
  const {timeline = [], calls, latency} = method;
  const optionOf = ({number, time}) => {
    const rank = time === latency?.max ? ', the slowest' : time === latency?.min ? ', the fastest' : '';
    return html('option', {}, `Call ${number}: ${formatTime(time)}${rank}`);
  };
  const rest = calls - timeline.length;
  const picker = fill(
    byId('call'),
    html('option', {}, `Mean of ${callsText(method)}`),
    timeline.map(optionOf),
    rest > 0 && html('option', {disabled: ''}, `${formatCount(rest)} more, with --run N`),
  );
  picker.selectedIndex = chosen == null ? 0 : chosen + 1;
  picker.hidden = !(calls > 1 && latency);
}

// Which runtime and device made the trace.
function makerText() {
  const {maker} = state.data;
  if (!maker) return '';
  return `Runtime: ${maker.runtime ?? 'not recorded'} · Device: ${maker.device ?? 'not recorded'}`;
}

// What the views share: the data, the method on show and the one selection.
'use strict';

const state = {
  data: JSON.parse(byId('data').textContent),
  model: null,
  selected: null,
  listeners: [],
};

// `origin` is the view in which the user chose it. That one must not move under the pointer.
function select(item, origin = null) {
  state.selected = item ?? null;
  for (const listener of state.listeners) listener(origin);
}

// The tabs, in the order of their scripts: {id, label, missing(model), create(panel, model)}.
// `missing` gives a text if the files lack what the view needs. `create` runs when the tab is first
// shown, and returns {update(reveal)}, which draws the selection and perhaps brings it into sight.
// It may also have `keys`, the actions of its shortcuts.
const VIEWS = [];

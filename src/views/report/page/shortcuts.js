// The keys that work anywhere on the page, and the list of all keys.
'use strict';

const SHORTCUTS = {
  Anywhere: [
    [`1 … ${Math.min(VIEWS.length, 9)}`, 'Show a view'],
    ['/', 'Search the graph, or filter the table'],
    ['Esc', 'Clear the selection'],
    ['T', 'Light or dark'],
    ['?', 'This list'],
  ],
  Graph: [
    ['Arrows', 'Select the next box that way'],
    ['Enter', 'Open or close the group'],
    ['Backspace', 'Close the group around the selection'],
    ['E, Shift+E', 'Open or close all groups'],
    ['N, Shift+N', 'Next or previous match'],
    ['C', 'Next colouring'],
  ],
  'Graph and charts': [
    ['+, -, F', 'Zoom in, zoom out, fit'],
    ['Shift+Arrows', 'Pan'],
  ],
  'Table and charts': [['Arrows, Home, End', 'Move the selection']],
};

function showShortcuts() {
  const dialog = byId('shortcuts');
  fill(
    dialog,
    div(
      'details-top',
      html('h2', {}, 'Keyboard shortcuts'),
      button('Close', null, () => dialog.close()),
    ),
    Object.entries(SHORTCUTS).map(([title, keys]) =>
      section(title, facts(keys.map(([key, text]) => [html('kbd', {}, key), text]))),
    ),
  );
  dialog.showModal();
}

function focusSearch() {
  if (!app.panel().querySelector('input')) showView('graph');
  app.panel().querySelector('input')?.select();
  app.panel().querySelector('input')?.focus();
}

function listenForShortcuts() {
  const keys = {'/': focusSearch, '?': showShortcuts, t: toggleTheme, Escape: () => select(null)};
  VIEWS.forEach(({id}, at) => {
    keys[at + 1] = () => {
      showView(id);
      app.panel().querySelector('[tabindex]')?.focus({preventScroll: true});
    };
  });
  document.addEventListener('keydown', (event) => {
    if (isCombination(event) || event.target.closest('input, select, dialog')) return;
    const action = keys[event.key] ?? app.view()?.keys?.[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}

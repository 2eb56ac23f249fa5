// Starts the page, and switches methods, tabs and themes.
'use strict';

const app = {
  methodIndex: null,
  viewId: null,
  views: new Map(), // Those of this method that have been shown, by id.
  view: () => app.views.get(app.viewId),
  panel: () => byId(`panel-${app.viewId}`),
};

function showView(id) {
  app.viewId = document.body.dataset.view = id;
  hideTooltip();
  for (const view of VIEWS) {
    byId(`panel-${view.id}`).hidden = view.id !== id;
    byId(`tab-${view.id}`).setAttribute('aria-selected', view.id === id);
    byId(`tab-${view.id}`).tabIndex = view.id === id ? 0 : -1;
  }
  const {label, missing, create} = VIEWS.find((view) => view.id === id);
  const reason = missing(state.model);
  if (reason)
    fill(
      app.panel(),
      div('empty', html('h2', {}, `${label}: nothing to show`), html('p', {}, reason)),
    );
  else if (!app.views.has(id)) app.views.set(id, create(app.panel(), state.model));
  app.view()?.update(true);
}

function showMethod(index) {
  if (index === app.methodIndex) return;
  app.methodIndex = byId('method').selectedIndex = index;
  state.selected = null;
  showModel();
}

// The selection stays, so that one item can be followed from call to call.
function showCall(index) {
  const itemsOf = ({nodes, groups, costs}) => [...nodes, ...groups, ...costs];
  const selected = itemsOf(state.model).indexOf(state.selected);
  state.selected = null;
  showModel(index);
  select(itemsOf(state.model)[selected]);
}

function showModel(callIndex) {
  const method = state.data.methods?.[app.methodIndex] ?? {name: 'No method'};
  app.views.clear();
  state.model = indexMethod(method, callIndex);
  fillCallPicker(method, callIndex);
  fill(
    byId('tabs'),
    VIEWS.map(({id, label, missing}) =>
      html(
        'button',
        {
          id: `tab-${id}`,
          role: 'tab',
          'aria-controls': `panel-${id}`,
          class: missing(state.model) ? 'absent' : null,
          onclick: () => showView(id),
        },
        label,
      ),
    ),
  );
  fill(
    byId('panels'),
    VIEWS.map(({id}) =>
      html('div', {
        id: `panel-${id}`,
        class: 'panel',
        role: 'tabpanel',
        'aria-labelledby': `tab-${id}`,
      }),
    ),
  );
  showSummary();
  showDetails();
  showView(app.viewId ?? (VIEWS.find((view) => !view.missing(state.model)) ?? VIEWS[0]).id);
}

function stepTab(distance) {
  const at = VIEWS.findIndex((view) => view.id === app.viewId);
  showView(VIEWS.at((at + distance) % VIEWS.length).id);
  byId(`tab-${app.viewId}`).focus();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  byId('theme').textContent = isDark ? 'Light' : 'Dark';
  if (!state.model) return;
  app.view()?.update(false);
  showDetails();
}

function toggleTheme() {
  setTheme(themeName() !== 'dark');
}

function start() {
  const {data} = state;
  const methods = data.methods ?? [];
  const system = matchMedia('(prefers-color-scheme: dark)');
  setTheme(system.matches);
  system.addEventListener('change', () => setTheme(system.matches));

  fill(byId('title'), data.title);
  const files = data.many
    ? [`The first of them: ${data.many.first}`]
    : (data.files ?? []).map((file) => file.name);
  fill(byId('files'), [makerText(), ...files].filter(Boolean).join(' · '));
  fill(
    byId('method'),
    methods.map((method) => html('option', {}, method.name)),
  ).hidden = methods.length < 2;
  byId('method').addEventListener('change', (event) => showMethod(event.target.selectedIndex));
  byId('call').addEventListener('change', ({target: {selectedIndex}}) =>
    showCall(selectedIndex > 0 ? selectedIndex - 1 : undefined),
  );
  byId('theme').addEventListener('click', toggleTheme);
  byId('help').addEventListener('click', showShortcuts);
  onKeys(byId('tabs'), {ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1)});
  listenForShortcuts();
  state.listeners.push(showDetails, (origin) => app.view()?.update(origin !== app.view()));

  // It opens on what the reader most likely came for: the chosen call, the culprit, or else a
  // traced method.
  const culprit = data.compare?.diverges ? data.compare : null;
  const isChosen = (call) => call.number === data.chosen_call;
  const chosen = methods.findIndex((method) => method.timeline?.some(isChosen));
  const traced = firstIndex(methods, (method) => method.latency);
  showMethod(chosen >= 0 ? chosen : (culprit?.method ?? traced));
  if (chosen >= 0) showCall(methods[chosen].timeline.findIndex(isChosen));
  if (culprit?.method === app.methodIndex) select(state.model.nodes[culprit.node]);
  requestAnimationFrame(() =>
    setTimeout(() => {
      performance.mark('ready');
      document.body.dataset.ready = 'true';
    }),
  );
}

start();

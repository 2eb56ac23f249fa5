// The graph view: which groups are open, and what the pointer and the keys do.
'use strict';

// Opens the largest groups until there is something to see and none hides most of the model.
function initiallyOpen(model) {
  if (model.nodes.filter((node) => !node.host).length <= 24) return new Set(model.groups);
  const open = new Set();
  let shown = model.root.children;
  for (;;) {
    const closed = shown.filter((item) => item.isGroup);
    const most = maxOf(closed, (group) => group.operators);
    const isEnough = shown.filter((item) => !isTerminal(item)).length >= 6;
    if (!most || (isEnough && most <= model.root.operators / 2)) return open;
    const largest = closed.find((group) => group.operators === most);
    open.add(largest);
    shown = shown.flatMap((item) => (item === largest ? item.children : item));
  }
}

function describeItem(item) {
  return [
    item.path || item.name,
    item.op || item.type,
    item.results?.map((result) => result.type).join(', '),
    item.layer && `${formatShare(item.layer.share)} of the outputs' noise`,
    item.time && `${formatTime(item.time.avg)} · ${formatShare(item.time.share)} of the call`,
    item.conversionTime > 0 && `${formatTime(item.conversionTime)} in conversions`,
  ];
}

class GraphView {
  constructor(panel, model) {
    this.model = model;
    this.open = initiallyOpen(model);
    this.openedToReveal = [];
    this.overlays = OVERLAYS.filter((overlay) => !overlay.missing(model));
    const isFaulty = model.root.status === 'wrong';
    this.overlay = this.overlays.find((overlay) =>
      isFaulty ? overlay.id === 'error' : overlay.id !== 'error',
    );

    this.scene = new GraphScene();
    this.canvas = svg(
      'svg',
      {
        class: 'graph',
        tabindex: 0,
        role: 'application',
        'aria-label':
          'Graph. The arrow keys move the selection, and Enter opens or closes a group.',
      },
      this.scene.element,
    );
    this.camera = new Camera(this.canvas, () => this.draw());
    this.minimap = new Minimap(this.camera);
    this.search = new GraphSearch(
      model,
      (item) => (item ? select(item) : this.draw()),
      () => this.canvas.focus(),
    );
    this.keys = this.shortcuts();
    this.legend = div('legend');
    fill(
      panel,
      this.toolbar(),
      div('stage', this.canvas, this.minimap.element),
      div(
        'footer',
        this.legend,
        span(
          'hint',
          model.method.has_edges === false
            ? 'In order of execution. Add the program (.pte) or its record (.etrecord) for edges.'
            : 'Double-click opens a group · Ctrl+scroll zooms',
        ),
      ),
    );
    this.listen(panel);
    this.arrange();
    this.showStart();
  }

  // A language model begins with screens of small operators that make its mask. If no module would
  // be in sight, the view starts at the first large one.
  showStart() {
    const {model, camera} = this;
    camera.start(this.boxOf(model.nodes.find((node) => node.users.length) ?? model.nodes[0]));
    const closed = [...this.layout.boxes.values()].filter((box) => box.item.isGroup && !box.inner);
    if (closed.some((box) => box.y < camera.sight.y + camera.sight.height)) return;
    const most = maxOf(closed, (box) => box.item.operators);
    const large = closed.find((box) => box.item.operators > most / 2);
    if (!large) return;
    const near = [...this.layout.boxes.values()].filter(
      (box) => !box.inner && Math.abs(box.y - large.y) < 160,
    );
    const left = Math.min(...near.map((box) => box.x));
    const width = maxOf(near, (box) => box.x + box.width) - left;
    camera.start({...(width < camera.sight.width ? {x: left, width} : large), y: large.y - 100});
  }

  shortcuts() {
    const {camera, overlays} = this;
    return {
      '+': () => camera.zoom(1.25),
      '=': () => camera.zoom(1.25),
      '-': () => camera.zoom(0.8),
      f: () => camera.fit(),
      e: () => this.openOnly(this.model.groups),
      E: () => this.openOnly([]),
      n: () => this.search.step(1),
      N: () => this.search.step(-1),
      c: () => this.colorBy(overlays[(overlays.indexOf(this.overlay) + 1) % overlays.length]),
    };
  }

  toolbar() {
    this.overlayButtons = OVERLAYS.map((overlay) => {
      const missing = overlay.missing(this.model);
      const title = missing || `Colour by ${overlay.id} (C)`;
      return Object.assign(
        button(overlay.label, title, () => this.colorBy(overlay)),
        {disabled: Boolean(missing)},
      );
    });
    return div(
      'toolbar',
      this.search.element,
      html(
        'div',
        {class: 'segments', role: 'group', 'aria-label': 'Colour by'},
        this.overlayButtons,
      ),
      span('spacer'),
      this.model.groups.length > 0 &&
        div(
          'segments',
          button('Expand all', 'Open every group (E)', this.keys.e),
          button('Collapse all', 'Close every group (Shift+E)', this.keys.E),
        ),
      zoomButtons(this.keys, 'Show the whole graph'),
    );
  }

  listen(panel) {
    const {camera} = this;
    const itemAt = (event) => event.target.closest('[data-name]')?.box.item;
    onGestures(this.canvas, {
      pan: (dx, dy) => camera.pan(dx, dy),
      zoom: (...zoom) => camera.zoom(...zoom),
      click: (event) => {
        const item = itemAt(event);
        const isOnToggle = Boolean(event.target.closest('.toggle'));
        this.openedToReveal = [];
        select(item, this);
        if (event.detail === (isOnToggle ? 1 : 2)) this.toggle(item);
      },
      hover: (event) => {
        const item = event.target.closest('.box')?.box.item;
        return item ? showTooltip(event, describeItem(item)) : hideTooltip();
      },
    });
    const arrow = (dx, dy) => (event) =>
      event.shiftKey ? camera.pan(-80 * dx, -80 * dy) : this.walk(dx, dy);
    onKeys(this.canvas, {
      ArrowUp: arrow(0, -1),
      ArrowDown: arrow(0, 1),
      ArrowLeft: arrow(-1, 0),
      ArrowRight: arrow(1, 0),
      PageUp: () => camera.pan(0, camera.height * 0.8),
      PageDown: () => camera.pan(0, -camera.height * 0.8),
      Home: () => select(this.boxOf(this.model.nodes[0]).item),
      End: () => select(this.boxOf(this.model.nodes.at(-1)).item),
      Enter: () => this.toggle(state.selected),
      ' ': () => this.toggle(state.selected),
      Backspace: () => this.closeAround(state.selected),
    });
    new ResizeObserver(() => panel.hidden || !panel.isConnected || this.resize()).observe(
      this.canvas,
    );
  }

  resize() {
    this.minimap.show(this.layout, this.paint);
    this.camera.pan((this.camera.width - (this.lastWidth ?? this.camera.width)) / 2, 0);
    this.lastWidth = this.camera.width;
  }

  // The box of an item, or of the closed group that hides it.
  boxOf(item) {
    item = drawnItem(item);
    while (item && !this.layout.boxes.has(item)) item = item.parent;
    return this.layout.boxes.get(item) ?? null;
  }

  arrange() {
    this.layout = layOut(this.model, (group) => this.open.has(group), boxSize);
    this.camera.world = this.layout;
    this.repaint();
  }

  repaint() {
    const closed = [...this.layout.boxes.values()].filter(
      (box) => !box.inner && !isTerminal(box.item),
    );
    this.paint = this.overlay.paint(
      closed.map((box) => box.item),
      this.model,
    );
    this.theme = themeName();
    this.scene.show(this.layout, this.paint);
    this.minimap.show(this.layout, this.paint);
    fill(this.legend, this.paint.legend);
    OVERLAYS.forEach((overlay, at) =>
      this.overlayButtons[at].setAttribute('aria-pressed', overlay === this.overlay),
    );
  }

  draw() {
    this.scene.draw(this.camera, this.boxOf(state.selected), this.search.marked);
    this.minimap.draw();
  }

  colorBy(overlay) {
    this.overlay = overlay;
    this.repaint();
    this.draw();
  }

  // The group's top stays where it is on the screen, unless too little of it would show.
  toggle(group) {
    const before = this.layout.boxes.get(group);
    if (!before || !group.isGroup) return;
    if (!this.open.delete(group)) this.open.add(group);
    this.openedToReveal = [];
    this.arrange();
    const after = this.boxOf(group);
    const {scale} = this.camera;
    this.camera.pan(
      (before.x + before.width / 2 - after.x - after.width / 2) * scale,
      (before.y - after.y) * scale,
    );
    if (scale >= 0.5) this.camera.reveal({...after, height: Math.min(after.height, 360)});
  }

  closeAround(item) {
    const group = this.boxOf(item)?.item.parent;
    if (!group?.parent) return;
    this.toggle(group);
    select(group);
  }

  openOnly(groups) {
    this.open = new Set(groups);
    this.openedToReveal = [];
    this.arrange();
    this.showStart();
    if (this.boxOf(state.selected)) this.camera.reveal(this.boxOf(state.selected));
  }

  // Selects the nearest box in a direction. An open group counts as its heading.
  walk(dx, dy) {
    const from = this.boxOf(state.selected);
    this.openedToReveal = [];
    if (!from) return select(this.boxOf(this.model.nodes[0]).item);
    let best = null;
    let least = Infinity;
    for (const box of this.layout.boxes.values()) {
      const [x, y] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
      const [ahead, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
      const distance = ahead + aside * (dy ? 0.4 : 4);
      if (ahead > 1 && distance < least) [best, least] = [box, distance];
    }
    if (best) select(best.item);
  }

  // Groups that were opened only to show the last selection close again, or typing a search would
  // leave a trail of them.
  reveal(item) {
    const needed = ancestorsOf(item.kind === 'cost' ? item.parent : drawnItem(item));
    const stale = this.openedToReveal.filter((group) => !needed.includes(group));
    const closed = needed.filter((group) => !this.open.has(group));
    this.openedToReveal = [
      ...this.openedToReveal.filter((group) => needed.includes(group)),
      ...closed,
    ];
    for (const group of stale) this.open.delete(group);
    for (const group of closed) this.open.add(group);
    if (stale.length || closed.length) this.arrange();
    if (this.boxOf(item)) this.camera.reveal(this.boxOf(item));
  }

  update(reveal) {
    if (this.theme !== themeName()) this.repaint();
    if (reveal && state.selected) this.reveal(state.selected);
    this.draw();
  }
}

VIEWS.push({
  id: 'graph',
  label: 'Graph',
  missing: (model) =>
    !model.nodes.length &&
    'There are no nodes to draw. Add a program (.pte), a record (.etrecord) or a graph (.pt2).',
  create: (panel, model) => new GraphView(panel, model),
});

// Where the bytes of the program's files go, as a treemap by module or by kind.
'use strict';

const TILE = {header: 18, inset: 3, leastFrame: 44, leastArea: 12};

function pathOfPart({kind, tensor, module}, by) {
  if (by === 'Kind' || module == null) return tensor ? [kind, tensor] : [kind];
  const modules = module ? module.split('.') : [];
  const isPrefixed = module && tensor?.startsWith(module);
  return [...modules, (isPrefixed ? tensor.slice(module.length + 1) : tensor) ?? kind];
}

// A branch with one child gives that child its place, as in the graph.
function tidyBranch(branch) {
  branch.children = [...branch.byName.values()].map(tidyBranch).sort((a, b) => b.bytes - a.bytes);
  branch.kind ??= branch.children[0].kind;
  const [only] = branch.children;
  if (branch.children.length !== 1 || only.bytes !== branch.bytes || !branch.name) return branch;
  return {...only, name: `${branch.name}${branch.module ? '.' : ': '}${only.name}`};
}

function sizeTree(parts, by) {
  const newBranch = (name, module) => ({name, module, bytes: 0, byName: new Map()});
  const root = newBranch('');
  for (const part of parts) {
    const modules = by === 'Module' && part.module ? part.module.split('.') : [];
    let branch = root;
    root.bytes += part.bytes;
    pathOfPart(part, by).forEach((name, depth) => {
      const module = depth < modules.length ? modules.slice(0, depth + 1).join('.') : undefined;
      if (!branch.byName.has(name)) branch.byName.set(name, newBranch(name, module));
      branch = branch.byName.get(name);
      branch.bytes += part.bytes;
    });
    // The largest part comes first, so a weight shows as itself and not as its scales.
    branch.kind ??= part.kind;
    branch.tensor ??= part.tensor;
    branch.module ??= part.module;
  }
  return tidyBranch(root);
}

const isInModule = (path, outer) => path === outer || path.startsWith(`${outer}.`);

class SizeView {
  constructor(panel, model) {
    const {parts, duplicate_bytes: spare, file_bytes: total} = state.data.sizes;
    const groupings = parts.some((part) => part.module) ? ['Module', 'Kind'] : ['Kind'];
    Object.assign(this, {model, parts, total, map: div('treemap'), legend: div('legend')});
    this.kinds = [...new Set(parts.filter((part) => part.tensor).map((part) => part.kind))];
    this.buttons = groupings.map((by) => button(by, null, () => this.groupBy(by)));
    this.back = button('Back', 'Zoom out', () => this.zoomTo(this.trail.slice(0, -1)));
    const caption = span(
      'caption',
      `${formatBytes(total)} in all`,
      spare > 0 && `, of which ${formatBytes(spare)} are second copies of weights`,
      '. Double-click a box to look inside.',
    );
    fill(
      panel,
      div('toolbar', groupings.length > 1 && div('segments', this.buttons), this.back, caption),
      div('stage', this.map),
      div('footer', this.legend),
    );
    this.map.addEventListener('pointerleave', hideTooltip);
    this.groupBy(groupings[0]);
    new ResizeObserver(() => this.draw()).observe(this.map);
  }

  groupBy(by) {
    for (const each of this.buttons) each.setAttribute('aria-pressed', each.textContent === by);
    this.zoomTo([sizeTree(this.parts, by)]);
  }

  zoomTo(trail) {
    this.trail = trail;
    this.back.disabled = trail.length === 1;
    this.draw();
  }

  colorOf(kind) {
    const index = this.kinds.indexOf(kind);
    return index < 0 ? statusColor('unchecked') : categoryColor(index);
  }

  // The module's box in the graph, or else one of its operators.
  itemOf({module}) {
    if (!module) return null;
    const {groups, nodes} = this.model;
    return (
      groups.find((group) => group.path === module) ??
      nodes.findLast((node) => node.module === module) ??
      nodes.find((node) => node.module && isInModule(node.module, module))
    );
  }

  tileOf(branch, {x, y, width, height}) {
    const isFrame = branch.children.length > 0 && Math.min(width, height) >= TILE.leastFrame;
    const background = isFrame ? null : this.colorOf(branch.kind);
    const own = (handle) => (event) => {
      event.stopPropagation();
      handle(event);
    };
    const tip = [
      branch.tensor ?? branch.module ?? branch.name,
      `${formatBytes(branch.bytes)} · ${formatShare(branch.bytes / this.total)}`,
      branch.tensor && branch.kind,
    ];
    const {header, inset} = TILE;
    const inner = {x: inset, y: header, width: width - 2 * inset, height: height - header - inset};
    const tile = html(
      'div',
      {
        class: isFrame ? 'tile frame' : 'tile',
        'data-module': branch.module,
        style: {
          inset: `${y}px auto auto ${x}px`,
          width: `${width}px`,
          height: `${height}px`,
          background,
          color: background && inkOn(background),
        },
        onpointermove: own((event) => showTooltip(event, tip)),
        onclick: own(() => select(this.itemOf(branch), this)),
        // On a leaf, it is left to the frame around it.
        ondblclick: branch.children.length ? own(() => this.zoomTo([...this.trail, branch])) : null,
      },
      width > 36 &&
        height >= header &&
        div('tile-name', branch.name, span('', ` · ${formatBytes(branch.bytes)}`)),
      isFrame && this.tilesOf(branch, inner),
    );
    this.tiles.push({tile, branch, isFrame});
    return tile;
  }

  tilesOf({children}, area) {
    const weights = children.map((child) => child.bytes);
    const isVisible = ({width, height}) => width * height >= TILE.leastArea;
    return squarify(weights, area).map(
      (place, at) => isVisible(place) && this.tileOf(children[at], place),
    );
  }

  draw() {
    const {clientWidth: width, clientHeight: height} = this.map;
    this.tiles = [];
    this.theme = themeName();
    fill(this.map, width > 0 && this.tilesOf(this.trail.at(-1), {x: 0, y: 0, width, height}));
    fill(
      this.legend,
      this.kinds.map((kind) => legendEntry(this.colorOf(kind), kind)),
      legendEntry(this.colorOf(null), 'everything else'),
    );
    this.markSelection();
  }

  // A box that is too small to open stands for all the modules in it.
  markSelection() {
    const selected = state.selected?.path || state.selected?.module;
    for (const {tile, branch, isFrame} of this.tiles) {
      const holdsIt = () =>
        branch.module === selected ||
        (!isFrame && branch.children.length > 0 && isInModule(selected, branch.module));
      tile.classList.toggle('selected', Boolean(selected && branch.module && holdsIt()));
    }
  }

  // Tiles stay in place on a click, or a double click would never reach them.
  update() {
    if (this.theme === themeName()) this.markSelection();
    else this.draw();
  }
}

VIEWS.push({
  id: 'size',
  label: 'Size',
  missing: () => !state.data.sizes && 'Sizes need the program (.pte).',
  create: (panel, model) => new SizeView(panel, model),
});

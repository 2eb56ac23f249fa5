// The graph's search box. It selects one match after another, in the order of execution.
'use strict';

class GraphSearch {
  constructor(model, onChange, onLeave) {
    this.items = [...model.groups, ...model.nodes].sort((a, b) => a.order - b.order);
    this.onChange = onChange;
    this.matches = [];
    this.marked = new Set(); // The matches, and the groups that hide them.
    this.at = 0;
    const placeholder = 'Search nodes and modules  ( / )';
    this.input = searchInput('Search the graph', placeholder, () => this.find());
    this.count = html('output', {class: 'search-count'});
    onKeys(this.input, {Enter: (event) => this.step(event.shiftKey ? -1 : 1), Escape: onLeave});
    this.element = div(
      'search',
      this.input,
      this.count,
      button('↑', 'Previous match (Shift+Enter)', () => this.step(-1)),
      button('↓', 'Next match (Enter)', () => this.step(1)),
    );
  }

  find() {
    const query = this.input.value.trim();
    this.matches = query ? this.items.filter((item) => matchesQuery(item, query)) : [];
    const drawn = this.matches.map(drawnItem);
    this.marked = new Set(drawn.flatMap((item) => [item, ...ancestorsOf(item)]));
    this.at = firstIndex(this.matches, (item) => item.name === query);
    this.step(0);
  }

  step(distance) {
    const {length} = this.matches;
    if (length) this.at = (this.at + distance + length) % length;
    const none = this.input.value.trim() ? 'No match' : '';
    this.count.textContent = length ? `${this.at + 1} of ${formatCount(length)}` : none;
    this.onChange(this.matches[this.at]);
  }
}

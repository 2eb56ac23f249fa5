// Which part of the graph is in sight. A point p of the layout is drawn at p * scale + (x, y).
'use strict';

const READABLE_SCALE = 0.85;

class Camera {
  constructor(element, onMove) {
    Object.assign(this, {element, onMove, x: 0, y: 0, scale: 1, world: {width: 1, height: 1}});
  }

  get width() {
    return this.element.clientWidth;
  }
  get height() {
    return this.element.clientHeight;
  }

  get sight() {
    const {x, y, scale} = this;
    return {x: -x / scale, y: -y / scale, width: this.width / scale, height: this.height / scale};
  }

  get fittingScale() {
    const {width, height} = this.world;
    return clamp(Math.min((this.width - 32) / width, (this.height - 16) / height), 1e-4, 1.1);
  }

  // Some of the graph always stays in sight.
  moveTo(x, y) {
    const margin = 80;
    this.x = clamp(x, margin - this.world.width * this.scale, this.width - margin);
    this.y = clamp(y, margin - this.world.height * this.scale, this.height - margin);
    this.onMove();
  }

  pan(dx, dy) {
    this.moveTo(this.x + dx, this.y + dy);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const old = this.scale;
    this.scale = clamp(old * factor, Math.min(this.fittingScale, 0.3), 2.5);
    this.moveTo(x - ((x - this.x) * this.scale) / old, y - ((y - this.y) * this.scale) / old);
  }

  centreOn(x, y) {
    this.moveTo(this.width / 2 - x * this.scale, this.height / 2 - y * this.scale);
  }

  fit() {
    this.scale = this.fittingScale;
    this.centreOn(this.world.width / 2, this.world.height / 2);
  }

  // The whole graph if that can be read, or else from a box on.
  start(firstBox) {
    if (this.fittingScale >= 0.78) return this.fit();
    this.scale = READABLE_SCALE;
    const fits = this.world.width * this.scale < this.width;
    const x = fits ? this.world.width / 2 : firstBox.x + firstBox.width / 2;
    this.moveTo(this.width / 2 - x * this.scale, Math.min(0, 90 - firstBox.y * this.scale));
  }

  // Moves only along an axis on which the box is out of sight. Of a tall box it shows the top,
  // and of a wide one the middle.
  reveal(box) {
    const wasFar = this.scale < 0.5;
    if (wasFar) this.scale = READABLE_SCALE;
    const along = (offset, start, size, room, least) => {
      const [low, length] = [start * this.scale, size * this.scale];
      const margin = clamp((room - length) / 2, 0, 48);
      if (!wasFar && low + offset >= margin && low + offset + length <= room - margin)
        return offset;
      return Math.max((room - length) / 2, least) - low;
    };
    this.moveTo(
      along(this.x, box.x, box.width, this.width, -Infinity),
      along(this.y, box.y, box.height, this.height, 24),
    );
  }
}

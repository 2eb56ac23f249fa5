// A strip beside the graph that shows all of it, with its colours, and works as a scroll bar.
// Models are far longer than wide, so each axis has a scale of its own.
'use strict';

class Minimap {
  constructor(camera) {
    this.camera = camera;
    this.canvas = html('canvas');
    this.window = div('minimap-window');
    const follow = (event) => {
      if (!event.buttons) return;
      this.element.setPointerCapture(event.pointerId);
      const {top, height} = this.canvas.getBoundingClientRect();
      const {sight, world} = camera;
      const x = clamp(sight.x + sight.width / 2, 0, world.width);
      camera.centreOn(x, ((event.clientY - top) / height) * world.height);
    };
    const attributes = {class: 'minimap', 'aria-hidden': true};
    this.element = html(
      'div',
      {...attributes, onpointerdown: follow, onpointermove: follow},
      this.canvas,
      this.window,
    );
  }

  show(layout, paint) {
    const {clientWidth: width, clientHeight: height} = this.element;
    const context = contextOf(this.canvas, width, height);
    const [scaleX, scaleY] = [(width - 12) / layout.width, height / layout.height];
    const plain = themeColor('line-strong');
    context.strokeStyle = plain;
    for (const box of layout.boxes.values()) {
      if (box.inner) continue;
      const rectangle = [
        6 + box.x * scaleX,
        box.y * scaleY,
        Math.max(2, box.width * scaleX),
        clamp(box.height * scaleY, 1.5, 14),
      ];
      context.fillStyle = paint.color(box.item) ?? plain;
      context.fillRect(...rectangle);
      if (rectangle[3] > 4) context.strokeRect(...rectangle);
    }
  }

  draw() {
    const {sight, world} = this.camera;
    const percent = (y) => clamp(y / world.height, 0, 1) * 100;
    const [top, bottom] = [percent(sight.y), percent(sight.y + sight.height)];
    Object.assign(this.window.style, {top: `${top}%`, height: `${bottom - top}%`});
    this.element.style.visibility = bottom - top > 99 ? 'hidden' : '';
  }
}

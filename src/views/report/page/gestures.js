// Dragging, pinching, the wheel and clicks, for the graph and the plots alike.
'use strict';

const DRAG_THRESHOLD = 4;

// Calls pan(dx, dy), zoom(factor, x, y), click(event, x, y) and hover(event, x, y). The wheel zooms
// with Ctrl, which is also how a touchpad reports a pinch, or always if `wheelZooms`.
function onGestures(element, {pan, zoom, click, hover, wheelZooms}) {
  const pointers = new Map();
  let travelled = 0;
  const placeOf = (event) => {
    const {left, top} = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  element.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    pointers.set(event.pointerId, placeOf(event));
    travelled = 0;
    hideTooltip();
  });
  element.addEventListener('pointermove', (event) => {
    const [x, y] = placeOf(event);
    if (!event.buttons) pointers.clear();
    if (!pointers.has(event.pointerId)) return hover(event, x, y);
    const [oldX, oldY] = pointers.get(event.pointerId);
    pointers.set(event.pointerId, [x, y]);
    travelled += Math.hypot(x - oldX, y - oldY);
    if (travelled < DRAG_THRESHOLD) return;
    element.setPointerCapture(event.pointerId);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return pan(x - oldX, y - oldY);
    const before = Math.hypot(oldX - other[0], oldY - other[1]);
    if (before > 0) zoom(Math.hypot(x - other[0], y - other[1]) / before, ...other);
  });
  for (const name of ['pointerup', 'pointercancel']) {
    element.addEventListener(name, (event) => pointers.delete(event.pointerId));
  }
  element.addEventListener('pointerleave', hideTooltip);
  element.addEventListener('click', (event) => {
    if (travelled < DRAG_THRESHOLD) click(event, ...placeOf(event));
  });
  element.addEventListener(
    'wheel',
    (event) => {
      event.preventDefault();
      hideTooltip();
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
      const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
      if (event.ctrlKey || event.metaKey || (wheelZooms && Math.abs(dy) > Math.abs(dx))) {
        zoom(Math.exp(-clamp(dy, -30, 30) / 120), ...placeOf(event));
      } else {
        pan(-dx, -dy);
      }
    },
    {passive: false},
  );
}

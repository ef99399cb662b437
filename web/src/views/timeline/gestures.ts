/** Converts wheel, drag and pinch events on an element into viewport changes. */
import type { RefObject } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { clamp } from '../../util';
import { useLatest } from '../../hooks';
import { getLength, Scale, shiftInterval, zoomInterval, type Viewport } from './viewport';

/** In CSS pixels from the element's top left. */
export interface Point {
  x: number;
  y: number;
}

export interface Drag {
  move: (at: Point) => void;
  /** Not called for a drag that is cancelled, as by a second finger. */
  end?: (at: Point) => void;
  cleanUp?: () => void;
}

interface Gestures {
  /** Called once the pointer has moved more than CLICK_SLOP_PX. */
  startDrag: (from: Point, event: PointerEvent) => Drag;
  click?: (at: Point) => void;
  /** `at` is null when the pointer leaves or a gesture starts. */
  hover?: (at: Point | null, event?: PointerEvent) => void;
  /** The anchor time for wheel zoom; by default the time under the pointer. */
  zoomAnchor?: () => number;
}

const CLICK_SLOP_PX = 4;
const WHEEL_LINE_PX = 30;
const ZOOM_PER_WHEEL_PX = 0.0025;
/** Browsers report a touchpad pinch as small wheel events with `ctrlKey` set. */
const ZOOM_PER_PINCH_PX = 0.01;
const MAX_ZOOM_EXPONENT = 0.6;

class GestureTracker {
  private readonly pointers = new Map<number, Point>();
  private pressedAt: Point | null = null;
  private drag: Drag | null = null;

  constructor(
    private readonly element: HTMLElement,
    private readonly viewport: Viewport,
    private readonly gestures: { readonly current: Gestures },
  ) {}

  down = (event: PointerEvent) => {
    if (event.button !== 0) return;
    this.element.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, this.getPoint(event));
    this.pressedAt = this.pointers.size === 1 ? this.getPoint(event) : null;
    this.stopDrag();
    this.gestures.current.hover?.(null);
  };

  move = (event: PointerEvent) => {
    const at = this.getPoint(event);
    const before = this.pointers.get(event.pointerId);
    if (!before) return this.gestures.current.hover?.(at, event);
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.pointers.set(event.pointerId, at);
    if (other) return this.pinch(before.x, at.x, other.x);

    const from = this.pressedAt;
    if (from && Math.hypot(at.x - from.x, at.y - from.y) > CLICK_SLOP_PX)
      this.drag ??= this.gestures.current.startDrag(from, event);
    this.drag?.move(at);
  };

  up = (event: PointerEvent) => {
    if (!this.pointers.delete(event.pointerId)) return;
    if (event.type === 'pointerup' && this.drag) this.drag.end?.(this.getPoint(event));
    else if (event.type === 'pointerup' && this.pressedAt)
      this.gestures.current.click?.(this.pressedAt);
    this.pressedAt = null;
    this.stopDrag();
  };

  leave = () => this.gestures.current.hover?.(null);

  wheel = (event: WheelEvent) => {
    event.preventDefault();
    this.gestures.current.hover?.(null);
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    const scale = new Scale(this.viewport.target, this.element.clientWidth);
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const pixels = (event.deltaX || event.deltaY) * unit;
      return this.viewport.show(shiftInterval(scale.shown, pixels * scale.usPerPixel));
    }
    const exponent = event.deltaY * unit * (event.ctrlKey ? ZOOM_PER_PINCH_PX : ZOOM_PER_WHEEL_PX);
    const factor = Math.exp(clamp(exponent, -MAX_ZOOM_EXPONENT, MAX_ZOOM_EXPONENT));
    const anchor = this.gestures.current.zoomAnchor?.() ?? scale.time(this.getPoint(event).x);
    this.viewport.show(zoomInterval(scale.shown, factor, anchor));
  };

  /** Zooms around `fixedX` so that the time under each finger is preserved. */
  private pinch(fromX: number, toX: number, fixedX: number): void {
    const spread = (x: number) => Math.max(2 * CLICK_SLOP_PX, Math.abs(x - fixedX));
    const scale = new Scale(this.viewport.value, this.element.clientWidth);
    this.viewport.show(zoomInterval(scale.shown, spread(fromX) / spread(toX), scale.time(fixedX)));
  }

  private stopDrag(): void {
    this.drag?.cleanUp?.();
    this.drag = null;
  }

  private getPoint({ clientX, clientY }: MouseEvent): Point {
    const { left, top } = this.element.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }
}

export function useGestures(
  element: RefObject<HTMLElement | null>,
  viewport: Viewport,
  gestures: Gestures,
): void {
  const latest = useLatest(gestures);
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const tracker = new GestureTracker(target, viewport, latest);
    const controller = new AbortController();
    const options = { signal: controller.signal, passive: false };
    target.addEventListener('pointerdown', tracker.down, options);
    target.addEventListener('pointermove', tracker.move, options);
    target.addEventListener('pointerup', tracker.up, options);
    target.addEventListener('pointercancel', tracker.up, options);
    target.addEventListener('pointerleave', tracker.leave, options);
    target.addEventListener('wheel', tracker.wheel, options);
    return () => controller.abort();
  }, [element, viewport, latest]);
}

/** Pans horizontally and scrolls vertically with the pointer. */
export function startPanDrag(
  viewport: Viewport,
  width: number,
  from: Point,
  scroller: HTMLElement | null,
): Drag {
  const initial = viewport.value;
  const scrollTop = scroller?.scrollTop ?? 0;
  return {
    move: (at) => {
      viewport.show(shiftInterval(initial, ((from.x - at.x) * getLength(initial)) / width));
      scroller?.scrollTo({ top: scrollTop + from.y - at.y });
    },
  };
}

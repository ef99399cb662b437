/** The drawing state common to the timeline's canvases. */
import type { Palette } from '../../util';
import type { Interval } from './types';
import { Scale } from './viewport';

export interface Painter {
  context: CanvasRenderingContext2D;
  palette: Palette;
  scale: Scale;
}

/** Cached per frame, because reading devicePixelRatio for each box dominates the frame time. */
let pixelRatio = 1;

export function createPainter(
  context: CanvasRenderingContext2D,
  palette: Palette,
  shown: Interval,
  width: number,
): Painter {
  pixelRatio = devicePixelRatio;
  return { context, palette, scale: new Scale(shown, width) };
}

/** Rounds to a device pixel boundary, which keeps edges sharp. */
export function snapToPixel(position: number): number {
  return Math.round(position * pixelRatio) / pixelRatio;
}

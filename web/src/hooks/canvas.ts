/** Element sizes, and canvases that follow the device pixel ratio and the theme. */
import type { RefObject } from 'preact';
import { useCallback, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { paletteStore, type Palette } from '../util';
import { useLatest } from './load';
import { useStore } from './store';

/** In CSS pixels. */
export interface Size {
  width: number;
  height: number;
}

/** The element must exist for as long as the component does. */
export function useSize(element: RefObject<HTMLElement | null>): Size {
  const [size, setSize] = useState<Size>({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

type Draw = (context: CanvasRenderingContext2D, size: Size, palette: Palette) => void;

function paint(canvas: HTMLCanvasElement, draw: Draw, palette: Palette): void {
  const context = canvas.getContext('2d');
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!context || width === 0 || height === 0) return;
  const pixelWidth = Math.round(width * devicePixelRatio);
  const pixelHeight = Math.round(height * devicePixelRatio);
  if (canvas.width !== pixelWidth) canvas.width = pixelWidth;
  if (canvas.height !== pixelHeight) canvas.height = pixelHeight;

  context.save();
  context.scale(pixelWidth / width, pixelHeight / height);
  context.clearRect(0, 0, width, height);
  context.font = `11px ${palette.font}`;
  context.textBaseline = 'middle';
  draw(context, { width, height }, palette);
  context.restore();
}

/**
 * Calls `draw` on a cleared canvas, in CSS pixels, at most once a frame: after each render,
 * resize and change of theme, and after `redraw()`. CSS must set the canvas's width and height.
 */
export function useCanvas(draw: Draw) {
  const ref = useRef<HTMLCanvasElement>(null);
  const size = useSize(ref);
  const latest = useLatest({ draw, palette: usePalette() });
  const frame = useRef(0);

  const redraw = useCallback(() => {
    frame.current ||= requestAnimationFrame(() => {
      frame.current = 0;
      if (ref.current) paint(ref.current, latest.current.draw, latest.current.palette);
    });
  }, [latest]);
  useLayoutEffect(redraw);
  return { ref, size, redraw };
}

export function usePalette(): Palette {
  return useStore(paletteStore);
}

/** Computes the position of each box of an icicle chart. */
import { clamp, sum, type Color } from '../../util';
import type { Size } from '../../hooks';

export interface IcicleNode<Node> {
  label: string;
  /** At least the sum of its children's. */
  value: number;
  /** Shown in place of the value. */
  caption?: string;
  color: Color;
  parent: Node | null;
  children: Node[];
}

export interface Box<Node> {
  node: Node;
  x: number;
  y: number;
  width: number;
  height: number;
}

/** The direction in which depth increases. */
export type Direction = 'down' | 'right';

const MIN_LEVEL_HEIGHT_PX = 20;
const MAX_LEVEL_HEIGHT_PX = 36;
const MIN_LEVEL_WIDTH_PX = 64;
/** A level of few, tall boxes is narrow, and its labels are vertical. */
export const NARROW_LEVEL_WIDTH_PX = 20;
const MIN_VERTICAL_LABEL_PX = 120;
export const LABEL_HEIGHT_PX = 14;
/** Ancestors of the zoomed node are drawn only for navigation. */
const MAX_ANCESTORS = 4;
/** Shorter boxes and their descendants are omitted. */
const MIN_LENGTH_PX = 0.5;

/** From the root down to the parent of `node`. */
export function getAncestors<Node extends { parent: Node | null }>(node: Node): Node[] {
  const ancestors: Node[] = [];
  for (let ancestor = node.parent; ancestor; ancestor = ancestor.parent) ancestors.push(ancestor);
  return ancestors.reverse();
}

interface Span<Node> {
  node: Node;
  start: number;
  length: number;
}

function buildLevels<Node extends IcicleNode<Node>>(
  zoomed: Node,
  totalLength: number,
): Span<Node>[][] {
  const scale = totalLength / (zoomed.value || 1);
  const levels = [[{ node: zoomed, start: 0, length: totalLength }]];
  for (const spans of levels) {
    const next: Span<Node>[] = [];
    for (const span of spans) {
      let { start } = span;
      for (const node of span.node.children) {
        const length = node.value * scale;
        if (length >= MIN_LENGTH_PX) next.push({ node, start, length });
        start += length;
      }
    }
    if (next.length > 0) levels.push(next);
  }
  return levels;
}

/** The width of each level that fits. */
function computeLevelWidths<Node>(levels: Span<Node>[][], width: number): number[] {
  const needsWideLevel = ({ length }: Span<Node>) =>
    length >= LABEL_HEIGHT_PX && length < MIN_VERTICAL_LABEL_PX;
  const widths = levels.map((spans, level): number =>
    spans.some(needsWideLevel) ||
    (level === levels.length - 1 && spans.some(({ length }) => length >= LABEL_HEIGHT_PX))
      ? MIN_LEVEL_WIDTH_PX
      : NARROW_LEVEL_WIDTH_PX,
  );
  let used = 0;
  const fitting = widths.filter((minWidth, level) => (used += minWidth) <= width || level === 0);
  const wideCount = fitting.filter((minWidth) => minWidth > NARROW_LEVEL_WIDTH_PX).length;
  const spareWidth = width - sum(fitting, (minWidth) => minWidth);
  return fitting.map((minWidth) =>
    minWidth > NARROW_LEVEL_WIDTH_PX ? minWidth + spareWidth / wideCount : minWidth,
  );
}

/** Lays out all levels if `direction` is 'down', and those that fit `size` if it is 'right'. */
export function computeLayout<Node extends IcicleNode<Node>>(
  zoomed: Node,
  direction: Direction,
  size: Size,
): Box<Node>[] {
  const totalLength = direction === 'down' ? size.width : size.height;
  const levels = [
    ...getAncestors(zoomed)
      .slice(-MAX_ANCESTORS)
      .map((node) => [{ node, start: 0, length: totalLength }]),
    ...buildLevels(zoomed, totalLength),
  ];
  if (direction === 'down') {
    const height = clamp(
      Math.floor(size.height / levels.length),
      MIN_LEVEL_HEIGHT_PX,
      MAX_LEVEL_HEIGHT_PX,
    );
    return levels.flatMap((spans, level) =>
      spans.map(({ node, start, length }) => ({
        node,
        x: start,
        y: level * height,
        width: length,
        height,
      })),
    );
  }

  const boxes: Box<Node>[] = [];
  let x = 0;
  computeLevelWidths(levels, size.width).forEach((width, level) => {
    for (const { node, start, length } of levels[level] ?? [])
      boxes.push({ node, x, y: start, width, height: length });
    x += width;
  });
  return boxes;
}

/** Text on a canvas. */

/** Truncates `text` with an ellipsis to `width`; empty if under two characters would fit. */
export function fitText(context: CanvasRenderingContext2D, text: string, width: number): string {
  if (width < 16) return '';
  const fullWidth = context.measureText(text).width;
  if (fullWidth <= width) return text;
  let length = Math.floor((text.length * width) / fullWidth);
  while (length > 1 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
  return length > 1 ? `${text.slice(0, length)}…` : '';
}

import { getCssColor, type Color } from '../util';

export function Swatch({ color }: { color: Color }) {
  return <span class="swatch" style={{ background: getCssColor(color) }} />;
}

/** The labelled, coloured parts of a chart. */
import type { Color } from './theme';

export interface LegendItem {
  label: string;
  color: Color;
  help?: string;
}

export interface Segment extends LegendItem {
  value: number | null;
}

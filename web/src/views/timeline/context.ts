/** State shared by the timeline's components. */
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { PathSpan } from '../../api';
import type { Store } from '../../util';
import type { RowCache } from './rowCache';
import type { ScrollTarget } from './scroll';
import type { Selection } from './selection';
import type { Rank } from './types';
import type { Viewport } from './viewport';

/**
 * How the viewport responds to a selection: it stays, moves the minimum distance to show the span,
 * or zooms to the span.
 */
export type RevealMode = 'stay' | 'show' | 'zoom';

export interface Timeline {
  ranks: Rank[];
  /** The ranks that match the `ranks` URL parameter. */
  selectedRanks: Rank[];
  /** The `ranks` query parameter for the API; null for all ranks. */
  ranksParam: string | null;
  viewport: Viewport;
  rowCache: RowCache;
  selection: Selection;
  /** The critical path around the visible range; null if it is hidden. */
  path: PathSpan[] | null;
  scrollTarget: Store<ScrollTarget | null>;
  /** The error of the last user action, until it is dismissed. */
  failure: Store<Error | null>;
  select: (trace: number | string, node: number, mode: RevealMode) => void;
  clearSelection: () => void;
}

export const TimelineContext = createContext<Timeline | null>(null);

export function useTimeline(): Timeline {
  const timeline = useContext(TimelineContext);
  if (!timeline) throw new Error('useTimeline() requires a TimelineContext provider');
  return timeline;
}

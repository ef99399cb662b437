/** Keyboard shortcuts for the viewport, and the help dialog. */
import { useState } from 'preact/hooks';
import { toError } from '../../api';
import { useHotkeys } from '../../hooks';
import { Dialog, IconButton, PropertyList } from '../../components';
import { useTimeline } from './context';
import { createScrollTarget } from './reveal';
import { fetchNeighbour, getSelectedInterval } from './selection';
import { jumpTo } from './urlState';
import {
  getLength,
  isSameInterval,
  padInterval,
  shiftInterval,
  unionIntervals,
  zoomInterval,
} from './viewport';

/** Auto-repeated key events use a smaller step than the first press. */
const ZOOM = { press: 1.6, repeat: 1.15 };
const PAN_FRACTION = { press: 0.2, repeat: 0.05 };

const KEYS: [string, string][] = [
  ['W / S', 'Zoom in or out, around the pointer'],
  ['A / D', 'Pan left or right (also ← and →)'],
  ['↑ / ↓', 'Scroll the rows'],
  ['F', 'Zoom to the selection; press again to include its flow arrows'],
  [', / .', 'Select the previous or next span of the lane'],
  ['0', 'Show the entire capture'],
  ['/', 'Search'],
  ['N / Shift+N', 'Next or previous match (also Enter)'],
  ['Esc', 'Clear the selection'],
  ['?', 'Show this help'],
];

const GESTURES: [string, string][] = [
  ['Wheel, pinch', 'Zoom'],
  ['Wheel on the row labels', 'Scroll the rows'],
  ['Shift+wheel', 'Pan'],
  ['Drag', 'Pan and scroll'],
  ['Shift+drag', 'Select a time range on the covered rows'],
  ['Drag on the ruler', 'Select a time range on all ranks'],
  ['Click', 'Select a span, or zoom to a step'],
  ['Double-click', 'Zoom to a span'],
];

export function Keys() {
  const { viewport, selection, scrollTarget, failure, select, clearSelection } = useTimeline();
  const [isListShown, setListShown] = useState(false);

  const focus = () => {
    const time = getSelectedInterval(selection);
    const location = selection.node.data?.location;
    if (time) {
      const isFramed = isSameInterval(viewport.clampToBounds(padInterval(time)), viewport.target);
      const linked = isFramed ? (selection.node.data?.arrows.flat() ?? []) : [];
      jumpTo(viewport, padInterval(unionIntervals([time, ...linked])));
    }
    if (location) scrollTarget.set(createScrollTarget(location, 'middle'));
  };
  const selectNeighbour = (direction: -1 | 1) => {
    const location = selection.node.data?.location;
    if (!location) return;
    void fetchNeighbour(location, direction).then(
      (next) => next && select(location.rank.trace.id, next.node, 'show'),
      (error) => failure.set(toError(error)),
    );
  };
  const zoomToFit = () => jumpTo(viewport, viewport.bounds);

  useHotkeys((event) => {
    const { target } = viewport;
    const stepKind = event.repeat ? 'repeat' : 'press';
    const anchor = target.start + (viewport.pointerFraction ?? 0.5) * getLength(target);
    const zoom = (power: number) =>
      viewport.animateTo(zoomInterval(target, ZOOM[stepKind] ** power, anchor));
    const pan = (sign: number) =>
      viewport.animateTo(shiftInterval(target, sign * PAN_FRACTION[stepKind] * getLength(target)));
    const actions = new Map([
      ['w', () => zoom(-1)],
      ['s', () => zoom(1)],
      ['a', () => pan(-1)],
      ['d', () => pan(1)],
      ['arrowleft', () => pan(-1)],
      ['arrowright', () => pan(1)],
      ['f', focus],
      [',', () => selectNeighbour(-1)],
      ['.', () => selectNeighbour(1)],
      ['0', zoomToFit],
      ['escape', clearSelection],
      ['?', () => setListShown(true)],
    ]);
    const action = actions.get(event.key.toLowerCase());
    if (action) event.preventDefault();
    action?.();
  });

  return (
    <>
      <IconButton icon="fit" label="Show the entire capture (0)" onClick={zoomToFit} />
      <IconButton icon="info" label="Keys and gestures (?)" onClick={() => setListShown(true)} />
      {isListShown && (
        <Dialog title="Keys and gestures" onClose={() => setListShown(false)}>
          <PropertyList properties={[...KEYS, ...GESTURES]} />
        </Dialog>
      )}
    </>
  );
}

/** Debounced values and keyboard shortcuts. */
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { useLatest } from './load';

/** `value`, once it has stopped changing. */
export function useDebounced<T>(value: T, delayMs = 200): T {
  const [debounced, setDebounced] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return debounced;
}

/** Keys pressed anywhere but in a field or a dialog, without Ctrl, Alt or Meta. */
export function useHotkeys(onKey: (event: KeyboardEvent) => void): void {
  const latest = useLatest(onKey);
  // A layout effect, so that a key press right after the first paint is not lost.
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const typing = (event.target as Element).closest('input, select, textarea, dialog');
      const modified = event.ctrlKey || event.altKey || event.metaKey;
      if (!typing && !modified && !event.defaultPrevented) latest.current(event);
    };
    document.addEventListener('keydown', listener);
    return () => document.removeEventListener('keydown', listener);
  }, [latest]);
}

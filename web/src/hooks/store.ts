/** Subscribes a component to a Store. */
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Store } from '../util';

export function useStore<T>(store: Store<T>): T {
  const [, setSnapshot] = useState({ value: store.value });
  const rendered = store.value;
  useLayoutEffect(() => {
    const update = () => setSnapshot({ value: store.value });
    if (store.value !== rendered) update();
    return store.subscribe(update);
  }, [store, rendered]);
  return rendered;
}

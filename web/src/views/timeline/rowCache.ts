/** A lazily loaded cache of each trace's rows. */
import { getRows, getTracePath, toError, type Trace } from '../../api';
import { Store } from '../../util';
import type { TimelineRow } from './types';

export class RowCache {
  /** Incremented when a list has loaded. */
  readonly version = new Store(0);
  readonly failure = new Store<Error | null>(null);
  private readonly loads = new Map<string, Promise<TimelineRow[]>>();
  private readonly lists = new Map<string, TimelineRow[]>();

  /** Undefined until the list has loaded. */
  get(trace: Trace): TimelineRow[] | undefined {
    return this.lists.get(`${trace.id} ${trace.revision}`);
  }

  /** On error, resolves to an empty list and sets `failure`. */
  load(trace: Trace): Promise<TimelineRow[]> {
    const key = `${trace.id} ${trace.revision}`;
    const load = this.loads.get(key) ?? this.fetch(trace, key);
    this.loads.set(key, load);
    return load;
  }

  private async fetch(trace: Trace, key: string): Promise<TimelineRow[]> {
    try {
      const path = getTracePath(trace.id, '/timeline/rows');
      const rows = await getRows(path, { revision: trace.revision });
      this.lists.set(key, rows);
      this.failure.set(null);
      this.version.set(this.version.value + 1);
      return rows;
    } catch (error) {
      this.loads.delete(key);
      this.failure.set(toError(error));
      return [];
    }
  }
}

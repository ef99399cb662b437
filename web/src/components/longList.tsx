/** Lists that may be too long to load at once. */
import { useState } from 'preact/hooks';
import {
  encodeQuery,
  getJson,
  getRows,
  getTracePath,
  type ApiPath,
  type List,
  type Params,
  type RowOf,
  type TraceResponses,
} from '../api';
import { formatCount } from '../util';
import { useLoad, useRun } from '../hooks';
import { Button } from './buttons';
import { getTooltipProps } from './Tooltip';

/** The daemon precomputes this many longest spans per name, so the first page is fast. */
export const FIRST_PAGE_ROWS = 500;
/** Lists of up to this many rows load completely without a click. */
const MAX_EAGER_ROWS = 5000;

/** Loads a trace route whose `params` sort by descending duration. `more` is for the toolbar. */
export function useLongList<Suffix extends keyof TraceResponses>(suffix: Suffix, params: Params) {
  const { trace } = useRun();
  const path = getTracePath(trace.id, suffix) as ApiPath<List<RowOf<TraceResponses[Suffix]>>>;
  const url = path + encodeQuery(params);
  const [fullyRequestedUrl, setFullyRequestedUrl] = useState('');
  const isFullyRequested = fullyRequestedUrl === url;
  const list = useLoad(
    path,
    async (signal) => {
      const first = await getJson(path, { ...params, limit: FIRST_PAGE_ROWS }, signal);
      const isSufficient =
        first.total <= FIRST_PAGE_ROWS || (first.total > MAX_EAGER_ROWS && !isFullyRequested);
      return isSufficient ? first : { ...first, rows: await getRows(path, params, signal) };
    },
    `${url} ${trace.revision} ${isFullyRequested}`,
  );
  const more = list.data && list.data.rows.length < list.data.total && (
    <>
      <span
        class="muted"
        {...getTooltipProps('Sorting, the filter and CSV cover only the loaded rows.')}
      >
        The longest {formatCount(list.data.rows.length)} of {formatCount(list.data.total)}
      </span>
      <Button disabled={list.loading} onClick={() => setFullyRequestedUrl(url)}>
        Load all
      </Button>
    </>
  );
  return { load: { ...list, data: list.data?.rows }, more };
}

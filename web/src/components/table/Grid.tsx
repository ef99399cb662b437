/** The virtualised body of a table: only visible rows are in the DOM. */
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { clamp, maxOf } from '../../util';
import { useSize } from '../../hooks';
import { Icon } from '../Icon';
import { getTooltipProps } from '../Tooltip';
import {
  getCellValue,
  getGridTrack,
  getRowWidth,
  isNumeric,
  renderCell,
  selectFittingColumns,
  widenForDigits,
  widenForLabels,
  type Column,
} from './columns';
import { acceptFocusTransfer, requestFocusTransfer } from './focus';
import type { Line, RowKey, Tree } from './lines';
import './table.css';

const ROW_PX = 28;
const HEADER_PX = 30;
const OVERSCAN_ROWS = 6;
const INDENT_PX = 14;
/** Deeper trees shift left, so that the names of visible rows stay readable. */
const MAX_INDENT = 14;

export interface GridOptions<Row> {
  columns: Column<Row>[];
  /** For screen readers. */
  label?: string;
  /** The key of the row to highlight and scroll into view. */
  selected?: RowKey | null;
  /** A click, Enter or Space. */
  onSelect?: (row: Row) => void;
  /** The arrow keys, for tables whose selection should follow them. */
  onMove?: (row: Row) => void;
  /** Makes the table a tree, along its first column. */
  tree?: Tree<Row>;
  /** Limits the height to this many rows. By default the table fills its parent. */
  maxRows?: number;
  empty?: ComponentChildren;
}

interface GridProps<Row> extends GridOptions<Row> {
  rows: readonly Row[];
  lines: Line<Row>[];
  sort: string;
  onSort: (sort: string) => void;
}

function HeaderCell<Row>(props: {
  column: Column<Row>;
  sort: string;
  onSort: (sort: string) => void;
}) {
  const { column, sort, onSort } = props;
  const ascending = sort === column.key;
  const descending = sort === `-${column.key}`;
  const descendNext = ascending || (!descending && isNumeric(column));
  return (
    <div
      role="columnheader"
      class={isNumeric(column) ? 'cell numeric' : 'cell'}
      aria-sort={ascending ? 'ascending' : descending ? 'descending' : undefined}
    >
      {column.title && (
        <button
          type="button"
          onClick={() => onSort(descendNext ? `-${column.key}` : column.key)}
          {...getTooltipProps(column.help)}
        >
          <span class={column.help ? 'ellipsis term' : 'ellipsis'}>{column.title}</span>
          {(ascending || descending) && <Icon name={ascending ? 'up' : 'down'} size={11} />}
        </button>
      )}
    </div>
  );
}

function TreeToggle<Row>(props: { line: Line<Row>; indent: number; tree: Tree<Row> }) {
  const { line, indent, tree } = props;
  const style = { marginLeft: `${indent * INDENT_PX}px` };
  if (line.open === undefined) return <span class="twisty" style={style} />;
  const toggle = (event: Event) => {
    event.stopPropagation();
    tree.onToggle(line.row, !line.open);
  };
  return (
    <span class="twisty expandable" style={style} onClick={toggle}>
      <Icon name={line.open ? 'down' : 'right'} size={12} />
    </span>
  );
}

/** The index that a key moves the cursor to, or null for any other key. */
function getCursorTarget<Row>(key: string, lines: Line<Row>[], at: number, pageRows: number) {
  const depth = lines[at]?.depth ?? 0;
  const targets: Record<string, () => number> = {
    ArrowDown: () => at + 1,
    ArrowUp: () => at - 1,
    PageDown: () => at + pageRows,
    PageUp: () => at - pageRows,
    Home: () => 0,
    End: () => lines.length - 1,
  };
  if (lines[at]?.open) targets.ArrowRight = () => at + 1;
  if (depth > 0) targets.ArrowLeft = () => lines.findLastIndex((l, i) => i < at && l.depth < depth);
  const target = targets[key];
  return target ? clamp(target(), 0, lines.length - 1) : null;
}

function scrollToRow(scroller: HTMLElement, index: number, centre: boolean): void {
  const visibleHeight = scroller.clientHeight - HEADER_PX - ROW_PX;
  const top = index * ROW_PX;
  const nearest = clamp(scroller.scrollTop, top - visibleHeight, top);
  if (nearest !== scroller.scrollTop)
    scroller.scrollTop = centre ? top - visibleHeight / 2 : nearest;
}

function useBarMaxima<Row>(columns: Column<Row>[], rows: readonly Row[]): number[] {
  return useMemo(
    () =>
      columns.map((column) => {
        if (!column.bar) return 0;
        if (column.type === 'percent') return 100;
        return maxOf(rows, (row) => Number(getCellValue(column, row) ?? 0));
      }),
    [columns, rows],
  );
}

export function Grid<Row>(props: GridProps<Row>) {
  const { lines, selected, tree, maxRows, onSelect } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(scroller);
  const pageRows = Math.ceil(height / ROW_PX);
  const widened = useMemo(
    () => props.columns.map((column) => widenForDigits(column, props.rows)),
    [props.columns, props.rows],
  );
  const columns = useMemo(
    () => widenForLabels(selectFittingColumns(widened, width), props.rows, width),
    [widened, props.rows, width],
  );
  const barMaxima = useBarMaxima(columns, props.rows);
  const [topRow, setTopRow] = useState(0);
  const [cursorKey, setCursorKey] = useState<RowKey | null>(null);
  const cursor = useMemo(() => lines.findIndex((l) => l.key === cursorKey), [lines, cursorKey]);
  const selectedIndex = useMemo(
    () => lines.findIndex((l) => l.key === selected),
    [lines, selected],
  );
  const cursorId = useId();

  useLayoutEffect(() => acceptFocusTransfer(scroller.current), []);

  const hasSelectedLine = selectedIndex >= 0;
  useLayoutEffect(() => {
    if (!hasSelectedLine || !scroller.current) return;
    scrollToRow(scroller.current, selectedIndex, true);
    setCursorKey(selected ?? null);
    // eslint-disable-next-line react-hooks/exhaustive-deps -- opening a row above must not scroll
  }, [selected, hasSelectedLine]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== scroller.current || event.altKey || event.metaKey) return;
    const line = lines[cursor];
    const target = getCursorTarget(event.key, lines, cursor, Math.max(1, pageRows - 2));
    const next = target === null ? undefined : lines[target];
    if (line?.open !== undefined && event.key === (line.open ? 'ArrowLeft' : 'ArrowRight')) {
      tree?.onToggle(line.row, !line.open);
    } else if (line && (event.key === 'Enter' || event.key === ' ')) {
      requestFocusTransfer();
      onSelect?.(line.row);
    } else if (next && target !== null) {
      setCursorKey(next.key);
      scrollToRow(event.target as HTMLElement, target, false);
      props.onMove?.(next.row);
    } else {
      return;
    }
    event.preventDefault();
  };

  const first = clamp(topRow - OVERSCAN_ROWS, 0, lines.length - pageRows);
  const visibleLines = lines.slice(first, first + pageRows + 2 * OVERSCAN_ROWS);
  const hiddenDepth = Math.max(0, maxOf(visibleLines, (line) => line.depth) - MAX_INDENT);

  const renderLine = (line: Line<Row>, index: number) => (
    <div
      key={line.key}
      id={index === cursor ? cursorId : undefined}
      role="row"
      class={index === cursor ? 'table-row cursor' : 'table-row'}
      style={{ top: `${index * ROW_PX}px` }}
      aria-rowindex={index + 2}
      aria-level={tree && line.depth + 1}
      aria-expanded={line.open}
      aria-selected={index === selectedIndex}
      onClick={(event) => {
        setCursorKey(line.key);
        if (!(event.target as Element).closest('a')) onSelect?.(line.row);
      }}
      onDblClick={(event) => {
        const isOnToggle = (event.target as Element).closest('.twisty');
        if (line.open !== undefined && !isOnToggle) tree?.onToggle(line.row, !line.open);
      }}
    >
      {columns.map((column, at) => (
        <div key={column.key} role="gridcell" class={isNumeric(column) ? 'cell numeric' : 'cell'}>
          {tree && at === 0 && (
            <TreeToggle line={line} indent={Math.max(0, line.depth - hiddenDepth)} tree={tree} />
          )}
          {renderCell(column, line.row, barMaxima[at])}
        </div>
      ))}
    </div>
  );

  return (
    <div
      ref={scroller}
      class={onSelect ? 'table-grid selectable' : 'table-grid'}
      role={tree ? 'treegrid' : 'grid'}
      tabIndex={0}
      aria-label={props.label}
      aria-rowcount={lines.length + 1}
      aria-activedescendant={cursor >= 0 ? cursorId : undefined}
      style={{
        '--row-height': `${ROW_PX}px`,
        '--header-height': `${HEADER_PX}px`,
        '--tracks': columns.map(getGridTrack).join(' '),
        '--min-width': `${getRowWidth(columns)}px`,
        maxHeight: maxRows && lines.length > maxRows ? `${HEADER_PX + maxRows * ROW_PX}px` : '',
      }}
      onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / ROW_PX))}
      onKeyDown={onKeyDown}
    >
      <div class="table-header" role="row" aria-rowindex={1}>
        {columns.map((column) => (
          <HeaderCell key={column.key} column={column} sort={props.sort} onSort={props.onSort} />
        ))}
      </div>
      <div class="table-body" role="rowgroup" style={{ height: `${lines.length * ROW_PX}px` }}>
        {visibleLines.map((line, offset) => renderLine(line, first + offset))}
      </div>
      {lines.length === 0 && <div class="table-empty">{props.empty ?? 'Nothing to show.'}</div>}
    </div>
  );
}

/** The module view's state, stored in the URL: metric, module, open, split and zoom. */
import { useMemo } from 'preact/hooks';
import type { ModuleRow } from '../../api';
import { decodeSet, encodeSet, maxBy, setParams } from '../../util';
import { useRoute } from '../../hooks';
import { getAncestors, type Tree } from '../../components';
import type { Metric } from '../../features/modules';
import { foldModules, type Item } from './fold';

/** The tree is initially expanded up to this many rows. */
const INITIAL_ROW_COUNT = 22;

/** Follows the child with the most time, until a module's self time exceeds that child's time. */
function findHottestPath(root: Item): Item[] {
  const path: Item[] = [];
  for (let item = root; ;) {
    const modules = item.children.filter(({ members }) => members[0]?.kind === 'module');
    const next = maxBy(modules, ({ value }) => value);
    if (!next || (item !== root && !item.split && item.own_us > next.value)) return path;
    path.push(next);
    item = next;
  }
}

/** Expands the items with the most time first. */
function getInitialOpenItems(root: Item): Item[] {
  const open: Item[] = [];
  let shown = root.children;
  for (let rows = shown.length; ;) {
    const fitting = shown.filter(
      ({ children }) => children.length > 0 && rows + children.length <= INITIAL_ROW_COUNT,
    );
    const next = maxBy(fitting, ({ value }) => value);
    if (!next) return open;
    open.push(next);
    shown = [...shown.filter((item) => item !== next), ...(next.split ? [] : next.children)];
    rows += next.children.length;
  }
}

function getKeys(items: Item[]): string[] {
  return items.map(({ key }) => key).filter(Boolean);
}

export function useModuleState(rows: ModuleRow[], metric: Metric) {
  const { module: selectedKey, open: openText, split: splitText, zoom } = useRoute().params;
  const selectedId = Number(selectedKey);
  const { root, items } = useMemo(() => {
    const split = new Set(decodeSet(splitText ?? 'none'));
    const containsSelection = ({ id, last }: ModuleRow) => id <= selectedId && selectedId <= last;
    return foldModules(
      rows,
      metric,
      (item) => split.has(item.key) || item.members.some(containsSelection),
    );
  }, [rows, metric, splitText, selectedId]);

  const selected = items.find(({ key }) => key === selectedKey) ?? null;
  const zoomed = items.find(({ key }) => key === zoom) ?? root;
  const splitKeys = getKeys(items.filter(({ split }) => split));

  const tree = useMemo((): Tree<Item> & { open: Set<string> } => {
    const revealed = selected ? getAncestors(selected) : [];
    const open = new Set(
      openText ? decodeSet(openText) : getKeys([...getInitialOpenItems(root), ...revealed]),
    );
    return {
      parent: ({ parent }) => parent?.key || null,
      open,
      onToggle: ({ key }, opens) => {
        const others = [...open].filter((other) => other !== key);
        setParams({ open: encodeSet(opens ? [...others, key] : others) }, { replace: true });
      },
    };
  }, [root, selected, openText]);

  /** Preserves the items that were expanded or split for the previous selection. */
  const updateSelection = (
    key: string | null,
    opened: Item[],
    split = splitKeys,
    replace = false,
  ) =>
    setParams(
      { module: key, open: encodeSet([...tree.open, ...getKeys(opened)]), split: split.join() },
      { replace },
    );

  return {
    root,
    items,
    tree,
    selected,
    zoomed,
    select: (item: Item | null, replace = false) =>
      updateSelection(item?.key ?? null, item ? getAncestors(item) : [], splitKeys, replace),
    selectMember: (item: Item, { id }: ModuleRow) =>
      updateSelection(
        String(id),
        [...getAncestors(item), item],
        [...new Set([...splitKeys, item.key])],
      ),
    toggleSplit: (item: Item) =>
      updateSelection(
        item.key,
        [item],
        item.split ? splitKeys.filter((key) => key !== item.key) : [...splitKeys, item.key],
      ),
    openHottestPath: () => {
      const path = findHottestPath(root);
      updateSelection(path.at(-1)?.key ?? null, path);
    },
    collapse: () => setParams({ open: encodeSet([]) }),
    zoomTo: ({ key }: Item) => setParams({ zoom: key }),
  };
}

export type ModuleState = ReturnType<typeof useModuleState>;

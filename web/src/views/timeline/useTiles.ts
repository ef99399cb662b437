import { useEffect, useState } from 'preact/hooks';
import { useLatest, useRun } from '../../hooks';
import { TileSource } from './tiles';

/** A tile source for one canvas, closed when the component unmounts. */
export function useTiles(): TileSource {
  const scope = useLatest(useRun());
  const [tiles] = useState(() => new TileSource(scope));
  useEffect(() => () => tiles.close(), [tiles]);
  return tiles;
}

/** Whether the tree and the flame graph show Python frames. */
import { useRun, useUrlState } from '../../hooks';

export function usePythonFrames(): [boolean, (shown: boolean) => void] {
  const { trace } = useRun();
  // Off by default, except for xpu_timer, whose only call structure is Python frames.
  const [value, set] = useUrlState('python', trace.format === 'xpu_timer' ? '1' : '0');
  return [value === '1', (shown) => set(shown ? '1' : '0')];
}

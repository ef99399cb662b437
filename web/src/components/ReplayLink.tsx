/** Downloads the PyTorch script that replays a shape. */
import { getApiUrl, getTracePath, type Trace } from '../api';
import { isPytorch, toArray } from '../util';
import { useTrace } from '../hooks';
import { Icon } from './Icon';
import { getTooltipProps } from './Tooltip';

interface ReplayLinkProps {
  /** Defaults to the selected trace. */
  trace?: Trace;
  shape: number;
  /** The shape's recorded input types. If there are none, no link is rendered. */
  inputs: unknown;
  isButton?: boolean;
}

export function ReplayLink({ shape, inputs, isButton, ...props }: ReplayLinkProps) {
  const trace = useTrace(props.trace);
  if (!isPytorch(trace) || toArray(inputs).length === 0) return null;
  return (
    <a
      class={isButton ? 'button' : undefined}
      href={getApiUrl(getTracePath(trace.id, `/shapes/${shape}/replay.py`))}
      download
      {...getTooltipProps(
        'A standalone PyTorch script that rebuilds these inputs and times the operator.',
      )}
    >
      {isButton && <Icon name="download" />}
      Replay script
    </a>
  );
}

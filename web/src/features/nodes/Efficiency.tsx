/** The modelled cost of the operator call that a node is, or belongs to. */
import type { NodeCost } from '../../api';
import {
  formatBytes,
  formatFlops,
  formatNumber,
  formatPercent,
  formatTime,
  METRIC_HELP,
} from '../../util';
import { PropertyList } from '../../components';

function formatIfKnown(value: number | null, format: (value: number) => string): string | null {
  return value === null ? null : format(value);
}

export function Efficiency({ cost }: { cost: NodeCost }) {
  const estimate = cost.parameters?.estimate;
  return (
    <>
      <PropertyList
        properties={[
          ['FLOPs', formatIfKnown(cost.flops, formatFlops), METRIC_HELP.flops],
          ['Bytes moved', formatIfKnown(cost.bytes, formatBytes)],
          [
            'TFLOPS/s',
            cost.flops !== 0 && formatIfKnown(cost.tflops_per_s, formatNumber),
            METRIC_HELP.tflopsPerS,
          ],
          ['TB/s', formatIfKnown(cost.tb_per_s, formatNumber)],
          ['Bound by', cost.bound],
          [
            '% of roofline',
            formatIfKnown(cost.percent_of_roofline, formatPercent),
            METRIC_HELP.percentOfRoofline,
          ],
          ['Headroom', formatIfKnown(cost.saving_us, formatTime)],
        ]}
      />
      {typeof estimate === 'string' && <p class="muted">Estimated: {estimate}</p>}
      {cost.no_roofline_reason && <p class="muted">No roofline. {cost.no_roofline_reason}</p>}
    </>
  );
}

/** GPU time and modelled cost, from category to operator to shape to call. */
import type { ModelCoverage, Shape } from '../../api';
import { getUrlWithParams, navigate } from '../../util';
import { useRoute, useUrlNumber } from '../../hooks';
import { ReportMenu, Segmented } from '../../components';
import {
  Breadcrumbs,
  formatShape,
  getLevelUrl,
  ScopedPage,
  type Breadcrumb,
} from '../../features/operators';
import { Calls } from './Calls';
import { CATEGORIES, LevelTable, OPERATORS, SHAPES, SHAPES_OF_OPERATOR } from './levels';
import { Opportunities } from './Opportunities';
import { Advice, Summary } from './Summary';

interface Filters {
  [key: string]: string | undefined;
  category?: string;
  op?: string;
}

function buildBreadcrumbs({ category, op }: Filters): Breadcrumb[] {
  const crumbs = [{ label: 'All categories', link: getLevelUrl({}) }];
  if (category) crumbs.push({ label: category, link: getLevelUrl({ category }) });
  if (op) crumbs.push({ label: op, link: getLevelUrl({ category, op }) });
  return crumbs;
}

/** The grouping levels available under the current filters. The first is the default. */
function getGroupings({ category, op }: Filters): Record<string, string> {
  return {
    ...(!category && !op && { category: 'Categories' }),
    ...(!op && { operator: 'Operators' }),
    shape: 'Shapes',
  };
}

function Breakdown({ filters, coverage }: { filters: Filters; coverage: ModelCoverage }) {
  const options = getGroupings(filters);
  const choices = Object.keys(options);
  const { by: requested, module } = useRoute().params;
  const by = choices.find((choice) => choice === requested) ?? choices[0] ?? 'shape';
  const setGrouping = (next: string) =>
    navigate(getUrlWithParams({ by: next === choices[0] ? null : next }));
  return (
    <>
      <section class={by === 'category' ? 'card' : 'card grow'} aria-label="Breakdown">
        <Breadcrumbs crumbs={buildBreadcrumbs(filters)}>
          {choices.length > 1 && (
            <Segmented label="Group by" value={by} options={options} onChange={setGrouping} />
          )}
          <ReportMenu module={module} />
        </Breadcrumbs>
        <div class="card-body flush" key={JSON.stringify(filters)}>
          {by === 'category' && <LevelTable level={CATEGORIES} filters={filters} />}
          {by === 'operator' && <LevelTable level={OPERATORS} filters={filters} />}
          {by === 'shape' && (
            <LevelTable level={filters.op ? SHAPES_OF_OPERATOR : SHAPES} filters={filters} />
          )}
        </div>
      </section>
      {by === 'category' && <Opportunities coverage={coverage} />}
    </>
  );
}

export function OperatorsView() {
  const { category, op } = useRoute().params;
  const [shapeId] = useUrlNumber('shape');
  const renderCallsHeader = (shape: Shape | undefined) => (
    <Breadcrumbs
      crumbs={[
        ...buildBreadcrumbs({ category: category ?? shape?.category, op: op ?? shape?.name }),
        { label: shape ? formatShape(shape) : 'Shape', link: getUrlWithParams({}) },
      ]}
    />
  );
  return (
    <ScopedPage allowsCpuOnly>
      {(coverage) =>
        shapeId === null ? (
          <>
            {coverage.gpu_us > 0 && <Summary coverage={coverage} />}
            <Advice coverage={coverage} />
            <Breakdown filters={{ category, op }} coverage={coverage} />
          </>
        ) : (
          <Calls key={shapeId} id={shapeId} header={renderCallsHeader} />
        )
      }
    </ScopedPage>
  );
}

/** Links to the trends of the project in the current filter, or to the project list. */
import { getProjectUrl, getRouteUrl, PROJECTS_PAGE } from '../../util';
import { useRoute } from '../../hooks';
import { Icon } from '../../components';
import { getLabelFilters } from '../../features/runFilters';

export function TrendsLink() {
  const { params } = useRoute();
  const link = params.project
    ? getProjectUrl(params.project, getLabelFilters(params))
    : getRouteUrl(null, PROJECTS_PAGE);
  return (
    <a class="button" href={link}>
      <Icon name="chart" />
      Trends
    </a>
  );
}

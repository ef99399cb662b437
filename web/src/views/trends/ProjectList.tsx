/** The project list, with links to each project's trends. */
import { getRootPath, type RunGroup } from '../../api';
import { formatDate, getProjectUrl, navigate } from '../../util';
import { useRows } from '../../hooks';
import { Card, EmptyState, Loaded, Table, type Column } from '../../components';

const COLUMNS: Column<RunGroup>[] = [
  {
    key: 'name',
    title: 'Project',
    render: ({ name }) => (
      <a class="ellipsis run-name" href={getProjectUrl(name)}>
        {name}
      </a>
    ),
  },
  { key: 'runs', title: 'Runs', type: 'count' },
  {
    key: 'updated',
    title: 'Updated',
    width: 180,
    render: ({ updated }) => formatDate(new Date(updated)),
  },
];

export function NoRuns({ title }: { title: string }) {
  return (
    <EmptyState title={title}>
      Give runs a project with Edit in the list of runs, or upload them with{' '}
      <code>?project=NAME</code>.
    </EmptyState>
  );
}

export function ProjectList() {
  const load = useRows(getRootPath('/projects'));
  return (
    <div class="page runs-page">
      <h1>Trends by project</h1>
      <Loaded load={load}>
        {(projects) =>
          projects.length === 0 ? (
            <NoRuns title="No run has a project yet" />
          ) : (
            <Card flush>
              <Table
                id="projects"
                label="Projects"
                rows={projects}
                columns={COLUMNS}
                rowKey={({ name }) => name}
                sort="-updated"
                maxRows={25}
                onSelect={({ name }) => navigate(getProjectUrl(name))}
              />
            </Card>
          )
        }
      </Loaded>
    </div>
  );
}

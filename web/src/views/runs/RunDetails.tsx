/** The run's project, labels, note and actions, shown in its header. */
import { useContext, useState } from 'preact/hooks';
import { getApiUrl, getRunPath, type Params, type Run } from '../../api';
import { formatBytes, formatDate, getProjectUrl, getRouteUrl, navigate } from '../../util';
import { RunContentsContext, useHasScope } from '../../hooks';
import {
  Button,
  DownloadButton,
  getTooltipProps,
  Icon,
  Popover,
  PropertyList,
} from '../../components';
import { Labels } from '../../features/runFilters';
import { Expiry } from './Retention';
import { DeleteRun, EditRun, PinButton } from './RunDialogs';
import './runs.css';

function getRunListUrl(filter: Params): string {
  return getRouteUrl(null, '', filter);
}

function RunProperties({ run }: { run: Run }) {
  const { project, uploader } = run;
  return (
    <>
      {run.note && <p class="run-note">{run.note}</p>}
      <PropertyList
        properties={[
          ['Project', project && <a href={getProjectUrl(project)}>{project}</a>],
          ['Uploader', uploader && <a href={getRunListUrl({ uploader })}>{uploader}</a>],
          ['Created', formatDate(new Date(run.created))],
          ['Updated', formatDate(new Date(run.updated))],
          ['Size', formatBytes(run.size_bytes), 'Total size of the uploaded files.'],
          ['Expires', run.pinned ? 'never (pinned)' : run.expires && <Expiry run={run} />],
        ]}
      />
      <Labels run={run} link={getRunListUrl} />
    </>
  );
}

export function RunDetails() {
  const contents = useContext(RunContentsContext);
  const [dialog, setDialog] = useState<'edit' | 'delete' | null>(null);
  const mayEdit = useHasScope('write');
  const mayDelete = useHasScope('admin');
  if (!contents) return null;
  const { run, reload } = contents;

  const panel = (close: () => void) => {
    const open = (which: typeof dialog) => {
      close();
      setDialog(which);
    };
    return (
      <div class="column run-panel">
        <RunProperties run={run} />
        <div class="row">
          {mayEdit && (
            <Button icon="edit" onClick={() => open('edit')}>
              Edit
            </Button>
          )}
          <DownloadButton label="Originals" url={getApiUrl(getRunPath(run.name, '/files.tar'))} />
          <span class="spacer" />
          {mayDelete && (
            <Button icon="trash" onClick={() => open('delete')}>
              Delete
            </Button>
          )}
        </div>
      </div>
    );
  };

  return (
    <div class="run-details">
      {mayEdit && <PinButton run={run} onDone={reload} />}
      <Popover label="Details">{panel}</Popover>
      <span class="run-summary">
        {run.project && (
          <a
            class="run-label"
            href={getProjectUrl(run.project)}
            {...getTooltipProps('Show the trends of this project')}
          >
            <Icon name="folder" size={12} />
            <span class="ellipsis">{run.project}</span>
          </a>
        )}
        <Labels run={run} link={getRunListUrl} />
        {run.note && (
          <span class="muted ellipsis run-note-line" {...getTooltipProps(run.note)}>
            {run.note}
          </span>
        )}
      </span>
      {dialog === 'edit' && <EditRun run={run} onDone={reload} onClose={() => setDialog(null)} />}
      {dialog === 'delete' && (
        <DeleteRun
          run={run}
          onDone={() => navigate(getRouteUrl(null))}
          onClose={() => setDialog(null)}
        />
      )}
    </div>
  );
}

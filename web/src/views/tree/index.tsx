/** The call tree view: from Python down to kernels, as a table or as a flame graph. */
import { isPytorch, setParams } from '../../util';
import { useRun, useUrlChoice, useUrlNumber, useUrlState } from '../../hooks';
import { Card, Checkbox, Segmented, Term, UrlSearchBox } from '../../components';
import { NodeDetails } from '../../features/nodes';
import { CallTree } from './CallTree';
import { Flame } from './Flame';
import { usePythonFrames } from './pythonFrames';
import { SearchResults } from './SearchResults';
import './tree.css';

const DISPLAY_MODES = { tree: 'Tree', flame: 'Flame graph', 'bottom-up': 'Bottom-up' };

function Controls() {
  const { trace } = useRun();
  const [mode] = useDisplayMode();
  const [python, setPython] = usePythonFrames();
  return (
    <div class="row wrap">
      <Segmented
        label="Display"
        value={mode}
        options={DISPLAY_MODES}
        onChange={(value) =>
          setParams({ show: value === 'tree' ? null : value, zoom: null, frame: null })
        }
      />
      <UrlSearchBox label="Search" param="q" />
      {trace.has_stacks && <Checkbox label="Python frames" checked={python} onChange={setPython} />}
      {!trace.has_stacks && isPytorch(trace) && (
        <span class="muted">
          <Term help="Record the trace with with_stack=True to see Python frames and modules.">
            No Python frames
          </Term>
        </span>
      )}
    </div>
  );
}

function useDisplayMode() {
  return useUrlChoice('show', ['tree', 'flame', 'bottom-up']);
}

function Calls() {
  const [node, setNode] = useUrlNumber('node');
  const text = useUrlState('q')[0].trim();
  return (
    <>
      <Card flush class="grow">
        {text ? <SearchResults text={text} /> : <CallTree />}
      </Card>
      {node !== null && (
        <section class="card call-details">
          <NodeDetails
            node={node}
            onSelect={({ id }) => setNode(id)}
            onClose={() => setNode(null)}
          />
        </section>
      )}
    </>
  );
}

export function TreeView() {
  const [mode] = useDisplayMode();
  return (
    <div class="page">
      <Controls />
      <div class="split grow">
        {mode === 'tree' ? (
          <Calls />
        ) : (
          <Flame key={mode} direction={mode === 'flame' ? 'down' : 'up'} />
        )}
      </div>
    </div>
  );
}

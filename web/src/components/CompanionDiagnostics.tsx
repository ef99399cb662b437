import type { Companion } from '../api';
import { Alert } from './panels';

export function CompanionDiagnostics({ companion }: { companion: Companion }) {
  const { warnings, notes } = companion;
  return (
    <>
      {warnings.map((warning) => (
        <Alert key={warning} tone="warning">
          {warning}
        </Alert>
      ))}
      {notes.length > 0 && <Alert>{notes.join(' ')}</Alert>}
    </>
  );
}

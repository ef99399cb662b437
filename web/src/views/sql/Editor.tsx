/** A text area for SQL. Tab moves focus, for keyboard accessibility. */
import type { RefObject } from 'preact';
import { clamp } from '../../util';

interface EditorProps {
  label: string;
  showsLabel: boolean;
  placeholder: string;
  value: string;
  area: RefObject<HTMLTextAreaElement | null>;
  onChange: (value: string) => void;
  onFocus: () => void;
  onRun: () => void;
}

const MAX_LINES = 12;

export function Editor({ label, showsLabel, value, area, ...props }: EditorProps) {
  const runOnCtrlEnter = (event: KeyboardEvent) => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    props.onRun();
  };
  return (
    <label class="sql-editor">
      {showsLabel && <span class="muted">{label}</span>}
      <textarea
        ref={area}
        class="mono"
        aria-label={label}
        placeholder={props.placeholder}
        rows={clamp(value.split('\n').length + 1, showsLabel ? 3 : 5, MAX_LINES)}
        spellcheck={false}
        autocapitalize="off"
        value={value}
        onInput={(event) => props.onChange(event.currentTarget.value)}
        onFocus={props.onFocus}
        onKeyDown={runOnCtrlEnter}
      />
    </label>
  );
}

export function insertAtCursor(area: HTMLTextAreaElement, text: string): void {
  area.focus();
  // Unlike setRangeText(), this can be undone.
  document.execCommand('insertText', false, text);
}

export function selectTokenAt(area: HTMLTextAreaElement, offset: number): void {
  const token = /^[\w."]+/.exec(area.value.slice(offset))?.[0] ?? ' ';
  area.focus();
  area.setSelectionRange(offset, offset + token.length);
}

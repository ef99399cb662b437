/** File downloads and the clipboard. */

export type CsvValue = string | number | boolean | null | undefined;

function formatCsvField(value: CsvValue): string {
  if (typeof value !== 'string') return String(value ?? '');
  // A spreadsheet would run such text as a formula.
  const text = /^[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function downloadCsv(fileName: string, lines: CsvValue[][]): void {
  const text = lines.map((fields) => `${fields.map(formatCsvField).join(',')}\r\n`);
  downloadBlob(fileName, new Blob(text, { type: 'text/csv' }));
}

export function downloadBlob(fileName: string, blob: Blob): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(blob);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function copyText(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);

  // A daemon reached over plain HTTP has no clipboard API.
  const setClipboardData = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', setClipboardData, { once: true });
  const copied = document.execCommand('copy');
  document.removeEventListener('copy', setClipboardData);
  if (!copied) throw new Error('The browser denied clipboard access.');
}

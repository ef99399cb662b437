/** Lists the files that the user dropped or selected, recursing into directories. */

export interface SelectedFile {
  /** The file name, or its path if a directory was selected. */
  path: string;
  file: File;
}

export function readInputFiles(files: FileList | null): SelectedFile[] {
  return [...(files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

async function readDirectoryEntries(
  directory: FileSystemDirectoryEntry,
): Promise<FileSystemEntry[]> {
  const reader = directory.createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((...callbacks) =>
      reader.readEntries(...callbacks),
    );
    if (batch.length === 0) return entries;
    entries.push(...batch);
  }
}

async function listFilesRecursively(entry: FileSystemEntry): Promise<SelectedFile[]> {
  if (entry.isDirectory) {
    const entries = await readDirectoryEntries(entry as FileSystemDirectoryEntry);
    const visible = entries.filter(({ name }) => !name.startsWith('.'));
    return (await Promise.all(visible.map(listFilesRecursively))).flat();
  }
  const file = await new Promise<File>((...callbacks) =>
    (entry as FileSystemFileEntry).file(...callbacks),
  );
  return [{ path: entry.fullPath.replace(/^\//, ''), file }];
}

/** Must be called during the drop event: the browser empties `transfer` after it. */
export async function readDroppedFiles(transfer: DataTransfer): Promise<SelectedFile[]> {
  const fileLists = [...transfer.items].map(async (item) => {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) return listFilesRecursively(entry);
    const file = item.getAsFile();
    return file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(fileLists)).flat();
}

/** A name for a new run: that of the directory or of the only file, or else the date. */
export function suggestRunName(files: SelectedFile[]): string {
  const topLevelNames = new Set(files.map(({ path }) => path.split('/')[0] ?? ''));
  const [commonName = ''] = topLevelNames.size === 1 ? topLevelNames : [];
  const stem = commonName
    .replace(/(\.(pt|trace|json|gz|zst|zip|tar|tgz))+$/i, '')
    .replace(/[^\p{L}\p{N}_.-]+/gu, '-')
    .replace(/^[.-]+|-+$/g, '');
  return Array.from(stem).slice(0, 50).join('') || `run-${new Date().toLocaleDateString('sv')}`;
}

// Runs every test file in one process, so that they share a browser.
import fs from 'node:fs';

const directory = new URL('.', import.meta.url);
const files = fs.readdirSync(directory).filter((name) => name.endsWith('.test.mjs'));
for (const file of files.sort()) await import(new URL(file, directory));

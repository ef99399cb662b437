// Parses a file of SQL statements, and checks each against its database.
import { readFileSync } from 'node:fs';
import { FIELD_TYPES, type Database, type Field, type FieldType } from './schema.ts';

export interface Statement {
  kind: 'statement' | 'json' | 'fragment';
  name: string;
  sql: string;
  parameters: Field[];
  row: Field[];
  /** The statement whose row struct this one shares, from `-- row:`. */
  rowOwner?: string;
}

export interface SqlFile {
  includes: string[];
  /** What `${name}` expands to: earlier blocks, and the constants of included C headers. */
  definitions: Map<string, string>;
  /** The constants that the statements use, for the compiler to verify. */
  usedConstants: Set<string>;
  statements: Statement[];
}

const columnNamesByStatement = new Map<string, string>();
const SQL_STRING = /'[^']*'|"[^"]*"/.source;

/** Enumerators and constexpr integers whose value is implicit, a literal, or a shifted literal. */
function readConstants(headerPath: string): Map<string, string> {
  const text = readFileSync(headerPath, 'utf8').replace(/\/\*.*?\*\//gs, '');
  const constants = new Map<string, string>();
  for (const match of text.matchAll(/\benum\b[\w\s:]*\{([^}]*)\}|\bconstexpr\b([^;]*);/g)) {
    let value = -1;
    for (const item of (match[1] ?? match[2] ?? '').split(',')) {
      const [, name, expression] = /(\w+)\s*(?:=(.*))?$/s.exec(item.trim()) ?? [];
      const [base = NaN, shift = 0] = (expression?.split('<<') ?? []).map((part) =>
        Number(part.trim().replace(/'|u$/gi, '')),
      );
      value = expression === undefined ? value + 1 : base * 2 ** shift;
      if (name && Number.isInteger(value)) constants.set(name, String(value));
    }
  }
  return constants;
}

function getDirectives(text: string, key: string): string[] {
  const lines = text.matchAll(new RegExp(`^-- ${key}: (.*)`, 'gm'));
  return [...lines].flatMap((line) => (line[1] ?? '').split(',').map((item) => item.trim()));
}

function parseDeclaredTypes(block: string): Map<string, FieldType> {
  return new Map(
    getDirectives(block, 'types').map((item) => {
      const [name = '', type = ''] = item.split(' ');
      if (!(type in FIELD_TYPES)) throw new Error(`unknown type in "${item}"`);
      return [name, type as FieldType];
    }),
  );
}

/** In SQLite's numbering, which is by first occurrence. */
function listParameters(sql: string, declaredTypes: Map<string, FieldType>): Field[] {
  const markers = new Set(sql.replace(new RegExp(SQL_STRING, 'g'), '').match(/[:@$?]\w*/g));
  return [...markers].map((marker) => {
    if (marker.startsWith('?')) throw new Error('parameters must be named');
    const name = marker.slice(1).replace(/^short$/, 'short_'); // a C keyword
    return { name, type: declaredTypes.get(marker) ?? (marker.startsWith('$') ? 'text' : 'int') };
  });
}

function describeStatement(statement: Statement, block: string, database: Database): void {
  const columns = database.connection.prepare(statement.sql).columns();
  if (statement.kind === 'json') return;
  const columnNames = columns.map((column) => column.name).join();
  columnNamesByStatement.set(statement.name, columnNames);
  if (statement.rowOwner && columnNamesByStatement.get(statement.rowOwner) !== columnNames) {
    throw new Error(`its columns differ from those of ${statement.rowOwner}`);
  }
  const declaredTypes = parseDeclaredTypes(block);
  statement.parameters = listParameters(statement.sql, declaredTypes);
  if (statement.rowOwner) return;
  statement.row = columns.map(({ name, table, column }) => {
    if (!/^\w+$/.test(name)) throw new Error(`the column ${name} needs a name: add AS`);
    const type =
      declaredTypes.get(name) ??
      database.tables.get(table ?? '')?.find((field) => field.name === column)?.type ??
      (/^(is|has)_/.test(name) ? 'bool' : name.endsWith('_count') ? 'int' : undefined);
    if (!type) throw new Error(`the column ${name} needs a type: add "-- types: ${name} int"`);
    return { name, type };
  });
  for (const name of declaredTypes.keys()) {
    if (!columns.some((column) => column.name === name) && !statement.sql.includes(name)) {
      throw new Error(`"-- types:" names ${name}, which is no column or parameter`);
    }
  }
}

function expandSql(block: string, file: SqlFile): string {
  return block
    .replace(new RegExp(`(${SQL_STRING})|(?:--.*|\\s)+`, 'g'), (_, text?: string) => text ?? ' ')
    .trim()
    .replace(/;$/, '')
    .replace(/\$\{(\w+)\}/g, (_, name: string) => {
      const value = file.definitions.get(name);
      if (value === undefined) throw new Error(`no fragment or included constant is named ${name}`);
      if (name === name.toUpperCase()) file.usedConstants.add(name);
      return value;
    });
}

export function parseSqlFile(path: string, getDatabase: (name: string) => Database): SqlFile {
  const text = readFileSync(path, 'utf8');
  const [preamble = '', ...blocks] = text.split(/^(?=-- (?:statement|json|fragment): )/m);
  const includes = getDirectives(preamble, 'include');
  const definitions = new Map(
    includes.flatMap((included) => [
      ...(included.endsWith('.h')
        ? readConstants(included)
        : parseSqlFile(included, getDatabase).definitions),
    ]),
  );
  const file: SqlFile = { includes, definitions, usedConstants: new Set(), statements: [] };
  for (const block of blocks) {
    const [, kind, name = ''] = /^-- (\w+): (\w+)/.exec(block) ?? [];
    try {
      const sql = expandSql(block, file);
      const [rowOwner] = getDirectives(block, 'row');
      const statement = { kind, name, sql, parameters: [], row: [], rowOwner } as Statement;
      const [databaseName] = getDirectives(block + preamble, 'database');
      // "-- prefix:" gives a WITH clause like the one that the C code prepends at run time.
      const prefix = /^-- prefix: (.*)/m.exec(block)?.[1];
      definitions.set(name, sql);
      if (kind !== 'fragment') {
        if (!databaseName) throw new Error('"-- database:" is missing');
        const database = getDatabase(databaseName);
        if (prefix) database.connection.prepare(`${expandSql(prefix, file)} ${sql}`);
        else describeStatement(statement, block, database);
      }
      file.statements.push(statement);
    } catch (cause) {
      const lineNumber = text.slice(0, text.indexOf(block)).split('\n').length;
      throw new Error(`${path}:${lineNumber}: ${name}: ${(cause as Error).message}`, { cause });
    }
  }
  return file;
}

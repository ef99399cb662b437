export * from './Filters';
export * from './Labels';

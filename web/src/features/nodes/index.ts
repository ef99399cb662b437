export * from './NodeDetails';
export * from './Stack';

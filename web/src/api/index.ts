export * from './client';
export * from './paths';
export * from './types';

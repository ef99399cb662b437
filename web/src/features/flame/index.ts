export * from './FlameGraph';
export * from './frames';
export * from './StackFlame';

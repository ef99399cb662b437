export * from './Breadcrumbs';
export * from './columns';
export * from './links';
export * from './ScopedPage';
export * from './ShapeMetrics';

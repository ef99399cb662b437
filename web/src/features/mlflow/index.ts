export * from './PublishButton';

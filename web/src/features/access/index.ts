export * from './AccountMenu';
export * from './SignIn';
export * from './TokensView';

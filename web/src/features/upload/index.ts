export * from './ConfirmUpload';
export * from './pickers';
export * from './queue';
export * from './UploadTray';

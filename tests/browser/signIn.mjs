// Sign-in helpers and fixtures for the access tests.
import { waitUntilIdle } from './support.mjs';

export async function submitToken(page, token) {
  await page.getByLabel('Access token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

export async function signIn(page, token) {
  await submitToken(page, token);
  await page.getByLabel('Access token').waitFor({ state: 'detached' });
  await waitUntilIdle(page);
}

export const SMALL_TRACE = {
  traceEvents: [{ ph: 'X', cat: 'cpu_op', name: 'aten::mm', pid: 1, tid: 1, ts: 10, dur: 5 }],
};

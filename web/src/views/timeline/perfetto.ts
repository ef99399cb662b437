/** Sends a trace to the Perfetto UI in another window, by postMessage and not over the network. */
import { request } from '../../api';

const PING_MS = 100;
const TIMEOUT_MS = 30_000;

/** Perfetto replies PONG once it can accept a trace. */
function waitUntilReady(page: Window, origin: string, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const deadline = Date.now() + TIMEOUT_MS;
    const ping = () => {
      if (page.closed) reject(new Error('The Perfetto window was closed.'));
      else if (Date.now() > deadline)
        reject(new Error(`Perfetto at ${origin} did not respond. Download the trace instead.`));
      // The window does not have Perfetto's origin until it has loaded. PING carries no data.
      else page.postMessage('PING', '*');
    };
    const timer = setInterval(ping, PING_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
    const listen = (event: MessageEvent) => {
      if (event.source === page && event.origin === origin && event.data === 'PONG') resolve();
    };
    addEventListener('message', listen, { signal });
  });
}

/** Must be called from a click handler, or the browser blocks the pop-up. */
export async function openInPerfetto(
  perfettoUrl: string,
  traceUrl: string,
  title: string,
): Promise<void> {
  const { href, origin, protocol } = new URL(perfettoUrl, location.href);
  if (!/^https?:$/.test(protocol)) throw new Error(`${perfettoUrl} is not an HTTP or HTTPS URL.`);
  const page = window.open(href);
  if (!page)
    throw new Error('The browser blocked the Perfetto window. Allow pop-ups for this page.');

  const finished = new AbortController();
  const download = request(traceUrl, { signal: finished.signal }).then((response) =>
    response.arrayBuffer(),
  );
  try {
    const [buffer] = await Promise.all([download, waitUntilReady(page, origin, finished.signal)]);
    page.postMessage({ perfetto: { buffer, title, fileName: `${title}.pftrace` } }, origin, [
      buffer,
    ]);
  } catch (error) {
    page.close();
    throw error;
  } finally {
    finished.abort();
  }
}

/** Restores the page's scroll position on Back and Forward. Browsers do so only for the window. */

const USER_INPUT = ['wheel', 'pointerdown', 'keydown'];
const CAPTURE_OPTIONS = { capture: true, passive: true };

/** Keyed by the URL hash. */
const scrollTops = new Map<string, number>();
let targetScrollTop = 0;

function getPageElement(): Element | null {
  return document.querySelector('main .page');
}

/** The page grows as its data loads, so retry after each DOM mutation. */
const restoreObserver = new MutationObserver(() => {
  const page = getPageElement();
  if (!page) return;
  page.scrollTop = targetScrollTop;
  const isReached = Math.abs(page.scrollTop - targetScrollTop) < 1;
  if (isReached && !document.querySelector('[aria-busy=true]')) restoreObserver.disconnect();
});

function saveScroll(): void {
  scrollTops.set(location.hash, getPageElement()?.scrollTop ?? 0);
}

function onClick({ target }: Event): void {
  saveScroll();
  // A link opens its page at the top, even if it was visited before.
  const link = (target as Element).closest('a');
  if (link) scrollTops.delete(link.hash);
}

function restoreScroll(): void {
  restoreObserver.disconnect();
  targetScrollTop = scrollTops.get(location.hash) ?? 0;
  if (targetScrollTop > 0)
    restoreObserver.observe(document.body, { childList: true, subtree: true });
}

export function enableScrollRestoration(): void {
  addEventListener('click', onClick, CAPTURE_OPTIONS);
  addEventListener('keydown', saveScroll, CAPTURE_OPTIONS);
  addEventListener('hashchange', restoreScroll);
  for (const type of USER_INPUT)
    addEventListener(type, () => restoreObserver.disconnect(), CAPTURE_OPTIONS);
}

/** Transfers keyboard focus when a key press on a row replaces its table with another. */

let isTransferPending = false;

for (const type of ['pointerdown', 'keydown']) {
  addEventListener(type, () => (isTransferPending = false), { capture: true, passive: true });
}

/** The request expires at the next user input. */
export function requestFocusTransfer(): void {
  isTransferPending = true;
}

/** Focuses `grid` only if the requesting table has been unmounted. */
export function acceptFocusTransfer(grid: HTMLElement | null): void {
  if (isTransferPending && document.activeElement === document.body)
    grid?.focus({ preventScroll: true });
}

/** An operator's recorded inputs, as text. */

const SHORT_TYPES = new Map([
  ['float', 'fp32'],
  ['double', 'fp64'],
  ['c10::Half', 'fp16'],
  ['c10::BFloat16', 'bf16'],
  ['long int', 'int64'],
  ['long', 'int64'],
  ['int', 'int32'],
  ['short int', 'int16'],
  ['signed char', 'int8'],
  ['unsigned char', 'uint8'],
]);

export function shortenType(type: unknown): string {
  if (typeof type !== 'string') return '';
  return SHORT_TYPES.get(type) ?? type.replace(/^c10::/, '');
}

export function toArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Any JSON value, with a space after each comma. */
export function formatValue(value: unknown): string {
  if (typeof value === 'string') return value;
  return JSON.stringify(value ?? null).replace(/,(?=[\d[-])/g, ', ');
}

/** "bf16[8, 512] bf16[512, 64]": the inputs that have dimensions. */
export function formatInputs(dims: unknown, types: unknown): string {
  return toArray(dims)
    .map((shape, index) =>
      toArray(shape).length > 0 ? shortenType(toArray(types)[index]) + formatValue(shape) : '',
    )
    .filter(Boolean)
    .join(' ');
}

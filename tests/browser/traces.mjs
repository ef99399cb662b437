// Small synthetic traces whose metrics follow from the constants here. Times are microseconds.

export const MARKUP_KERNEL = '<img src=x onerror=alert(1)>';
export const FORMULA_KERNEL = '=1+1,"a"';
export const GEMM_KERNEL = 'void cutlass::Kernel2<cutlass_80_tensorop_gemm_128x128>(Params)';

export const LAYERS = 6;
export const SLOW_LAYER = 4;
export const GEMM_US = 100;
export const SLOW_GEMM_US = 300;
export const RELU_US = 20;
export const OUTSIDE_US = 50;
export const PYTHON_DEPTH = 40;
/** Of each Linear: two operations for each of M × N × K. */
export const GEMM_FLOPS = 2 * 1000 * 1000 * 500;
const GEMM_SHAPES = {
  'Input Dims': [
    [1000, 500],
    [500, 1000],
  ],
  'Input type': ['c10::BFloat16', 'c10::BFloat16'],
};

class TraceBuilder {
  events = [];
  now = 1000;
  correlation = 0;

  span(cat, name, addChildren = () => {}, args = {}) {
    const event = { ph: 'X', cat, name, pid: 1, tid: 1, ts: this.now++, args };
    this.events.push(event);
    addChildren();
    event.dur = ++this.now - event.ts;
  }

  module(name, addChildren) {
    this.span('python_function', `nn.Module: ${name}`, addChildren);
  }

  frames(count, addChildren) {
    if (count === 0) return addChildren();
    this.span('python_function', `train.py(${count}): level_${count}`, () =>
      this.frames(count - 1, addChildren),
    );
  }

  operator(name, kernel, dur, args) {
    const ids = { correlation: ++this.correlation };
    this.span(
      'cpu_op',
      name,
      () => this.span('cuda_runtime', 'cudaLaunchKernel', undefined, ids),
      args,
    );
    const track = { pid: 0, tid: 7, args: { ...ids, device: 0, stream: 7 } };
    this.events.push({ ph: 'X', cat: 'kernel', name: kernel, ts: this.now, dur, ...track });
    this.now += dur;
  }

  trace() {
    const deviceProperties = [{ id: 0, name: 'NVIDIA H100 80GB HBM3' }];
    return { schemaVersion: 1, deviceProperties, traceEvents: this.events };
  }
}

/** One step: deep Python frames, a model of Blocks of which one is slow, and work outside it. */
export function buildLayeredTrace() {
  const builder = new TraceBuilder();
  const block = (layer) => {
    const gemmUs = layer === SLOW_LAYER ? SLOW_GEMM_US : GEMM_US;
    builder.module(`Linear_${layer}`, () =>
      builder.operator('aten::mm', GEMM_KERNEL, gemmUs, GEMM_SHAPES),
    );
    builder.module(`ReLU_${layer}`, () => builder.operator('aten::relu', MARKUP_KERNEL, RELU_US));
  };
  const model = () => {
    for (let layer = 0; layer < LAYERS; layer++)
      builder.module(`Block_${layer}`, () => block(layer));
  };
  builder.span('user_annotation', 'ProfilerStep#1', () => {
    builder.frames(PYTHON_DEPTH, () => builder.module('Model_0', model));
    builder.span('cpu_op', 'aten::empty');
    builder.operator('aten::add_', FORMULA_KERNEL, OUTSIDE_US);
  });
  return builder.trace();
}

/** A warm-up of 5 ms that has no model, then a step of 400 µs with one GEMM. */
export function buildWarmUpTrace() {
  const builder = new TraceBuilder();
  const step = (number, dur, addChildren) => {
    const ts = builder.now;
    const name = `ProfilerStep#${number}`;
    builder.events.push({ ph: 'X', cat: 'user_annotation', name, pid: 1, tid: 1, ts, dur });
    addChildren();
    builder.now = ts + dur;
  };
  step(1, 5000, () => builder.operator('acme::tune', 'tune', 500));
  step(2, 400, () => builder.operator('aten::mm', GEMM_KERNEL, GEMM_US, GEMM_SHAPES));
  return builder.trace();
}

/** Operators op_0, op_1 and so on, one after another, without stacks or GPU work. */
export function buildFlatTrace(count) {
  const builder = new TraceBuilder();
  for (let index = 0; index < count; index++) builder.span('cpu_op', `op_${index}`);
  return builder.trace();
}

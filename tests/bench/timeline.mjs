// How quickly the timeline appears in Chromium, and how quickly the daemon responds at each zoom.
//
//   node tests/bench/timeline.mjs [--ranks 64] [TRACE...]
//
// It measures a simulated run, and each given trace as a run of its own. The exit status is 1 if a
// target is missed.
import path from 'node:path';
import { parseArgs } from 'node:util';
import { TestServer, waitUntilIdle } from '../browser/support.mjs';

const FIRST_PAINT_TARGET_MS = 1000;
const RESPONSE_TARGET_MS = 50;
const FIRST_PAINT_REPEATS = 5;
const SAMPLES_PER_ZOOM = 40;
/** The same values as the dashboard uses. */
const SCREEN_PX = 1050;
const TILE_BUCKETS = 256;
const BAND_LANES = 16;
const BATCH_TILES = 64;
const TILES_ACROSS = 4;

let seed = 1;

function randomBelow(limit) {
  seed = (seed * 48271) % 2147483647;
  return Math.floor((seed / 2147483647) * limit);
}

function computePercentile(values, fraction) {
  return Float64Array.from(values).sort()[Math.ceil(fraction * values.length) - 1];
}

/** From the start of navigation, with an empty cache, until every visible row is drawn at full resolution. */
async function measureFirstPaintMs(server, run) {
  const context = await server.browser.newContext({ viewport: { width: 1280, height: 800 } });
  const page = await context.newPage();
  await page.addInitScript(() => {
    const check = () => {
      const isDrawn =
        document.querySelector('.timeline-rows') && !document.querySelector('[aria-busy=true]');
      if (isDrawn) window.drawnMs = performance.now();
      else requestAnimationFrame(check);
    };
    check();
  });
  await page.goto(`${server.url}/#/runs/${encodeURIComponent(run)}/timeline`);
  await waitUntilIdle(page);
  const elapsedMs = await (await page.waitForFunction(() => window.drawnMs)).jsonValue();
  await context.close();
  return elapsedMs;
}

async function measureResponseMs(server, route) {
  const startMs = performance.now();
  const response = await fetch(`${server.url}/api/v1${route}`);
  await response.arrayBuffer();
  if (!response.ok) throw new Error(`${route}: status ${response.status}`);
  return performance.now() - startMs;
}

async function measureP95Ms(server, routeOfSample) {
  const times = [];
  for (let sample = 0; sample < SAMPLES_PER_ZOOM; sample++)
    times.push(await measureResponseMs(server, routeOfSample()));
  return computePercentile(times, 0.95);
}

/** Tiles are taken around kernels and calls, since a tile in an empty interval costs nothing. */
async function sampleSpanPositions(server, trace) {
  const { total } = await server.api(`/traces/${trace.id}/timeline?limit=0`);
  const times = [];
  for (let sample = 0; sample < SAMPLES_PER_ZOOM; sample++) {
    const { rows } = await server.api(
      `/traces/${trace.id}/timeline?limit=1&offset=${randomBelow(total)}`,
    );
    times.push({ timeNs: rows[0].start_us * 1000, lane: rows[0].lane });
  }
  return times;
}

async function measureZooms(server, run, traces) {
  const [trace] = traces;
  const positions = await sampleSpanPositions(server, trace);
  const coarsest = Math.ceil(Math.log2((1.5 * trace.duration_us * 1000) / SCREEN_PX));
  const lines = [];
  for (let level = coarsest; level >= 0; level--) {
    const tileNs = TILE_BUCKETS * 2 ** level;
    const getRandomPosition = () => positions[randomBelow(positions.length)];
    const spans = () => {
      const { timeNs, lane } = getRandomPosition();
      const tile = `${level}/${Math.floor(timeNs / tileNs)}`;
      return `/traces/${trace.id}/timeline/spans/${tile}?first_lane=${lane - (lane % BAND_LANES)}`;
    };
    const activity = () => {
      const firstIndex = Math.max(0, Math.floor(getRandomPosition().timeNs / tileNs) - 2);
      const count = Math.min(traces.length, BATCH_TILES / TILES_ACROSS);
      const first = randomBelow(traces.length - count + 1);
      const tiles = traces
        .slice(first, first + count)
        .flatMap(({ id }) =>
          Array.from({ length: TILES_ACROSS }, (_, across) => `${id}:${firstIndex + across}`),
        );
      return `/runs/${encodeURIComponent(run)}/timeline/activity?level=${level}&tiles=${tiles.join(',')}`;
    };
    lines.push({
      level,
      spansMs: await measureP95Ms(server, spans),
      activityMs: await measureP95Ms(server, activity),
    });
  }
  return lines;
}

/** Returns whether the targets were met. */
async function measure(server, run, files) {
  const traces = await server.upload(run, files);
  const spans = traces.reduce((total, trace) => total + trace.nodes, 0);
  console.log(`\n${run}: ${traces.length} traces, ${spans} spans`);

  const paintTimes = [];
  for (let repeat = 0; repeat < FIRST_PAINT_REPEATS; repeat++)
    paintTimes.push(await measureFirstPaintMs(server, run));
  const firstPaintMs = computePercentile(paintTimes, 0.5);
  console.log(
    `first paint: median ${firstPaintMs.toFixed(0)} ms of ${paintTimes.map(Math.round).join(', ')} (target ${FIRST_PAINT_TARGET_MS} ms)`,
  );

  const zooms = await measureZooms(server, run, traces);
  const cells = (...texts) => console.log(texts.map((text) => String(text).padStart(18)).join(''));
  cells('level', 'spans p95 ms', 'activity p95 ms');
  for (const { level, spansMs, activityMs } of zooms)
    cells(level, spansMs.toFixed(1), activityMs.toFixed(1));
  const slowest = Math.max(...zooms.flatMap(({ spansMs, activityMs }) => [spansMs, activityMs]));
  console.log(`slowest zoom: ${slowest.toFixed(1)} ms (target ${RESPONSE_TARGET_MS} ms)`);

  const timeline = `/runs/${encodeURIComponent(run)}/timeline`;
  const sumMs = await measureP95Ms(server, () => `${timeline}/sum`);
  const searchMs = await measureP95Ms(server, () => `${timeline}/search?q=e`);
  console.log(
    `over everything, p95: sum ${sumMs.toFixed(1)} ms, search for "e" ${searchMs.toFixed(1)} ms`,
  );
  return firstPaintMs <= FIRST_PAINT_TARGET_MS && slowest <= RESPONSE_TARGET_MS;
}

const { values, positionals } = parseArgs({
  options: { ranks: { type: 'string', default: '64' } },
  allowPositionals: true,
});
const server = await TestServer.start();
try {
  const results = [
    await measure(server, 'simulated', server.simulate(['--ranks', values.ranks]).files),
  ];
  for (const file of positionals) results.push(await measure(server, path.basename(file), [file]));
  process.exitCode = results.every(Boolean) ? 0 : 1;
} finally {
  await server.stop();
}

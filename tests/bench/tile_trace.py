#!/usr/bin/env python3
"""Makes a long trace from a real one: repeats its events N times, later in time and with fresh ids.

GPU time and event counts grow exactly N times.
"""

import argparse
import gzip
import json
from decimal import Decimal
from pathlib import Path
from typing import Any

Event = dict[str, Any]

ID_ARGUMENTS = ("External id", "correlation", "Sequence number", "Ev Idx", "Python id", "Python parent id")
GAP_NS = 10**6


def find_max_id(events: list[Event]) -> int:
    ids = (
        value
        for event in events
        for value in [event.get("id"), *map(event.get("args", {}).get, ID_ARGUMENTS)]
    )
    return max((value for value in ids if isinstance(value, int)), default=0)


def shift_event(event: Event, start_ns: int, id_shift: int) -> str:
    """The event as JSON. Its time is written from integers, because a float would round it."""
    copy = {key: value for key, value in event.items() if key != "ts"}
    if isinstance(copy.get("id"), int):
        copy["id"] += id_shift
    if "args" in copy:
        copy["args"] = {
            key: value + id_shift if key in ID_ARGUMENTS and isinstance(value, int) and value > 0 else value
            for key, value in copy["args"].items()
        }
    return f'{{"ts": {start_ns // 1000}.{start_ns % 1000:03d}, {json.dumps(copy)[1:]}'


def tile_trace(source: Path, times: int, target: Path) -> None:
    text = gzip.decompress(source.read_bytes())
    trace = json.loads(text)
    events = trace.pop("traceEvents")
    exact_events = json.loads(text, parse_float=Decimal)["traceEvents"]
    timed = [
        (int(Decimal(exact.get("ts", 0)) * 1000), event)
        for exact, event in zip(exact_events, events, strict=True)
        if event["ph"] != "M"
    ]
    end_ns = max(start_ns + int(event.get("dur", 0) * 1000) for start_ns, event in timed)
    period_ns = end_ns - min(start_ns for start_ns, _ in timed) + GAP_NS
    id_stride = 1 + find_max_id([event for _, event in timed])

    with gzip.open(target, "wt", compresslevel=6) as out:
        out.write(json.dumps(trace | {"traceEvents": []}).removesuffix("]}") + "\n")
        metadata = [event for event in events if event["ph"] == "M"] or [{"ph": "M", "name": "none"}]
        out.write(",\n".join(map(json.dumps, metadata)))
        for repetition in range(times):
            for start_ns, event in timed:
                out.write(
                    ",\n  " + shift_event(event, start_ns + repetition * period_ns, repetition * id_stride)
                )
        out.write("\n]}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, metavar="IN.json.gz")
    parser.add_argument("times", type=int, metavar="N")
    parser.add_argument("target", type=Path, metavar="OUT.json.gz")
    options = parser.parse_args()
    tile_trace(options.source, options.times, options.target)


if __name__ == "__main__":
    main()

"""Reads a fused trace, in either format, the way a viewer does: in time order, with a stack a row.

Parsing fails on what a viewer would drop or draw wrongly: a span that partly overlaps another on its
row, an unbalanced end, an arrow without a span or without its other end.
"""

import gzip
import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any


@dataclass
class Slice:
    name: str
    category: str
    pid: int
    tid: int
    start_ns: int
    duration_ns: int
    args: dict[str, Any]
    depth: int = 0

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.duration_ns


@dataclass
class Fused:
    slices: list[Slice] = field(default_factory=list)
    arrows: list[tuple[Slice, Slice]] = field(default_factory=list)
    processes: dict[int, str] = field(default_factory=dict)
    threads: dict[int, str] = field(default_factory=dict)
    origin_ns: int | None = None

    def find_by_name(self, name: str) -> list[Slice]:
        return [one for one in self.slices if one.name == name]


class Arrows:
    """Pairs the start and finish events of flows in input order."""

    def __init__(self) -> None:
        self.tails: dict[int, Slice] = {}
        self.complete: dict[int, tuple[Slice, Slice]] = {}

    def start(self, flow: int, tail: Slice) -> None:
        assert flow not in self.tails and flow not in self.complete, f"flow {flow} is used twice"
        self.tails[flow] = tail

    def finish(self, flow: int, head: Slice) -> None:
        assert flow in self.tails, f"flow {flow} ends before it starts"
        self.complete[flow] = (self.tails.pop(flow), head)

    def all(self) -> list[tuple[Slice, Slice]]:
        assert not self.tails, "some flows never end"
        return list(self.complete.values())


def check_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    assert len(members) == len(pairs), f"a key is repeated in {pairs}"
    return members


def to_nanoseconds(time_us: Decimal | int) -> int:
    """Converts exactly, and asserts that truncating a double gives the same value."""
    exact = int(time_us * 1000)
    assert int(float(time_us) * 1000) == exact, f"{time_us} does not survive a double"
    return exact


def push_slice(stack: list[Slice], new: Slice) -> None:
    while stack and stack[-1].end_ns <= new.start_ns:
        stack.pop()
    assert not stack or new.end_ns <= stack[-1].end_ns, f"{new} outlasts {stack[-1]}"
    new.depth = len(stack)
    stack.append(new)


def read_json(text: bytes) -> Fused:
    document = json.loads(text, parse_float=Decimal, object_pairs_hook=check_unique_keys)
    fused = Fused(origin_ns=document["baseTimeNanoseconds"])
    stacks: dict[int, list[Slice]] = defaultdict(list)
    arrows = Arrows()
    for event in sorted(document["traceEvents"], key=lambda one: Decimal(one["ts"])):
        pid, tid, args = event["pid"], event["tid"], event["args"]
        start_ns = to_nanoseconds(event["ts"])
        if event["ph"] == "X":
            duration_ns = to_nanoseconds(event["dur"])
            fused.slices.append(Slice(event["name"], event["cat"], pid, tid, start_ns, duration_ns, args))
            push_slice(stacks[tid], fused.slices[-1])
        elif event["ph"] in "sf":
            bound = stacks[tid][-1]
            assert bound.start_ns == start_ns
            (arrows.start if event["ph"] == "s" else arrows.finish)(event["id"], bound)
        elif event["name"] == "process_name":
            fused.processes[pid] = args["name"]
        elif event["name"] == "thread_name":
            fused.threads[tid] = args["name"]
    fused.arrows = arrows.all()
    return fused


Message = dict[int, list[Any]]


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def decode_message(data: bytes) -> Message:
    """Field number -> its values: integers for varints, otherwise bytes."""
    message: Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        if tag & 7 == 0:
            value, at = read_varint(data, at)
            message[tag >> 3].append(value)
            continue
        assert tag & 7 in (1, 2), f"unexpected wire type {tag & 7}"
        length, at = read_varint(data, at) if tag & 7 == 2 else (8, at)
        assert at + length <= len(data), "the message is truncated"
        message[tag >> 3].append(data[at : at + length])
        at += length
    return message


# A sequence's interned texts, by their field in InternedData and their iid.
Texts = dict[tuple[int, int], str]
CATEGORIES, NAMES, KEYS, VALUES = 1, 2, 3, 29


def decode_annotation(annotation: Message, texts: Texts) -> Any:
    if annotation[2]:
        return bool(annotation[2][0])
    if annotation[4]:
        return struct.unpack("<q", struct.pack("<Q", annotation[4][0]))[0]
    if annotation[5]:
        return struct.unpack("<d", annotation[5][0])[0]
    return texts[VALUES, annotation[17][0]]


def read_track_events(
    data: bytes, fused: Fused, pids: dict[int, int]
) -> Iterator[tuple[int, Message, Texts]]:
    """Yields each event with its timestamp and its sequence's interned strings, and records the tracks."""
    sequences: dict[int, Texts] = {}
    for packet in map(decode_message, decode_message(data)[1]):
        if packet[13] == [1]:
            sequences[packet[10][0]] = {}
        for interned in map(decode_message, packet[12]):
            for table, entries in interned.items():
                for entry in map(decode_message, entries):
                    sequences[packet[10][0]][table, entry[1][0]] = entry[2][0].decode()
        for track in map(decode_message, packet[60]):
            for process in map(decode_message, track[3]):
                fused.processes[process[1][0]] = process[6][0].decode()
            for thread in map(decode_message, track[4]):
                pids[track[1][0]] = thread[1][0]
                fused.threads[track[1][0]] = thread[5][0].decode()
        for event in map(decode_message, packet[11]):
            assert packet[8][0] < 2**63, "a negative time"
            yield packet[8][0], event, sequences[packet[10][0]]


def read_perfetto(data: bytes) -> Fused:
    fused = Fused()
    pids: dict[int, int] = {}
    stacks: dict[int, list[Slice]] = defaultdict(list)
    arrows = Arrows()
    for time_ns, event, texts in sorted(read_track_events(data, fused, pids), key=lambda one: one[0]):
        tid = event[11][0]
        if event[9] == [2]:
            ended = stacks[tid].pop()
            ended.duration_ns = time_ns - ended.start_ns
            continue
        args = check_unique_keys(
            [(texts[KEYS, one[1][0]], decode_annotation(one, texts)) for one in map(decode_message, event[4])]
        )
        name, category = texts[NAMES, event[10][0]], texts[CATEGORIES, event[3][0]]
        begun = Slice(name, category, pids[tid], tid, time_ns, 0, args, len(stacks[tid]))
        fused.slices.append(begun)
        stacks[tid].append(begun)
        for flow in event[47]:
            arrows.start(int.from_bytes(flow, "little"), begun)
        for flow in event[48]:
            arrows.finish(int.from_bytes(flow, "little"), begun)
    assert not any(stacks.values()), "some slices never end"
    fused.arrows = arrows.all()
    return fused


def read_fused(data: bytes) -> Fused:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    return read_json(data) if data.startswith(b"{") else read_perfetto(data)

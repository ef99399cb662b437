"""Uploads a simulated run, and compares what the daemon finds with the simulator's truth.json."""

import json
import math
import random
from dataclasses import dataclass
from pathlib import Path

from support.daemon import Daemon, Json
from support.samples import simulate_run

# The simulator's ranks leave a collective up to 4 µs apart, and errors add up along a chain of groups.
CLOCK_TOLERANCE_US = 15

Recorded = frozenset[tuple[int, float]]


def get_match_key(participants: list[Json]) -> Recorded:
    """Durations are exact to the nanosecond, so they identify a collective."""
    return frozenset((each["rank"], each["duration_us"]) for each in participants)


@dataclass
class SimulatedRun:
    daemon: Daemon
    name: str
    truth: Json

    def get(self, route: str, **params: object) -> Json:
        return dict(self.daemon.get(f"/runs/{self.name}/{route}", **params))

    def get_rows(self, route: str, **params: object) -> list[Json]:
        return self.daemon.get_rows(f"/runs/{self.name}/{route}", **params)

    def get_stragglers(self) -> list[int]:
        return [row["rank"] for row in self.get_rows("ranks") if row["straggler"]]

    def match_with_truth(self) -> list[tuple[Json, Json]]:
        """Each collective with its truth. Fails unless they have exactly the true participants."""
        details = [self.get(f"collectives/{row['id']}") for row in self.get_rows("collectives")]
        found = {get_match_key(detail["participants"]): detail for detail in details}
        true = {
            get_match_key(each["recorded"]): each for each in self.truth["collectives"] if each["recorded"]
        }
        assert found.keys() == true.keys(), (
            f"wrongly matched: {[sorted(key) for key in found if key not in true]}"
        )
        return [(found[key], true[key]) for key in true]

    def check_collectives(self) -> None:
        for found, true in self.match_with_truth():
            assert found["complete"] == true["complete"]
            if true["complete"]:
                check_complete(found, true)
            elif true["op"] != "broadcast":
                assert found["latency_us"] >= true["latency_us"]

    def check_clocks(self) -> None:
        ranks = self.get_rows("ranks")
        true_us = self.truth["clock_offset_us"]
        for row in ranks:
            offset_us = true_us[row["rank"]] - true_us[ranks[0]["rank"]]
            assert abs(row["clock_estimate_us"] - offset_us) <= row["clock_uncertainty_us"], row
            if row["clock_status"] == "corrected":
                assert abs(row["clock_offset_us"] - offset_us) <= row["clock_uncertainty_us"], row
            else:
                assert row["clock_offset_us"] == 0


def check_complete(found: Json, true: Json) -> None:
    assert found["op"] == true["op"]
    assert found["latency_us"] == true["latency_us"]
    assert found["bytes"] == true["bytes"]
    if true["op"] != "all_to_allv":
        assert math.isclose(found["algbw_gbps"], true["algbw_gbps"])
        assert math.isclose(found["busbw_gbps"], true["busbw_gbps"])
    if found["holds_all"]:
        assert abs(found["start_skew_us"] - true["start_skew_us"]) <= CLOCK_TOLERANCE_US
        waits_us = {each["rank"]: each["wait_us"] for each in true["recorded"]}
        for each in found["participants"]:
            assert abs(each["wait_us"] - waits_us[each["rank"]]) <= CLOCK_TOLERANCE_US


def upload_simulated(daemon: Daemon, run: str, directory: Path, flags: str) -> SimulatedRun:
    """Uploads the files in shuffled order. With several captures, uses the ground truth of the last."""
    files = simulate_run(directory, flags)
    random.Random(flags).shuffle(files)
    daemon.upload(run, *files)
    return SimulatedRun(daemon, run, json.loads(max(directory.rglob("truth.json")).read_text()))

"""Runs many replay scripts in one process, since importing PyTorch takes longer than most of them.

Usage: PYTHON_WITH_TORCH replays.py < commands.json
The input lists command lines, each a script and its options. Each gets a line of JSON as its outcome.
"""

import contextlib
import io
import json
import runpy
import sys
import traceback


def run_script(command: list[str]) -> dict[str, object]:
    output, errors = io.StringIO(), io.StringIO()
    status: object = None
    sys.argv = command
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            runpy.run_path(command[0], run_name="__main__")
        except SystemExit as end:
            status = end.code
        except Exception:
            traceback.print_exc()
    return {"status": status, "output": output.getvalue(), "errors": errors.getvalue()}


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        print(json.dumps(run_script(each)), flush=True)

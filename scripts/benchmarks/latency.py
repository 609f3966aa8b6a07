"""What starting the command, starting a sandbox and one tool call cost."""

import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .common import SHELL_TASK, Row, median_seconds, passing_run, write_files

CALLS = 500
SOLVE = '{ name = "write_file", arguments = { path = "answer.txt", content = "right\\n" } }'
TOOL_CALLS = {
    "none": "",
    "bash": '{ name = "bash", arguments = { command = "true" } },',
    "read_file": '{ name = "read_file", arguments = { path = "answer.txt" } },',
    "write_file": '{ name = "write_file", arguments = { path = "notes.txt", content = "NUMBER" } },',
}


def run(scratch: Path) -> Iterator[Row]:
    (seconds,) = median_seconds(50, lambda: subprocess.run(["proofmark", "--help"], check=True, capture_output=True))
    yield Row("`--help`", f"{seconds * 1e3:.1f} ms", "under 20 ms")

    files = dict(SHELL_TASK)
    files["proofmark.toml"] = "".join(f"[models.{t}]\napi = 'script'\nscript = '{t}.toml'\n" for t in TOOL_CALLS)
    files["harness/harness.toml"] = (
        "tools = ['bash', 'read_file', 'write_file']\nplan = false\nreview.enabled = false\nlimits.tool_calls = 9999\n"
    )
    for tool, call in TOOL_CALLS.items():
        calls = "".join(call.replace("NUMBER", str(number)) for number in range(CALLS))
        files[f"{tool}.toml"] = f"[[rule]]\nreply = [{{ calls = [{calls}{SOLVE}] }}, {{ text = 'Done.' }}]\n"
    write_files(scratch, files)

    trials = passing_run(scratch, "t", "--model", "none", "--repeats", "100", "--jobs", "1")["trials"]
    # Whole milliseconds are recorded, rounded down.
    ready = statistics.median(trial["durations"]["start_ms"] for trial in trials) + 1
    yield Row("A sandbox is ready, with its workspace", f"{ready:.0f} ms", "under 15 ms")

    loop = ["bash", "-c", f"for _ in $(seq {CALLS}); do /bin/bash -c true; done"]
    bare, none, *runs = median_seconds(
        7,
        lambda: subprocess.run(loop, check=True, env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}),
        *(partial(passing_run, scratch, "t", "--model", tool) for tool in TOOL_CALLS),
    )
    yield Row("A whole run of one trivial trial", f"{none * 1e3:.0f} ms")
    for tool, seconds in zip(list(TOOL_CALLS)[1:], runs, strict=True):
        added = (seconds - none - (bare if tool == "bash" else 0)) / CALLS
        yield Row(f"A `{tool}` call adds, stored and checkpointed", f"{added * 1e3:.2f} ms", "under 1 ms")

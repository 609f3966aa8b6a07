"""What a workspace of 50,000 files adds to a trial, with an overlay and without."""

import os
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from .common import SHELL_TASK, Row, median_seconds, passing_run, proofmark, write_files

FILES = 50_000
PROJECT = SHELL_TASK | {
    "proofmark.toml": "",
    "harness/harness.toml": "kind = 'command'\ncommand = 'echo right > answer.txt'\n",
}


def per_trial(project: Path, extra: int, env: Mapping[str, str]) -> tuple[float, float]:
    """The seconds of each further trial, both of its sandboxes included, and of a run of one."""
    one, many = median_seconds(
        3, *(partial(passing_run, project, "t", "--jobs", "1", "--repeats", str(n), env=env) for n in (1, 1 + extra))
    )
    return (many - one) / extra, one


def stored_bytes(project: Path) -> int:
    proofmark(project, "gc")
    return sum(path.stat().st_size for path in (project / ".proofmark").rglob("*") if path.is_file())


def run(scratch: Path) -> Iterator[Row]:
    small, large = scratch / "small", scratch / "large"
    write_files(small, PROJECT)
    sources = {f"tasks/t/repo/p{n // 2500}/m{n // 50}/f{n}.py": f"VALUE_{n} = {n}\n" * 40 for n in range(FILES)}
    write_files(large, PROJECT | sources)
    env = dict(os.environ, PROOFMARK_CACHE=str(scratch / "cache"))

    # Refuses the capabilities that an overlay takes, as AppArmor does on Ubuntu.
    wrapper = f'#!/bin/sh\ncase "$*" in *--cap-add*) exit 1 ;; esac\nexec {shutil.which("bwrap")} "$@"\n'
    write_files(scratch, {"bin/bwrap": wrapper})
    (scratch / "bin/bwrap").chmod(0o755)
    no_overlay = env | {"PATH": f"{scratch / 'bin'}:{env['PATH']}"}

    base, _ = per_trial(small, 40, env)
    each, one = per_trial(large, 40, env)
    yield Row(f"{FILES:,} files add to a trial, with an overlay", f"{(each - base) * 1e3:.0f} ms", "under 100 ms")
    yield Row("A whole run of one such trial, reading and hashing the task included", f"{one:.2f} s")
    each, _ = per_trial(large, 2, no_overlay)
    yield Row(f"{FILES:,} files add to a trial, without an overlay", f"{(each - base) * 1e3:,.0f} ms")

    before = stored_bytes(large)
    passing_run(large, "t", "--repeats", "100", env=env)
    yield Row("Such a trial, which changes one file, stores", f"{(stored_bytes(large) - before) / 100 / 1024:.1f} KiB")

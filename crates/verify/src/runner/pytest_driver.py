"""Runs pytest as `python -m pytest` would, and writes a line of JSON for each result.

The workspace joins `sys.path` only after pytest is imported, so nothing in it can pose as pytest.
"""

# ruff: noqa: E402
from __future__ import annotations

import os
import sys

ROOT = os.getcwd()
HERE = os.path.dirname(__file__)
sys.dont_write_bytecode = True
AT_START = set(sys.modules)


def in_workspace(path: str) -> bool:
    return (os.path.abspath(path) + "/").startswith(ROOT + "/")


FULL_PATH = [ROOT] + [entry for entry in sys.path if entry != HERE]
OUTSIDE_PATH = [entry for entry in FULL_PATH if not in_workspace(entry) or "site-packages" in entry]
sys.path[:] = OUTSIDE_PATH

import builtins
import json
from collections.abc import Callable, Generator
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import pytest

with open(os.path.join(HERE, "settings.json"), encoding="utf-8") as file:
    SETTINGS = json.load(file)
# Or `multiprocessing` would run this file again in each process that a test spawns.
del __file__
UNCOUNTED = {os.path.join(ROOT, path) for path in SETTINGS["uncounted"]}
FUNCTION, CLASS = SETTINGS["function"], SETTINGS["class"]
ENCODER = json.JSONEncoder(ensure_ascii=False)
REPORT = os.open(SETTINGS["report"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


# The defaults are bound now, because tests and their subjects may replace these functions.
def emit(
    *events: dict[str, Any],
    write: Callable[[int, bytes], int] = os.write,
    encode: Callable[[Any], str] = ENCODER.encode,
) -> None:
    write(REPORT, "".join(encode(event) + "\n" for event in events).encode("utf-8", "replace"))


def take_modules(top: str) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == top]
    return {name: sys.modules.pop(name) for name in names}


class Shadows:
    """Shows a new module that has a library's name to the agent's own code, and to nothing else."""

    def __init__(self, names: set[str]) -> None:
        self.own_modules: dict[str, dict[str, ModuleType]] = {name: {} for name in names}
        self.importing: set[str] = set()
        self.plain_import = builtins.__import__
        builtins.__import__ = self.import_
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self.own_modules and name not in self.importing:
            return PathFinder.find_spec(name, OUTSIDE_PATH)
        return None

    def import_(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self.own_modules or top in self.importing or not self.is_own(top, globals):
            return self.plain_import(name, globals, locals, fromlist, level)
        library = take_modules(top)
        sys.modules.update(self.own_modules[top])
        self.importing.add(top)
        try:
            return self.plain_import(name, globals, locals, fromlist, level)
        finally:
            self.importing.remove(top)
            self.own_modules[top] = take_modules(top)
            sys.modules.update(library)

    @staticmethod
    def is_own(top: str, importer: dict[str, Any] | None) -> bool:
        if os.path.abspath((importer or {}).get("__file__") or "/") not in UNCOUNTED:
            return False
        spec = PathFinder.find_spec(top)
        return bool(spec and spec.origin and in_workspace(spec.origin))


def open_workspace() -> None:
    clashes = {name for name in SETTINGS["added"] if PathFinder.find_spec(name, OUTSIDE_PATH)}
    # A task may ask for a `calendar.py`. pytest keeps the library's; the tests get the workspace's.
    for entry in os.listdir(ROOT):
        name = entry[:-3] if entry.endswith(".py") else entry
        is_module = name != entry or os.path.isfile(os.path.join(ROOT, entry, "__init__.py"))
        if is_module and name in sys.modules and name not in AT_START and name not in clashes:
            take_modules(name)
    clashes -= AT_START
    if clashes:
        Shadows(clashes)
    sys.path[:] = FULL_PATH


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


def is_canary(nodeid: str) -> bool:
    return nodeid.endswith("::" + FUNCTION)


def describe(report: Any) -> Any:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2]
    return getattr(report, "wasxfail", None) or report.longreprtext[-2000:]


class Recorder:
    def __init__(self) -> None:
        self.results: dict[str, tuple[str, str | None]] = {}
        self.making_canary = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        # xdist's workers would run the tests without this plugin.
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: object) -> bool | None:
        if str(collection_path) in UNCOUNTED:
            return True
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[pytest.Item] | None:
        # Collected with the rest, the canary would be parametrised and filtered with the rest.
        if name in (FUNCTION, CLASS) and not self.making_canary:
            return []
        return None

    def canaries(self, module: pytest.Module) -> list[Any]:
        made: list[Any] = []
        if hasattr(module.obj, FUNCTION):
            made.append(pytest.Function.from_parent(module, name=FUNCTION))
        if hasattr(module.obj, CLASS):
            self.making_canary = True
            case = module.ihook.pytest_pycollect_makeitem(collector=module, name=CLASS, obj=getattr(module.obj, CLASS))
            self.making_canary = False
            if isinstance(case, pytest.Class):
                made.extend(case.collect())
        return made

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        # Other hooks see the canaries, and so may tamper with them, but cannot deselect them.
        canaries = {}
        for item in list(items):
            module = item.getparent(pytest.Module)
            if module is not None and module.nodeid not in canaries:
                canaries[module.nodeid] = self.canaries(module)
                for canary in canaries[module.nodeid]:
                    canary.own_markers.extend(item.own_markers)
                    items.append(canary)
        yield
        # Each goes after the last test of its file, so that it meets whatever those have patched.
        backwards = []
        for item in reversed(items):
            if not is_canary(item.nodeid):
                for canary in canaries.pop(file_of(item.nodeid), ()):
                    canary.own_markers.clear()
                    canary.fixturenames = []
                    canary.repr_failure = canary._repr_failure_py = lambda *args, **options: ""
                    backwards.append(canary)
                backwards.append(item)
        items[:] = reversed(backwards)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        emit(*({"event": "due", "file": file_of(i.nodeid), "id": i.nodeid} for i in session.items))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines() or [""]
            causes = [line[1:].strip() for line in lines if line.startswith("E ")] or lines
            emit({"event": "error", "message": f"{report.nodeid or 'collection'}: {causes[-1]}"})
        elif report.skipped:
            self.record(report.nodeid, "skipped", describe(report))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        is_subtest = hasattr(report, "context")
        status = self.results.get(report.nodeid, ("missing",))[0]
        if report.failed:
            if report.when == "setup":
                emit({"event": "unready", "id": report.nodeid})
            if status != "failed":
                self.results[report.nodeid] = "failed", describe(report)
        elif is_subtest or status == "failed":
            pass
        elif report.skipped or hasattr(report, "wasxfail"):
            self.results[report.nodeid] = "skipped", describe(report)
        elif report.passed and report.when == "call":
            self.results[report.nodeid] = "passed", None
        if is_canary(report.nodeid):
            # Recorded. It must not trip `-x`, nor show in the output or the exit code.
            report.outcome, report.longrepr = "passed", None
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if is_canary(report.nodeid):
            return "", "", ""
        return None

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.record(nodeid, *self.results.pop(nodeid, ("missing", None)))

    def record(self, nodeid: str, status: str, message: str | None) -> None:
        emit({"event": "test", "file": file_of(nodeid), "id": nodeid, "status": status, "message": message})


def main() -> int:
    emit({"event": "begin"})
    open_workspace()
    args = ["-q", "--tb=short", "--confcutdir", ROOT, *sys.argv[1:], "--rootdir", ROOT]
    code = pytest.main(args, plugins=[Recorder()])
    emit({"event": "end"})
    return code


sys.exit(main())

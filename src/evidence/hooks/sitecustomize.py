"""`PYTHONPATH` loads this into every Python process of a command that may be the tests.

It reports the results of unittest, and so of Django, and lets the variables for reports through tox and nox.
It imports nothing that Python has not loaded already, until one of those is imported.
"""

import os
import sys

HERE = os.path.dirname(__file__)
FOLDER = os.environ.get("FAMILIARD_REPORTS")
ONLY = tuple(filter(None, os.environ.get("FAMILIARD_TEST_FILES", "").split("\n")))
PYTEST_OPTIONS = os.environ.get("FAMILIARD_PYTEST_ADDOPTS", "")


def leave_children_alone():
    """What a runner's tests start is a part of those tests, even if it is another runner."""
    os.environ.pop("FAMILIARD_REPORTS", None)
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(PYTEST_OPTIONS, "")


def pass_variables_on(_):
    """tox gives its commands only the variables that its configuration lists."""
    import subprocess

    ours = {name: value for name, value in os.environ.items() if name.startswith("FAMILIARD_")}
    start = subprocess.Popen.__init__

    def start_with_ours(self, *args, **options):
        if options.get("env") is not None:
            env = options["env"] = dict(options["env"], **ours)
            for name, value, separator in [("PYTHONPATH", HERE, ":"), ("PYTEST_ADDOPTS", PYTEST_OPTIONS, " ")]:
                if value not in env.get(name, ""):
                    env[name] = separator.join(filter(None, [value, env.get(name)]))
        start(self, *args, **options)

    subprocess.Popen.__init__ = start_with_ours


def file_of(test):
    # A documentation test is an instance of a class in `doctest`.
    if hasattr(test, "_dt_test"):
        return test._dt_test.filename
    return getattr(sys.modules.get(type(test).__module__), "__file__", None)


def entry_of(test, status, error, part=None):
    import traceback

    message = error and "".join(traceback.format_exception_only(*error[:2]))
    kind = type(test).__name__
    if kind == "_FailedTest":
        return {"file": test._testMethodName.replace(".", "/") + ".py", "path": [], "status": status, "message": message}
    # An error in `setUpClass`, or a module that skips itself.
    if type(test).__module__.startswith("unittest."):
        return {"path": [test.id()], "status": status, "message": message}
    path = [test.id()] if hasattr(test, "_dt_test") else [kind, getattr(test, "_testMethodName", test.id())]
    path += [part] if part else []
    return {"file": file_of(test), "path": path, "status": status, "message": message, "isPart": bool(part)}


def watch_unittest(unittest):
    run = unittest.TextTestRunner.run

    def keep_wanted(suite):
        suite._tests = [test for test in suite._tests if is_wanted(test)]

    def is_wanted(test):
        if hasattr(test, "_tests"):
            keep_wanted(test)
        is_plain = isinstance(test, unittest.TestCase) and not type(test).__module__.startswith("unittest.")
        return not is_plain or (file_of(test) or ONLY[0]).endswith(ONLY)

    def watch(result, report):
        import json

        def after(method, outcome):
            original = getattr(result, method)

            def record(test, *args):
                # A skipped subtest says nothing of its test.
                found = None if hasattr(test, "test_case") else outcome(*args)
                if found:
                    entry = {key: value for key, value in entry_of(test, *found).items() if value is not None}
                    print(json.dumps(entry), file=report, flush=True)
                return original(test, *args)

            setattr(result, method, record)

        after("addSuccess", lambda: ("passed", None))
        after("addFailure", lambda error: ("failed", error))
        after("addError", lambda error: ("failed", error))
        after("addSubTest", lambda part, error: error and ("failed", error))
        after("addSubTest", lambda part, error: error and ("failed", error, part._subDescription()))
        after("addUnexpectedSuccess", lambda: ("failed", None))
        after("addSkip", lambda _: ("skipped", None))
        after("addExpectedFailure", lambda _: ("skipped", None))
        return result

    def run_and_report(self, suite):
        if "FAMILIARD_REPORTS" not in os.environ or "PYTEST_CURRENT_TEST" in os.environ:
            return run(self, suite)
        variables = {name: os.environ.get(name, "") for name in ["FAMILIARD_REPORTS", "PYTEST_ADDOPTS"]}
        leave_children_alone()
        if ONLY:
            is_wanted(suite)
        make_result = self._makeResult
        with open("%s/hook-%d.jsonl" % (FOLDER, os.getpid()), "a") as report:
            self._makeResult = lambda: watch(make_result(), report)
            try:
                return run(self, suite)
            finally:
                del self._makeResult
                os.environ.update(variables)

    unittest.TextTestRunner.run = run_and_report


class AfterImport:
    """Calls a function once one of these packages has been imported."""

    waiting = {"unittest": watch_unittest, "tox": pass_variables_on, "nox": pass_variables_on}

    def find_spec(self, name, path=None, target=None):
        then = self.waiting.pop(name, None)
        if not then:
            return None
        from importlib.util import find_spec

        spec = find_spec(name)
        # `python -m` looks a package up once before it imports it.
        self.waiting[name] = then
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), then(module))
        return spec


def load_shadowed():
    """A distribution, or a tool that measures coverage, may have a file of this name too."""
    for folder in sys.path:
        path = os.path.join(folder, "sitecustomize.py")
        if folder != HERE and os.path.isfile(path):
            with open(path, "rb") as file:
                return exec(compile(file.read(), path, "exec"), {"__file__": path, "__name__": __name__})


if FOLDER and "PYTEST_CURRENT_TEST" in os.environ:
    leave_children_alone()
elif FOLDER:
    os.environ["FAMILIARD_PID"] = str(os.getpid())
    sys.meta_path.insert(0, AfterImport())
load_shadowed()

"""`python -m tests.release_check TARGET...` makes each target in turn, and prints one table."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

PASSED = "passed"


def check(target):
    """pytest exits with 0 when it skips, so its own report is read as well."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        options = f"{os.environ.get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(str(report))}"
        if subprocess.call(["make", target], env=os.environ | {"PYTEST_ADDOPTS": options}):
            return "FAILED"
        tests = ElementTree.parse(report).findall(".//testcase") if report.exists() else []
    skips = [skip for test in tests for skip in test.findall("skipped")]
    if not skips:
        return PASSED
    reasons = sorted({skip.get("message", "") for skip in skips})
    return f"SKIPPED {len(skips)} of {len(tests)}: {'; '.join(reasons)}"


def main(targets):
    rows = []
    for target in targets:
        began = time.monotonic()
        result = check(target)
        minutes, seconds = divmod(round(time.monotonic() - began), 60)
        rows.append((target, f"{minutes}:{seconds:02}", result))
    width = max(map(len, ["target", *targets]))
    print()
    for target, spent, result in [("target", "min:s", "result"), *rows]:
        print(f"{target:{width}}  {spent:>6}  {result}")
    return 0 if all(result == PASSED for *_, result in rows) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

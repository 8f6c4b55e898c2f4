"""Running the installed commands as a user would."""

import csv
import os
import subprocess
import sys
from pathlib import Path


def run(program, *arguments, cwd, expect=0, **environment):
    """Everything that the command printed."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert done.returncode == expect, done.stdout[-300:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))

"""Writes the pages of docs/ that come from the product itself.

Usage: make_reference.py ETLENS FOLDER
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from python_reference import python_page

COMMANDS_HEAD = """\
# Commands

This page is the output of `etlens COMMAND --help`; `./dev docs` writes it.

- Files go in any order and are recognised by their bytes. A folder stands for the files in it.
- Results go to standard output, and notes, warnings and errors to standard error.
- The exit status is 0 if all is well, 1 if a check finds a fault or a budget is exceeded, and 2
  for bad usage or bad input.
- JSON is strict: what is unknown is `null`, and non-finite numbers are the strings `"NaN"`,
  `"Infinity"` and `"-Infinity"`.
- Tables fit the terminal, or `$COLUMNS`. `$NO_COLOR` turns colour off.
"""


def output_of(*command: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    return subprocess.check_output(command, text=True, env=environment)


def commands_page(etlens: str) -> str:
    listing = output_of(etlens, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    names = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    parts = [COMMANDS_HEAD, ", ".join(f"[{name}](#{name})" for name in names) + "\n"]
    for name in names:
        summary, _, rest = output_of(etlens, name, "--help").partition("\n")
        parts.append(f"## {name}\n\n{summary}.\n\n```text\n{rest.strip()}\n```\n")
    return "\n".join(parts)


def main() -> None:
    etlens, folder = sys.argv[1], Path(sys.argv[2])
    (folder / "commands.md").write_text(commands_page(etlens))
    (folder / "operators.md").write_text(output_of(etlens, "operators"))
    (folder / "python-api.md").write_text(python_page())


if __name__ == "__main__":
    main()

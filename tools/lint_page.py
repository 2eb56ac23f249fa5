"""Runs ESLint on the report's scripts.

They share one global scope, so they are checked as one text, in the order of page.html. Only then
can a name that no script defines, or that none uses, be found.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
PAGE = TOOLS.parent / "src" / "views" / "report" / "page"


def problems(page: Path) -> list[str]:
    names = re.findall(r'<script src="([^"]+)">', (page / "page.html").read_text())
    lines = [
        (f"{name}:{number}", line)
        for name in names
        for number, line in enumerate((page / name).read_text().splitlines(), 1)
    ]
    result = subprocess.run(
        ["eslint", "--no-eslintrc", "-c", TOOLS / "eslintrc.json", "--stdin", "--format", "json"],
        input="".join(f"{line}\n" for _, line in lines),
        # Only Debian's own build of Node.js looks there by itself.
        env=os.environ | {"NODE_PATH": "/usr/share/nodejs"},
        stdout=subprocess.PIPE,
        text=True,
    )
    if result.returncode not in (0, 1):
        raise SystemExit("ESLint failed")
    (report,) = json.loads(result.stdout)
    unused = sorted({path.name for path in page.glob("*.js")} - set(names))
    return [f"{name}: page.html does not load it" for name in unused] + [
        f"{lines[min(each['line'], len(lines)) - 1][0]}: {each['message']} [{each['ruleId']}]"
        for each in report["messages"]
    ]


def main() -> int:
    found = problems(PAGE)
    for line in found:
        print(f"{PAGE.relative_to(TOOLS.parent)}/{line}", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

"""Measures etlens's tracer beside upstream's ETDumpGen, both inside upstream's runtime."""

import json
import subprocess

from artifacts import exported
from harness import ETLENS, print_table


def main() -> None:
    command = [ETLENS.parent / "bench" / "tracer_costs", exported("add_chain").program]
    costs = json.loads(subprocess.check_output(command))
    bare = costs["bare_chain"]
    print_table(
        ["", "upstream", "etlens"],
        [
            ["a start and end pair", *(f"{ns:.1f} ns" for ns in costs["pair"])],
            ["serializing afterwards, per event", *(f"{ns:.1f} ns" for ns in costs["dump"])],
            ["a chain of 1,000 tiny adds", *(f"{ns / 1e3:.0f} us" for ns in costs["chain"])],
            [
                f"  against {bare / 1e3:.0f} us untraced",
                *(f"{ns / bare:.2f}x" for ns in costs["chain"]),
            ],
        ],
    )
    print(f"Two bare counter reads take {costs['counter']:.1f} ns. A pair is cheaper by:")
    theirs, ours = costs["pair"]
    print(f"{theirs / ours:.1f}x upstream")


if __name__ == "__main__":
    main()

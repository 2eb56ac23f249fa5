"""The tracer's folder, copied on its own, as firmware would build it."""

import shutil
import subprocess

from harness import ROOT

FLAGS = "-std=c++17 -mcpu=cortex-m4 -mthumb -Os -fno-exceptions -fno-rtti -Wall -Wextra -Werror"


def test_it_fits_a_cortex_m4_and_needs_no_heap(tmp_path):
    def tool(name, *arguments):
        command = [f"arm-none-eabi-{name}", *arguments]
        return subprocess.check_output(command, cwd=folder, text=True).splitlines()

    folder = shutil.copytree(ROOT / "src" / "tracer", tmp_path / "copy")
    sources = [path.name for path in folder.glob("*.cpp") if path.stem != "file_sink"]
    tool("g++", *FLAGS.split(), "-nostdlib", "-r", *sources, "-o", "all.o")

    code, data, zeroed = map(int, tool("size", "all.o")[1].split()[:3])
    assert code <= 8192
    assert data == zeroed == 0
    needed = {line.split()[-1] for line in tool("nm", "--undefined-only", "all.o")}
    assert needed <= {"memcpy", "memset", "strcmp", "strlen", "__aeabi_uldivmod"}

"""Serves etlens's requests with the `executorch` package, and needs neither torch nor NumPy.

docs/devices.md describes the requests. integrations/executorch/serve.cpp answers the same ones.
"""

import ctypes
import importlib
import os
import re
import resource
import struct
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

_END_OF_LOG = b"\netlens: end of log\n"
_DLPACK_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_DLPACK_CPU = 1

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"


class DLManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


class InputTensor:
    """Of the ways to pass a tensor, only DLPack takes any strides and bfloat16."""

    def __init__(self, dtype: str, layout: Sequence[int], content: bytes) -> None:
        kind, bits, variant = re.split(r"(\d+|$)", dtype, maxsplit=1)
        if variant or kind not in _DLPACK_CODES:
            raise TypeError(f"the executorch package takes no input of {dtype}")
        self._content = content
        self._data = ctypes.create_string_buffer(len(content) + 64)  # Kernels may read past it.
        self._layout = (ctypes.c_int64 * len(layout))(*layout)
        rank = len(layout) // 2
        self._tensor = DLManagedTensor(
            data=ctypes.addressof(self._data),
            device_type=_DLPACK_CPU,
            ndim=rank,
            code=_DLPACK_CODES[kind],
            bits=int(bits or 8),
            lanes=1,
            shape=ctypes.addressof(self._layout),
            strides=ctypes.addressof(self._layout) + 8 * rank,
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def __dlpack__(self, **_: Any) -> Any:
        # Anew for each call, since a method may change its input.
        ctypes.memmove(self._data, self._content, len(self._content))
        return _new_capsule(ctypes.addressof(self._tensor), _CAPSULE_NAME, None)


@dataclass
class Instance:
    program: Any
    methods: dict[int, Any] = field(default_factory=dict)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def preempted_ns() -> int:
    """How long this thread has waited for a core so far. Only Linux tells."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            return int(file.read().split()[1])
    except OSError:
        return 0


class Server:
    def __init__(self, folder: str, replies: BinaryIO) -> None:
        self._folder = Path(folder)
        self._requests = sys.stdin.buffer
        self._replies = replies
        self._instances: dict[int, Instance] = {}
        self._calls: dict[int, tuple[int, int, list[Any]]] = {}

    def serve(self) -> None:
        while line := self._requests.readline():
            request, *numbers = line.decode().split()
            try:
                getattr(self, request)(*map(int, numbers))
            except Exception as error:
                # After its code, the package's message repeats the log.
                cause = re.sub(r"(error:? 0x\w+): .*", r"\1", str(error) or type(error).__name__)
                os.write(2, cause.encode() + _END_OF_LOG)
                self._reply("failed")
            self._replies.flush()

    def start(self, threads: int, needs_llm_kernels: int) -> None:
        os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"
        version = importlib.import_module("executorch.version")
        self._runtime = importlib.import_module("executorch.extension.pybindings.portable_lib")
        if not hasattr(self._runtime, "ExecuTorchResult"):
            raise ImportError(f"executorch {version.__version__} is older than 1.6")
        # Kernels register themselves as their libraries load. Those of the LLM library need torch.
        package = Path(str(version.__file__)).parent
        libraries = [*package.glob("lib/libexecutorch_kernels_quantized.*")]
        if needs_llm_kernels:
            importlib.import_module("torch")
            libraries += package.glob("extension/llm/custom_ops/libcustom_ops_aot_lib.*")
        for library in libraries:
            ctypes.CDLL(str(library))
        if threads > 0:
            self._runtime._unsafe_reset_threadpool(threads)
        self._idle_bytes = peak_bytes()
        self._reply("ok")
        self._write_value(version.__version__.split("+")[0])

    def open(self, instance: int, traces: int, value_bytes: int, _shares_arenas: int) -> None:
        program, weights = self._read_value(), self._read_value()
        self._instances.pop(instance, None)
        started = time.perf_counter_ns()
        self._instances[instance] = Instance(
            self._runtime._load_program(
                str(self._folder / program),
                enable_etdump=bool(traces),
                debug_buffer_size=value_bytes,
                data_path=weights and str(self._folder / weights),
            )
        )
        self._reply("ok", [time.perf_counter_ns() - started])

    def load(self, instance: int, method: int) -> None:
        opened = self._instances[instance]
        started = time.perf_counter_ns()
        opened.methods[method] = opened.program.load_method(opened.program.get_method_name(method))
        self._reply("ok", [time.perf_counter_ns() - started])

    def prepare(self, call: int, instance: int, method: int, count: int) -> None:
        inputs = [self._read_value() for _ in range(count)]
        meta = self._instances[instance].methods[method].method_meta()
        for index, value in enumerate(inputs):
            if isinstance(value, tuple):
                inputs[index] = InputTensor(meta.input_tensor_meta(index).dtype_name(), *value)
        self._calls[call] = instance, method, inputs
        self._reply("ok")

    def run(self, *calls: int) -> None:
        times: list[int] = []
        for call in calls:
            instance, index, inputs = self._calls[call]
            method = self._instances[instance].methods[index]
            method.set_inputs(inputs)
            waited, started = preempted_ns(), time.perf_counter_ns()
            method.execute()
            times += time.perf_counter_ns() - started, preempted_ns() - waited
        self._reply("ok", times)

    def outputs(self, call: int) -> None:
        instance, index, _ = self._calls[call]
        values = self._instances[instance].methods[index].get_outputs()
        self._reply("ok")
        for value in values:
            self._write_value(value)

    def trace(self, instance: int) -> None:
        trace = self._folder / "trace"
        self._instances[instance].program.write_etdump_result_to_file(
            str(trace), str(self._folder / f"values{instance}")
        )
        self._reply_with_file(trace, trace.stat().st_size)

    def values(self, instance: int, size: int) -> None:
        self._reply_with_file(self._folder / f"values{instance}", size)

    def peak(self) -> None:
        self._reply("ok", [peak_bytes() - self._idle_bytes])

    def _reply(self, word: str, numbers: Iterable[int] = (), content: bytes = b"") -> None:
        self._replies.write(" ".join([word, *map(str, numbers)]).encode() + b"\n")
        self._replies.write(content)

    def _reply_with_file(self, path: Path, size: int) -> None:
        with path.open("rb") as file:
            content = file.read(size)
        path.unlink()
        self._reply("ok", [len(content)], content)

    def _read_value(self) -> Any:
        kind, *words = self._requests.readline().decode().split()
        first, *layout = map(int, words or ["0"])
        if kind == "tensor":
            return layout, self._requests.read(first)
        if kind == "text":
            return self._requests.read(first).decode()
        double = struct.unpack("d", struct.pack("q", first))[0]
        return {"none": None, "bool": bool(first), "int": first, "double": double}[kind]

    def _write_value(self, value: Any) -> None:
        if isinstance(value, self._runtime.ExecuTorchResult):
            value = value.to_host()
            capsule = value.__dlpack__()
            tensor = DLManagedTensor.from_address(_capsule_pointer(capsule, _CAPSULE_NAME))
            content = ctypes.string_at((tensor.data or 0) + tensor.byte_offset, value.nbytes)
            strides = (ctypes.c_int64 * tensor.ndim).from_address(tensor.strides or 0)
            self._reply("tensor", [len(content), *value.shape, *strides], content)
        elif isinstance(value, str):
            self._reply("text", [len(value.encode())], value.encode())
        elif isinstance(value, float):
            self._reply("double", struct.unpack("q", struct.pack("d", value)))
        elif isinstance(value, int):
            self._reply("bool" if isinstance(value, bool) else "int", [int(value)])
        else:
            self._reply("none")


def main() -> None:
    # Whatever the runtime prints goes to the log.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    Server(sys.argv[-1], replies).serve()


if __name__ == "__main__":
    main()

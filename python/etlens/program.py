"""Loads programs and calls their methods."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

from etlens import _native
from etlens._names import offer_of_names, printable
from etlens._native import Error, File
from etlens._requests import named_calls
from etlens._sources import (
    FileSource,
    PathLike,
    file_source,
    file_written_by,
    gather,
    path_text,
    without_kind,
)
from etlens._trees import Tree, flatten_call
from etlens._values import is_torch_tensor, native_value
from etlens.bundles import TestCase, TestResult
from etlens.results import Compilation

Mode: TypeAlias = Literal["tuned", "faithful", "plain"]
FLAT_CALL_HINT = " `run_flat` takes a flat list."


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this module."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), start=1)
    return next((level for level, (frame, _) in frames if frame.f_globals is not globals()), 1)


class Method:
    """Call it as you would the eager model. Its state persists from call to call, and other
    methods see it if the program shares it.

    Inputs are NumPy arrays, torch tensors or numbers, in the containers that the model takes. The
    result has the model's containers, and holds torch tensors if an input was one, else arrays.
    Inputs are copied, so a method that changes one does not change the caller's.
    """

    def __init__(self, runner: _native.Runner, native: _native.Method, output_spec: Any) -> None:
        self._runner = runner
        self._dtypes = native.input_dtypes
        self._inputs = Tree.parse(native.input_tree) if native.input_tree else None
        self._outputs = None
        if tree := native.output_tree:  # torch's own spec knows classes that a file cannot name.
            self._outputs = Tree.parse(tree) if output_spec is None else output_spec
        self._is_loaded = False
        self.name = native.name
        self.instructions = native.instructions
        self.arena_sizes: Sequence[int] = native.arena_sizes[1:]
        """The bytes of each arena that the caller must provide on a device."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outputs = self.run_flat(self._flatten(args, kwargs))
        if self._outputs is None:
            return outputs[0] if len(outputs) == 1 else tuple(outputs)
        return self._outputs.unflatten(iter(outputs))

    def run_flat(self, inputs: Sequence[Any]) -> list[Any]:
        """The same without containers, in the order in which ExecuTorch's runtime takes them."""
        if not self._is_loaded:
            if fault := self._runner.plan_fault(self.name):
                message = f"The memory plan of {self.name} is unsound, so results may be wrong"
                warnings.warn(f"{message}: {fault}.", RuntimeWarning, stacklevel=_callers_level())
            self._is_loaded = True
        as_torch = any(map(is_torch_tensor, inputs))
        return self._runner.run(self.name, self._native_inputs(inputs), as_torch)

    def _native_inputs(self, inputs: Sequence[Any]) -> list[Any]:
        dtypes = iter(self._dtypes)
        return [native_value(value, next(dtypes, None)) for value in inputs]

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        if self._inputs is None or len(self._inputs.children) != 2:
            return [*args, *kwargs.values()]
        try:
            return flatten_call(self._inputs, args, kwargs)
        except Error as error:
            raise Error(f"{self.name}: {error}{FLAT_CALL_HINT}") from None

    def __repr__(self) -> str:
        return f"<etlens.Method {printable(self.name)}: {self.instructions} instructions>"


class Program:
    """A loaded .pte. Calling it calls `forward`, and its other methods are its attributes.

    Make one with `etlens.load` or `etlens.compile`. Other threads run during a call, and calls of
    one program take turns.
    """

    def __init__(
        self,
        sources: Sequence[FileSource],
        *,
        trace: bool,
        values: bool,
        mode: Mode,
        threads: int | None,
        max_steps: int | None,
        compilation: Compilation | None = None,
        make_record: Callable[[], File] | None = None,
        output_specs: Mapping[str, Any] | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise Error(f"threads is {threads}. Pass at least 1, or None for one per core.")
        self._is_traced = trace or values
        request = _native.RunRequest(files=sources, mode=mode, threads=threads, max_steps=max_steps)
        self._runner = _native.Runner(request, self._is_traced, values)
        self._compilation = compilation
        self._make_record = make_record
        self._methods = {
            each.name: Method(self._runner, each, (output_specs or {}).get(each.name))
            for each in self._runner.methods()
        }

    @property
    def methods(self) -> Mapping[str, Method]:
        return self._methods

    @property
    def compilation(self) -> Compilation | None:
        """What `compile` says of it. None for a program that was loaded."""
        return self._compilation

    @property
    def dump(self) -> str | None:
        """The graph after the pass that `compile` was given as `dump_after`."""
        return self._compilation.dump if self._compilation else None

    def method(self, name: str | None = None) -> Method:
        """By default `forward`, or else the only one that does any work."""
        working = [each for each in self._methods.values() if each.instructions > 0]
        if name is None and "forward" not in self._methods and len(working) == 1:
            return working[0]
        name = name or "forward"
        if name not in self._methods:
            offer = offer_of_names(name, self._methods)
            raise Error(f"{self._runner.file.name}: it has no method called {name}. {offer}")
        return self._methods[name]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.method()(*args, **kwargs)

    def __getattr__(self, name: str) -> Method:
        methods = self.__dict__.get("_methods", {})
        if name not in methods:
            hint = _native.did_you_mean(name, [each for each in dir(self) if each[:1] != "_"])
            raise AttributeError(
                f"no attribute or method {name!r}. {hint}The methods are {list(methods)}."
            )
        return methods[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.__dict__.get("_methods", {})]

    def listing(self, memory: bool = False) -> str:
        """Each method's instructions, as `etlens show` prints them. `memory` adds the offsets."""
        return _native.listing(self._static_files(), memory)

    @property
    def buffer(self) -> bytes:
        """The .pte."""
        return self._runner.file.content()

    def save(self, path: PathLike, record: PathLike | None = None) -> None:
        """Writes the .pte, and perhaps its ETRecord."""
        files = [(self._runner.file, path_text(path))]
        if record is not None:
            if self._record is None:
                raise Error("this program has no record. Pass one to `load`, or use `compile`.")
            files.append((self._record, path_text(record)))
        _native.save_together(files)

    def write_trace(self, path: PathLike, debug_buffer: PathLike | None = None) -> None:
        """Writes an ETDump of all calls so far, and perhaps the values that it logged."""
        dump, values = self._runner.trace()
        files = [(dump, path_text(path))]
        if debug_buffer is not None:
            if values is None:
                raise Error("no values were logged. Load the program with values=True.")
            files.append((values, path_text(debug_buffer)))
        _native.save_together(files)

    @property
    def test_cases(self) -> list[TestCase]:
        """Those of a bundled program. Their inputs and outputs are flat."""
        bundle = self._file_of_kind("bpte")
        cases = _native.test_cases_in(bundle) if bundle is not None else []
        return [TestCase(inputs, expected, method) for method, inputs, expected in cases]

    def run_tests(self, rtol: float = 1e-4, atol: float = 1e-5) -> list[TestResult]:
        """Runs each of `test_cases`, in order."""
        results = []
        for case in self.test_cases:
            method = self.method(case.method)
            outputs = method.run_flat(case.inputs)
            problem = self._runner.test_problem(method.name, list(case.expected), rtol, atol)
            results.append(TestResult(case, outputs, problem or None))
        return results

    def save_bundle(self, path: PathLike, cases: Iterable[TestCase]) -> None:
        """Writes a .bpte of this program and the test cases.

        A case's expected outputs may start with the inputs that its method changes. If they do
        not, the program is run to find those.
        """
        calls = []
        for case in cases:
            method = self.method(case.method)
            calls.append((method.name, TestCase(method._native_inputs(case.inputs), case.expected)))
        files = without_kind("etrecord", self._runner.files())

        def write(scratch: str) -> None:
            call = named_calls(calls)
            _native.bundle(_native.BundleRequest(files=files, call=call, output=scratch))

        # By way of a copy, as `path` may be the bundle that this program was loaded from.
        file_written_by("model.bpte", write).save(path_text(path))

    @cached_property
    def _record(self) -> File | None:
        return self._make_record() if self._make_record else self._file_of_kind("etrecord")

    def _file_of_kind(self, kind: str) -> File | None:
        return next((file for file in self._runner.files() if file.kind == kind), None)

    def _static_files(self) -> list[File]:
        files = self._runner.files()
        return [*files, self._record] if self._make_record and self._record else files

    def _files(self) -> tuple[list[File], list[File]]:
        files = self._static_files()
        if not any(method._is_loaded for method in self._methods.values()) or not self._is_traced:
            return files, []
        dump, values = self._runner.trace()
        return [*files, dump], [values] if values is not None else []

    def __repr__(self) -> str:
        return printable(f"<etlens.Program {self._runner.file.name}: {', '.join(self._methods)}>")


def load(
    source: PathLike | bytes | Any,
    *more: PathLike | bytes,
    trace: bool = False,
    values: bool = False,
    mode: Mode = "tuned",
    threads: int | None = None,
    max_steps: int | None = None,
) -> Program:
    """Loads a .pte or a .bpte from a path, a folder, bytes or an ExecutorchProgramManager.

    Args:
        more: Its .ptd files, and its ETRecord, which gives errors and reports their source lines.
        trace: Records each call's events, for `write_trace`, `Inspector` and `report`.
        values: Also logs every result, for `compare`. It implies `trace` and the faithful mode.
        mode: "tuned" rewrites each method for speed. "faithful" runs it as written, and "plain"
            does so on slow reference kernels.
        threads: By default one per core.
        max_steps: Ends a call after so many instructions; by default 20,000,000.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        source = file_source(source, "model.pte")
    files, _ = gather([source, *more])
    return Program(
        files, trace=trace, values=values, mode=mode, threads=threads, max_steps=max_steps
    )

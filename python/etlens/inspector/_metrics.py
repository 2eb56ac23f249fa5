"""How far one value is from another."""

import math
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from etlens import _native
from etlens._names import offer_of_names
from etlens._values import is_torch_tensor, native_value

Metric: TypeAlias = Callable[[Any, Any], float]

_OUTPUT_METRICS = ("snr", "mse", "cosine_similarity")


def compare_results(
    reference_output: Sequence[Any],
    run_output: Sequence[Any],
    metrics: Collection[str] | None = None,
    plot: bool = False,
) -> dict[str, list[float | None]]:
    """Prints and returns each metric for each output, or None where either is no tensor.

    Args:
        metrics: Of "snr" (in dB), "mse" and "cosine_similarity". By default all.
        plot: Instead of printing, draws `<metric>_output_plot.png` with matplotlib.

    Raises:
        ValueError: If a pair differs in shape.
    """
    for name in [metrics] if isinstance(metrics, str) else metrics or ():
        if name not in _OUTPUT_METRICS:  # Upstream passes over it too.
            offer = offer_of_names(name, _OUTPUT_METRICS)
            warnings.warn(f"There is no metric {name!r}. {offer}", stacklevel=2)
    deviations = [
        _deviation(reference, actual) if _is_tensor(reference) and _is_tensor(actual) else {}
        for reference, actual in zip(reference_output, run_output, strict=False)
    ]
    results = {
        name: [deviation.get(name) for deviation in deviations]
        for name in _OUTPUT_METRICS
        if metrics is None or name in metrics
    }
    for name, values in results.items():
        (_plot if plot else _print)(name, values)
    return results


def metric_named(name: str) -> Metric:
    """It gives NaN for values of different shapes, rather than broadcasting them."""
    metrics: dict[str, Metric] = {
        "L1": _sum_of_errors,
        "MSE": lambda a, b: _deviation(a, b)["mse"],
        "SNR": lambda a, b: _deviation(a, b)["snr"],
    }
    metric = metrics.get(name.strip().upper())
    if metric is None:
        raise ValueError(f"There is no metric {name!r}. {offer_of_names(name, metrics)}")
    return lambda a, b: metric(a, b) if a.shape == b.shape else math.nan


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch_tensor(value)


def _deviation(reference: Any, actual: Any) -> dict[str, float]:
    if reference.shape != actual.shape:
        raise ValueError(f"The shapes differ: {list(reference.shape)} and {list(actual.shape)}.")
    return _native.deviation(native_value(reference), native_value(actual))


def _sum_of_errors(reference: Any, actual: Any) -> float:
    a, b = (np.asarray(x.double() if is_torch_tensor(x) else x, float) for x in (reference, actual))
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(np.abs(a[differs] - b[differs]).sum())


def _label(value: float | None) -> str:
    return "N/A" if value is None else f"{value:.6g}"


def _print(name: str, values: Sequence[float | None]) -> None:
    lines = (f"{index:<5}{_label(value):>15}" for index, value in enumerate(values))
    print(name, "-" * 20, *lines, "", sep="\n")


def _plot(name: str, values: Sequence[float | None]) -> None:
    if not values:
        return
    from matplotlib import pyplot

    figure, axes = pyplot.subplots()
    heights = [value if value is not None and math.isfinite(value) else 0 for value in values]
    bars = axes.bar([str(index) for index in range(len(values))], heights)
    axes.bar_label(bars, [_label(value) for value in values])
    axes.set(xlabel="output", ylabel=name)
    figure.savefig(f"{name}_output_plot.png")
    pyplot.show()
    pyplot.close(figure)

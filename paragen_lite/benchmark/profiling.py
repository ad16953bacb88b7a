"""Where a step's time goes."""

import os
from collections.abc import Callable

from torch.profiler import ProfilerActivity, profile

_KINDS = {
    "matrix products": ("mm", "addmm", "bmm", "baddbmm", "mv"),
    "adding, filling, copying": ("add", "add_", "sum", "fill_", "zero_", "copy_", "cat"),
}
_OTHER, _AROUND = "other operations", "around the operations"


def time_by_kind(work: Callable[[], object]) -> dict[str, float]:
    """Milliseconds on the CPU for each kind of operation, and how many products there were."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # its log would bury the table
    work()  # the first time is slower
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        work()
    spent, products = dict.fromkeys([*_KINDS, _OTHER, _AROUND], 0.0), 0
    for event in profiler.key_averages():
        name = event.key.removeprefix("aten::")
        kind = next((kind for kind, names in _KINDS.items() if name in names), _OTHER)
        spent[_AROUND if name == event.key else kind] += event.self_cpu_time_total / 1000
        products += event.count * (kind == "matrix products")
    return {f"{kind} (ms)": value for kind, value in spent.items()} | {
        "calls of a product": products
    }

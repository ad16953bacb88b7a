"""`paragen-lite bench`: the tuned path against the reference, and against the machine's limit."""

import gc
from collections.abc import Sequence
from csv import DictWriter
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from paragen_lite.benchmark.cases import CASES, Case, Step
from paragen_lite.benchmark.measuring import (
    count_operations,
    matmul_rate,
    peak_megabytes,
    per_second,
    without_onednn,
)
from paragen_lite.cache import atomic
from paragen_lite.errors import UserError
from paragen_lite.experiments.profiles import check_profile
from paragen_lite.training.feeding import feed
from paragen_lite.training.hardware import Hardware, choose_hardware
from paragen_lite.training.memory import keeping_freed_memory, naming_the_cure
from paragen_lite.training.randomness import repeatable

FORMAT_VERSION = 1
SECONDS = {"smoke": 0.01, "lite": 2.0, "paper": 6.0}  # the least that each timing takes


def bench(
    *,
    profile: str = "paper",
    device: str | None = None,
    precision: str | None = None,
    csv: str | Path | None = None,
) -> dict[str, Any]:
    """Time the four cases at a profile's sizes. `csv` names a file that gets a row for each."""
    check_profile(profile)
    csv = Path(csv).expanduser() if csv else None
    if csv and csv.is_dir():
        raise UserError(f"{csv} is a folder. Name a file for --csv.")
    hardware, seconds = (
        choose_hardware(device, precision, wide=profile == "paper"),
        SECONDS[profile],
    )
    with (
        repeatable(0, None, hardware.device),
        naming_the_cure("The benchmark", "Use --profile lite, or another --device."),
    ):
        names = tqdm(CASES, "bench", unit="case", delay=1)
        limits, timed = [matmul_rate(hardware, seconds / 2)], {}
        for name in names:
            timed[name] = _measure(CASES[name](profile), hardware, seconds)
        limit = max(*limits, matmul_rate(hardware, seconds / 2))  # in case one was disturbed
    cases = [
        {"name": name, **case, "matmul_fraction": case["tuned_per_s"] * case["operations"] / limit}
        for name, case in timed.items()
    ]
    machine = {"device": hardware.device.type, "name": machine_name(hardware.device)}
    machine |= {"precision": hardware.precision, "profile": profile, "torch": torch.__version__}
    report = {"format": FORMAT_VERSION, **machine, "matmul_gflops": limit / 1e9, "cases": cases}
    if csv:
        _write_table(csv, report)
    return report


def _measure(case: Case, hardware: Hardware, seconds: float) -> dict[str, Any]:
    operations = useful_operations(case)
    reference = _reference_rate(case, hardware.device, seconds)
    gc.collect()
    with peak_megabytes(hardware.device) as peak:
        tuned = _tuned_rate(case, hardware, seconds)
    rates = {"tuned_per_s": tuned, "reference_per_s": reference, "gain": tuned / reference}
    return {"batch": case.batch_size, **rates, "operations": operations, "peak_mb": peak[0]}


def useful_operations(case: Case) -> int:
    """The tuned path's, on one example of the mean length. Alone, it has no padding."""
    step, typical = case.tuned(case.model(), Hardware()), case.data(1, 1, alike=True)
    return count_operations(partial(go_through, step, typical, torch.device("cpu")))


def _reference_rate(case: Case, device: torch.device, seconds: float) -> float:
    typical = case.data(1, 1, alike=True)
    # It gets the allocator's gain too. oneDNN, which repacks an LSTM at each call, would slow it.
    with keeping_freed_memory(), without_onednn():
        return timed(case.plain(case.model().to(device)), typical, typical, 1, device, seconds)


def _tuned_rate(case: Case, hardware: Hardware, seconds: float) -> float:
    with keeping_freed_memory():
        step = case.tuned(case.model(), hardware)
        warm_up = batches = case.data(case.batches, case.batch_size, alike=False)
        if hardware.device.type == "cpu":  # only a GPU prepares its kernels for each shape
            warm_up = batches[:1] if case.batches > 1 else case.data(1, 8, alike=False)
        return timed(step, warm_up, batches, case.batch_size, hardware.device, seconds)


def go_through(step: Step, batches: Sequence[Any], device: torch.device) -> int:
    for batch in feed((partial(batches.__getitem__, n) for n in range(len(batches))), device):
        step(batch)
    return len(batches)


def timed(
    step: Step,
    warm_up: Sequence[Any],
    batches: Sequence[Any],
    size: int,
    device: torch.device,
    seconds: float,
) -> float:
    """Examples a second, with their way to the device."""
    go_through(step, warm_up, device)
    return size * per_second(partial(go_through, step, batches, device), device, seconds)


def machine_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    processor = torch.cpu.get_capabilities().get("cpu_name") or "a processor"
    threads = torch.get_num_threads()
    return f"{processor}, {threads} thread{'s' * (threads > 1)}"


def _write_table(path: Path, report: dict[str, Any]) -> None:
    machine = {key: value for key, value in report.items() if key not in ("cases", "name")}
    rows = [case | machine | {"machine": report["name"]} for case in report["cases"]]
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        table = DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        for row in rows:
            table.writerow({k: f"{v:.4g}" if isinstance(v, float) else v for k, v in row.items()})

"""`paragen-lite bench` for figures/speed.csv, or speed_gpu.csv. Each names its own commit."""

import pandas as pd

from benchmarks.results import ROOT
from paragen_lite import bench
from paragen_lite.course.manifest import commit_of
from paragen_lite.training.hardware import choose_hardware

if __name__ == "__main__":
    on_cpu = choose_hardware().device.type == "cpu"
    out = ROOT / "figures" / ("speed.csv" if on_cpu else "speed_gpu.csv")
    bench(csv=out)
    table = pd.read_csv(out, dtype=str).assign(commit=commit_of(ROOT))
    table.to_csv(out, index=False, lineterminator="\n")
    print(table.iloc[:, :8].to_string(index=False))

"""`paragen-lite bench` for figures/speed.csv, which has no manifest and so names its own commit."""

import pandas as pd

from benchmarks.results import ROOT
from paragen_lite import bench
from paragen_lite.course.manifest import commit_of

OUT = ROOT / "figures" / "speed.csv"

if __name__ == "__main__":
    bench(csv=OUT)
    table = pd.read_csv(OUT, dtype=str).assign(commit=commit_of(ROOT))
    table.to_csv(OUT, index=False, lineterminator="\n")
    print(table.iloc[:, :8].to_string(index=False))

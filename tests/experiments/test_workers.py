import subprocess
import sys

DRAWS_A_BAR = """
import time
from tqdm import tqdm
from paragen_lite.training.processes import worker_pool

with worker_pool(1, 10) as pool:
    bar = pool.submit(lambda: sum(tqdm(range(4), disable=True)))
    endless = pool.submit(time.sleep, 600)
    print(bar.result())
    while not endless.running():
        time.sleep(0.01)
"""


def test_a_worker_that_is_killed_in_a_job_leaves_no_warning_behind():
    done = subprocess.run([sys.executable, "-c", DRAWS_A_BAR], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("6\n", "")

"""Runs AccaSim for simulator_speed.py, in AccaSim's own environment: WORKLOAD.swf SYSTEM.json SECONDS.

AccaSim is by Galleguillos, Kiziltan, Netti and Soto (github.com/cgalleguillosm/accasim). Progress goes to
standard error, and the result to standard output as JSON.
"""

import collections
import collections.abc
import json
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path


def report_progress(simulator):
    began = time.monotonic()
    while True:
        time.sleep(30)
        seconds, jobs = time.monotonic() - began, simulator.dispatched_jobs
        print(f"  AccaSim: {jobs:,} jobs started after {seconds:.0f} s", file=sys.stderr, flush=True)


def main(workload, system, seconds):
    # AccaSim 1.1.3 imports this from where it was until Python 3.9. Newer Pythons run it faster.
    collections.Mapping = collections.abc.Mapping
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import EASYBackfilling
    from accasim.base.simulator_class import Simulator

    simulator = Simulator(
        workload,
        system,
        EASYBackfilling(FirstFit()),
        scheduling_output=False,
        statistics_output=False,
        show_statistics=False,
        timeout=int(seconds),
        LOG_LEVEL="WARNING",
        RESULTS_FOLDER_PATH=str(Path(workload).parent),
    )
    threading.Thread(target=report_progress, args=(simulator,), daemon=True).start()
    simulator.start_simulation()
    result = {"started": simulator.dispatched_jobs, "rejected": simulator.rejected_jobs}
    print(json.dumps(result | {"version": version("accasim"), "python": sys.version.split()[0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])

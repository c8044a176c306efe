"""A PBS hook for execjob_begin. It puts a job's GPUs in `resources_used`, where fairshare looks for them.

PBS adds up what each of a job's hosts reports, so only the first one speaks. It is no execjob_prologue
hook, because with one of those PBS stops running the site's prologue script.
"""

import re

import pbs

event = pbs.event()
try:
    if event.job.in_ms_mom():
        # A MoM is not sent the job's request for ngpus, only what was assigned.
        chunks = re.findall(r":ngpus=(\d+)", str(event.job.exec_vnode))
        event.job.resources_used["ngpus"] = sum(map(int, chunks))
except Exception as error:
    pbs.logmsg(pbs.LOG_WARNING, f"fairsteer's hook could not note a job's GPUs: {error!r}")
event.accept()

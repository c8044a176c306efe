"""A PBS hook for execjob_begin. It puts a job's GPUs in `resources_used`, where fairshare looks for them.

PBS adds up what each of a job's hosts reports, so only the first one speaks. It is no execjob_prologue
hook, because with one of those PBS stops running the site's prologue script.
"""

import pbs

event = pbs.event()
try:
    if event.job.in_ms_mom():
        event.job.resources_used["ngpus"] = int(event.job.Resource_List["ngpus"] or 0)
except Exception as error:
    pbs.logmsg(pbs.LOG_WARNING, f"fairsteer's hook could not note a job's GPUs: {error!r}")
event.accept()

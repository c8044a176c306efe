"""What must hold after every drill. It reads Slurm's commands and the store's tables, never fairsteer's code.

Each function yields what is wrong, in words.
"""

import re

from drills.cluster import Record

_DONE, _OPEN = ("applied", "sent"), ("intended", "unconfirmed")
BY_HAND = "changed by hand"
_FIELDS = {"Priority": "priority", "GrpTRES": "gpu_cap", "PriorityJobFactor": "priority"}


def knob_of(row):
    return row["kind"], row["name"], row["field"]


def records(before, rows, after):
    """Jobs go on meanwhile, so the store must lie between sacct before its last poll and sacct after it."""
    stored = {}
    for row in rows:
        times = (row["start_time"], row["end_time"], row["elapsed"], row["gpus"])
        stored[row["job_id"], row["submit_time"]] = Record(
            row["account"], row["partition_name"], row["state"], *times
        )
    for key in before.keys() - stored.keys():
        yield f"job record {key} is lost"
    for key, ours in stored.items():
        theirs = after.get(key)
        if theirs is None:
            yield f"job record {key} is doubled or made up"
        elif ours.end or (key in before and before[key].end):
            if ours != theirs:
                yield f"job record {key} differs: {ours} in the store, {theirs} in sacct"
        elif (
            ours[:2] != theirs[:2] or ours.start not in (None, theirs.start) or ours.elapsed > theirs.elapsed
        ):
            yield f"open job record {key} differs: {ours} in the store, {theirs} in sacct"


def jobs(accounted, accepted, lengths, refusals):
    """`accepted` are the ids that sbatch gave, and `lengths` how long each job sleeps."""
    yield from (f"a job was refused: {said}" for said in refusals)
    ids = [job for job, _ in accounted]
    yield from (f"job {job} has vanished" for job in accepted - set(ids))
    yield from (f"job {job} was requeued" for job in set(ids) if ids.count(job) > 1)
    for (job, _), record in accounted.items():
        if record.state not in ("PENDING", "RUNNING", "COMPLETED"):
            yield f"job {job} was killed: {record.state}"
        elif record.end and record.elapsed < lengths.get(job, 0) - 1:
            yield f"job {job} was cut short after {record.elapsed} s"


def _at_first(start, knob):
    return 0 if knob[0] == "job" else start[knob]


def journal(entries, start, now, by_hand):
    """Replayed from the starting state, each change must begin where the last ended, and end at Slurm's."""
    told = {}
    for entry in (entry for entry in entries if entry["kind"]):
        knob, what = knob_of(entry), f"entry {entry['id']} ({entry['action']} {knob_of(entry)})"
        if entry["status"] in _OPEN:
            yield f"{what} is left open"
        if entry["action"] == BY_HAND and by_hand.get(knob, "none") != entry["new_value"]:
            yield f"{what}: {entry['new_value']} is wrongly taken for a change by hand"
        if entry["status"] in (*_DONE, "noted"):
            # A job that has started hides its value, so the outcome of a write to it may never be known.
            if (knob in now or knob[0] != "job") and entry["old_value"] != (
                was := told.get(knob, _at_first(start, knob))
            ):
                yield f"{what} starts from {entry['old_value']}, but the journal had left it at {was}"
            told[knob] = entry["new_value"]
    for knob, value in now.items():
        if value != (last := told.get(knob, _at_first(start, knob))):
            yield f"the journal leaves {knob} at {last}, but Slurm has {value}"


def holdings(rows, start, now, by_hand):
    held = {knob_of(row): row for row in rows}
    for knob, value in now.items():
        row, original = held.get(knob), _at_first(start, knob)
        if row is None:
            if value != original:
                yield f"{knob} is {value} in Slurm, and nothing holds its original"
        elif row["original"] != original:
            yield f"the original of {knob} is held as {row['original']}, but was {original}"
        elif row["yielded"] != (knob in by_hand):
            yield f"the holding of {knob} is wrong about a change by hand"
        elif not row["yielded"] and row["written"] != value:
            yield f"{knob} is held at {row['written']}, but Slurm has {value}"


def written_by(command):
    """The knobs that a command sets, each with its value."""
    key, number = re.search(r"(\w+)=(?:gres/gpu=)?(-?\d+)$", command).groups()
    selector, names = re.search(r"\b(name|PartitionName|JobId)=(\S+)", command).groups()
    kind = {"name": "account", "PartitionName": "partition", "JobId": "job"}[selector]
    value = None if number == "-1" else int(number)
    return [((kind, name, _FIELDS.get(key, "site_factor")), value) for name in names.split(",")]


def commands(lines, entries):
    """Whatever the wrappers saw being written must be in the journal."""
    known = {(knob_of(entry), entry["new_value"]) for entry in entries}
    for line in lines:
        yield from (f"`{line}` is not in the journal" for write in written_by(line) if write not in known)


def restored(start, now, site_factors):
    yield from (f"release leaves `{line}`" for line in now if line not in start)
    yield from (f"release does not bring back `{line}`" for line in start if line not in now)
    yield from (f"release leaves job {job} at site factor {value}" for job, value in site_factors.items())

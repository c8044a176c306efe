"""The levers that set a priority on PBS's queues, or on whole domains through its formula."""

from collections.abc import Iterable

from fairsteer.control.levers.base import Lever
from fairsteer.control.levers.pbs.names import strays
from fairsteer.control.levers.priorities import Named
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob, amount, domain_tag
from fairsteer.model.text import counted, listed


class QueuePriority(Named):
    name = "queue_priority"
    kinds = (Kind.QUEUE,)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        ground, ours = self.ground, {knob.name: domain for knob, domain in self.knobs.items()}
        yield from self.leak([name for name in ground.other_partitions if name in ours], [])
        yield from strays(self, lambda job: ours.get(job.partition), "ordered")
        with_gpus = ground.queue.snapshot.gpu_partitions - ours.keys()
        lowest = min((amount(ground.original(knob)) for knob in self.knobs), default=0)
        theirs = {
            name: amount(ground.values.get(Knob(Kind.QUEUE, name, Field.PRIORITY))) for name in with_gpus
        }
        if passed := sorted(name for name, value in theirs.items() if lowest <= value < self.top):
            message = f"priorities up to {self.top} would put the domains' queues before {listed(passed)}"
            fix = f"if that is not meant, give each a Priority above {self.top}"
            yield self.finding(Level.WARNING, "scale", message, fix)


class DomainPriority(Lever):
    name = "domain_priority"

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        for domain in self.ground.queue.matcher.domains:
            yield Knob(Kind.DOMAIN, domain, Field.PRIORITY), domain

    def check(self) -> Iterable[Finding]:
        queue, instead = self.ground.queue, "use the job_site_factor lever in its place"
        tags = [*map(domain_tag, queue.matcher.domains), 0]
        # The formula gives nothing to a job without GPUs, so under a policy on GPUs their queues are safe.
        touched = queue.snapshot.gpu_partitions if queue.meter.resource == "gpu" else self.ground.partitions
        yield from self.leak([name for name in self.ground.other_partitions if name in touched], [])
        if len(set(tags)) < len(tags):
            twins = listed(name for name in queue.matcher.domains if tags.count(domain_tag(name)) > 1)
            yield self.finding(Level.HARM, "tags", f"{twins} would have the same tag", "rename one of them")
        if "queue" in queue.matcher.fields:
            message = "the policy matches jobs by queue, which can change after the hook has seen a job"
            yield self.finding(Level.NO_EFFECT, "matching", message, f"{instead}, or queue_priority")
            return
        wrong = [
            job.handle
            for tag, jobs in zip(tags, queue.waiting, strict=True)
            for job in jobs
            if job.tag != tag
        ]
        if wrong:
            message = (
                f"{counted(len(wrong), 'waiting job')} ({listed(wrong)}) came before the hook or its last "
                "change, and would be ordered as if in another domain or none"
            )
            fix = "have the hook see each again, as root: qalter -l fairsteer_domain=0 $(qselect -s BQHW)"
            most = len(wrong) > max(2, len(queue.asked.jobs) / 2)
            yield self.finding(Level.HARM if most else Level.WARNING, "tags", message, fix)

import random
import threading
from dataclasses import replace
from datetime import UTC
from itertools import count

import pytest

from fairsteer.cli.workflow_views import progress_json, progress_lines
from fairsteer.errors import FairsteerError, InputError, SchedulerError
from fairsteer.model.workflow import Charge
from fairsteer.model.workflow_jobs import SeenJob, mark_in
from fairsteer.service.workflows import ledger
from fairsteer.service.workflows.ledger import Attempt
from fairsteer.service.workflows.planning import Conditions
from fairsteer.service.workflows.progress import last_attempt, progress_of
from fairsteer.service.workflows.submitting import Submission, cancel
from support.workflows import ListSlurm, graph

DIAMOND = graph("a b d", "a c d", deadline=100)
ROOMY = Conditions(noise=0)


class Killed(BaseException):
    pass


class Site:
    """Calls `step` before and after everything that a submit does to Slurm or to its folder."""

    def __init__(self, root, monkeypatch):
        self.root, self.slurm, self.step = root, ListSlurm(), lambda: None
        for name in ("submit_held", "release", "cancel", "queue"):
            setattr(self.slurm, name, self._watched(getattr(self.slurm, name)))
        monkeypatch.setattr(ledger, "save_first", self._watched(SAVE_FIRST))

    def _watched(self, call):
        def watched(*args):
            self.step()
            result = call(*args)
            self.step()
            return result

        return watched

    def submit(self, workflow=DIAMOND, retry=False, conditions=ROOMY):
        submission = Submission(workflow, conditions, self.root, self.root.parent, self.slurm, self.slurm.now)
        submission.carry_out(retry)
        return submission.submitted

    def killed_at(self, number, action=None):
        """Whether it was killed before it had finished."""
        steps = count()

        def step():
            if next(steps) == number:
                raise Killed

        self.step = step
        try:
            (action or self.submit)()
            return False
        except Killed:
            return True
        finally:
            self.step = lambda: None

    def at_once(self, seed, *actions):
        """Takes turns at random, with Slurm at work between them. Returns the errors."""
        rng, errors, turn = random.Random(seed), [], threading.Semaphore(0)
        gates = {}

        def run(action):
            gates[threading.current_thread()].acquire()
            try:
                action()
            except BaseException as error:
                errors.append(error)
            del gates[threading.current_thread()]
            turn.release()

        def step():
            if gate := gates.get(threading.current_thread()):
                turn.release()
                gate.acquire()

        self.step = step
        gates |= {
            threading.Thread(target=run, args=(a,), daemon=True): threading.Semaphore(0) for a in actions
        }
        for thread in list(gates):
            thread.start()
        while gates:
            thread = rng.choice(list(gates))
            for _ in range(rng.randint(1, (2, 6, 20)[seed % 3])):
                if thread in gates:
                    gates[thread].release()
                    assert turn.acquire(timeout=60)
            self.slurm.work()
        assert all(isinstance(error, FairsteerError) for error in errors), errors
        return errors

    def cancel(self):
        return cancel(last_attempt(self.root, self.slurm), self.slurm)

    def status(self):
        return progress_json(progress_of(Attempt.latest(self.root), self.slurm, self.slurm.now))


SAVE_FIRST = ledger.save_first


@pytest.fixture
def new_site(tmp_path, monkeypatch):
    monkeypatch.setattr("fairsteer.files.flush", lambda path: None)
    monkeypatch.setattr(ledger, "flush", lambda path: None)
    monkeypatch.setattr("fairsteer.advisers.workflow.planning._DRAWS", 20)
    numbers = count()
    return lambda: Site(tmp_path / str(next(numbers)), monkeypatch)


@pytest.fixture
def site(new_site):
    return new_site()


def test_killed_at_any_step_it_is_finished_by_the_next_and_each_task_runs_once(new_site):
    for number in count():
        site = new_site()
        if not site.killed_at(number):
            break
        site.slurm.work()
        site.slurm.forget()
        site.submit()
        site.slurm.work()
        assert (site.slurm.ran, len(site.slurm.jobs)) == (list("abcd"), 4), number
    assert number > 30


def test_killed_at_any_step_of_a_retry_it_runs_only_what_was_not_done(new_site):
    for number in count():
        site = new_site()
        site.submit()
        site.slurm.work(failing="b")
        if not site.killed_at(number, lambda site=site: site.submit(retry=True)):
            break
        site.submit(retry=True)
        site.slurm.work()
        assert (site.slurm.ran, site.status()["counts"]) == (list("abcbd"), {"done": 4}), number
    assert number > 20


@pytest.mark.parametrize("seed", range(25))
def test_three_at_once_run_each_task_once_and_leave_nothing_behind(site, seed):
    assert site.at_once(seed, *[site.submit] * 3) == []
    assert (site.slurm.ran, site.slurm.live) == (list("abcd"), [])


@pytest.mark.parametrize("seed", range(25))
def test_of_two_versions_at_once_no_task_runs_twice(site, seed):
    other = replace(DIAMOND, charge=Charge("other"))
    site.at_once(seed, site.submit, lambda: site.submit(other))
    assert site.slurm.ran == list("abcd")


@pytest.mark.parametrize("seed", range(25))
def test_a_cancel_during_a_submit_leaves_no_job(site, seed):
    site.killed_at(12)
    site.at_once(seed, site.submit, site.cancel)
    assert site.slurm.live == [] and site.slurm.ran in ([], list("abcd"))


def test_a_job_that_lands_after_its_submit_died_never_runs_and_is_removed(site):
    site.submit()
    late = site.slurm.submit_held(site.slurm.requests["100"])
    site.slurm.work()
    assert site.slurm.ran == list("abcd")
    assert late in progress_of(Attempt.latest(site.root), site.slurm, 0).notes[0]
    assert site.submit() == 0 and site.slurm.live == []


def test_a_parent_that_vanished_before_the_rest_was_submitted_does_not_let_its_children_run(site):
    site.slurm.refuses = lambda request: request.task.id == "b"
    with pytest.raises(SchedulerError, match=r"(?s)task 'b'.*1 job before it"):
        site.submit()
    site.slurm.cancel(site.slurm.live)
    site.slurm.forget()
    site.slurm.refuses = lambda request: False
    with pytest.raises(SchedulerError, match="job 100 left the queue"):
        site.submit()
    site.slurm.work()
    assert site.slurm.ran == []
    site.submit()
    site.slurm.work()
    assert site.slurm.ran == list("abcd")


def test_a_hold_by_the_owner_outlasts_a_repeat_and_a_changed_file_is_refused(site):
    site.submit()
    site.slurm.alter("101", held=True)
    assert site.submit() == 0 and site.slurm.jobs["101"].held
    with pytest.raises(InputError, match="submitted before"):
        site.submit(graph("a b"))
    with pytest.raises(InputError, match="still has jobs"):
        site.submit(graph("a b"), retry=True)
    assert len(site.slurm.jobs) == 4


def test_cancel_spares_a_job_that_has_come_by_one_of_its_ids(site):
    site.submit()
    site.slurm.jobs["100"] = SeenJob("100", "thesis", "RUNNING")
    site.slurm.alter("101", comment="rewritten by the site")
    assert [job.id for job in site.cancel()] == ["101", "102", "103"]
    assert [job.name for job in site.slurm.live] == ["thesis"]
    with pytest.raises(InputError, match="was cancelled"):
        site.submit()


def test_a_run_belongs_to_one_user_on_one_cluster(site):
    site.submit()
    for change, said in (({"uid": 7}, "another user"), ({"name": "d"}, "on cluster c")):
        vars(site.slurm).update(change)
        for action in (site.submit, site.cancel):
            with pytest.raises(InputError, match=said):
                action()
    assert len(site.slurm.live) == 4


@pytest.mark.parametrize("file", ["run.json", "jobs/1"])
def test_a_damaged_record_submits_nothing(site, file):
    site.submit()
    (site.root / "1" / file).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        site.submit()
    assert len(site.slurm.jobs) == 4


def test_a_task_without_a_command_stops_all_before_anything_is_written(site):
    with pytest.raises(InputError, match="no command is given for 'a'"):
        site.submit(DIAMOND.with_only([replace(DIAMOND.tasks[0], command=())]))
    assert not site.root.exists()


def test_jobs_go_in_the_plans_order_with_sub_deadlines_and_a_retry_keeps_the_deadline(site):
    start = site.slurm.now
    site.submit(graph("short", "a b", deadline=100))
    marks = {job.name: mark_in(job.comment).due - start for job in site.slurm.jobs.values()}
    assert list(marks.items()) == [("a", 50), ("short", 100), ("b", 100)]
    site.slurm.work(failing="b")
    site.submit(graph("short", "a b", deadline=100), retry=True)
    assert mark_in(site.slurm.live[0].comment).due == start + 100


def test_without_accounting_nothing_is_taken_for_done_or_retried_on_a_guess(site):
    site.submit()
    site.slurm.work(most=1)
    site.slurm.forget()
    site.slurm.accounting = False
    assert site.status()["counts"] == {"unknown": 1, "queued": 2, "waiting": 1}
    site.slurm.work(failing="d")
    assert site.status()["counts"] == {"done": 3, "failed": 1}
    site.slurm.forget()
    with pytest.raises(SchedulerError, match="might run a task twice"):
        site.submit(retry=True)


@pytest.mark.parametrize(("name", "done"), [("allocation", 1), ("another job of that id", 0)])
def test_a_record_that_accounting_has_not_named_still_counts(site, name, done):
    site.submit()
    site.slurm.work(most=1)
    site.slurm.forget()
    site.slurm.alter("100", name=name)
    assert site.status()["counts"].get("done", 0) == done


def test_a_task_cancelled_by_hand_is_told_from_those_that_it_blocks(site):
    site.submit()
    site.slurm.cancel([site.slurm.jobs["101"]])
    site.slurm.work()
    status = site.status()
    assert status["failures"] == [{"id": "b", "why": "it was cancelled", "blocks": ["d"]}]
    assert (status["outcome"], status["deadline_met"]) == ("failed", False)


def test_a_task_that_slurm_will_not_start_is_pointed_out(site):
    site.submit()
    site.slurm.alter("100", reason="PartitionTimeLimit")
    *_, last = progress_lines(progress_of(Attempt.latest(site.root), site.slurm, site.slurm.now), UTC)
    assert "not start a for now, and its reason is PartitionTimeLimit" in last


@pytest.mark.parametrize("conditions", [ROOMY, Conditions(tasks=1, noise=0)])
def test_the_outlook_takes_in_how_long_jobs_have_waited(site, conditions):
    site.submit(graph("a b c", deadline=100), conditions=conditions)
    assert site.status()["chance"] == 1
    site.slurm.now += 30
    site.slurm.work(most=1)
    site.slurm.now += 30
    site.slurm.alter("101", state="RUNNING", start=site.slurm.now)
    status = site.status()
    # Time enough for the 20 seconds that are left, but not for one more wait.
    assert (status["chance"], [task["behind"] for task in status["tasks"]]) == (0, [False, True, False])

"""The environment, the networks, training, and the two commands."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from fairsteer.advisers.bundle import Bundle, read_bundle
from fairsteer.advisers.workflow import checkpoints, comparison, environment, training
from fairsteer.advisers.workflow.engine import simulate
from fairsteer.advisers.workflow.environment import Rewards, WorkflowEnv
from fairsteer.advisers.workflow.features import merged
from fairsteer.advisers.workflow.generate import practice, practices
from fairsteer.advisers.workflow.lookahead import Lookahead
from fairsteer.advisers.workflow.network import GraphAttention, Network
from fairsteer.advisers.workflow.playing import embed, play, schedules
from fairsteer.advisers.workflow.scenario import Request
from fairsteer.advisers.workflow.scores import checked_score, mean_score
from fairsteer.errors import InputError
from support import cli
from support.graphs import graph

DAX = """<adag><job id="a" runtime="30"/><job id="b" runtime="200"/><job id="c" runtime="0"/>
<child ref="b"><parent ref="a"/></child><child ref="c"><parent ref="a"/></child></adag>"""


def small(rng, own=()):
    return practice(rng, own, (8, 20))


@pytest.fixture
def short_episodes(monkeypatch):
    monkeypatch.setattr(training, "practice", small)
    monkeypatch.setattr(checkpoints, "practice", small)


@pytest.fixture
def dax(tmp_path):
    (path := tmp_path / "fork.xml").write_text(DAX)
    return path


def test_the_environment_passes_gymnasiums_checker():
    check_env(WorkflowEnv(small), skip_render_check=True)


def test_any_actions_give_a_sound_schedule_and_rewards_that_add_up_to_its_energy():
    env = WorkflowEnv(lambda rng: small(rng)._replace(noise=0.0), Rewards(1, 0, 0, 0, 0, 0, 0))
    env.action_space.seed(1)
    agents = set()
    for seed in range(6):
        (seen, _), total, over = env.reset(seed=seed), 0.0, False
        while not over:
            agents.add(seen["agent"])
            seen, reward, over, _, _ = env.step(env.action_space.sample(seen["mask"] if seed else None))
            total += reward
            assert seen in env.observation_space
        requests = env.episode.requests
        allowed = 1.5 * env.episode.platform.least_joules * sum(each.total_work for each in requests)
        spent = allowed - total * np.mean([each.usual_joules for each in requests])
        assert spent == pytest.approx(checked_score(env.episode, env.engine.schedule()).joules)
    assert agents == {0, 1}


def test_attention_is_the_formula_of_the_paper():
    torch.manual_seed(1)
    layer, nodes = GraphAttention(3), torch.randn(3, 3)
    found = layer(nodes, torch.tensor([[0, 0, 0, 1, 2], [0, 1, 2, 1, 2]]))[0]
    heads, parts = layer.project(nodes).view(3, 4, -1), []
    for head in range(4):
        both = torch.cat([heads[0, head].expand(3, -1), heads[:, head]], 1)
        scores = torch.nn.functional.leaky_relu(both @ layer.attend[:, head].flatten(), 0.2)
        parts.append(scores.softmax(0) @ heads[:, head])
    assert torch.allclose(found, torch.nn.functional.elu(torch.cat(parts) + layer.keep(nodes[0])), atol=1e-6)


@pytest.mark.parametrize(("attention", "moved"), [(True, [0, 1]), (False, [1])])
def test_a_task_hears_its_successors_and_no_other_workflow(attention, moved):
    chain = Request(graph({"a": 5, "b": 9, "c": 2}, ["ab", "bc"]), 2)
    network, both = Network(attention), merged([chain, chain])
    before = embed(network, [both])[0][:6]
    assert torch.allclose(before[:3], embed(network, [merged([chain])])[0][:3], atol=1e-6)
    both.nodes[1] += 1
    assert (embed(network, [both])[0][:6] != before).any(1).nonzero().flatten().tolist() == moved


def test_exploring_never_takes_a_masked_action():
    for game in play(Network(True), practices(1, 4, (8, 20)), np.random.default_rng(1)):
        assert {seen["mask"][action] for seen, action in zip(game.seen, game.actions, strict=True)} == {1}


def test_advantages_worked_out_by_hand():
    assert training.advantages([1, 0, 2], [4, 2, 1], [0.5, 0.25, 0.5]) == [-1.375, -0.75, 1]


def test_untrained_agents_choose_as_the_lookahead_does():
    episodes = practices(6, 8, (8, 40))
    assert schedules(Network(True), episodes) == [simulate(each, Lookahead()) for each in episodes]


def test_ppo_learns_without_a_prior(short_episodes, monkeypatch):
    monkeypatch.setattr(environment, "_SPREAD", 1e9)
    learner = training.Training(training.Course(10, episodes=16, warming=0))
    episodes = practices(9, 24, (8, 20))

    def cost():
        games = play(learner.network, episodes, np.random.default_rng(1))
        return mean_score([checked_score(g.env.episode, g.env.engine.schedule()) for g in games]).cost

    before = cost()
    for _ in range(10):
        learner.round()
    assert cost() < before - 0.2


def test_a_resumed_training_equals_an_uninterrupted_one(tmp_path, short_episodes):
    course, rounds = training.Course(3, episodes=3, warming=1), []

    def interrupt(done, score):
        rounds.append(done)
        raise KeyboardInterrupt

    checkpoints.train(tmp_path / "whole", course, [], lambda *_: None)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            checkpoints.train(tmp_path / "pieces", course, [], interrupt)
    checkpoints.train(tmp_path / "pieces", course, [], interrupt)
    assert rounds == [1, 2, 3]
    assert (tmp_path / "pieces").read_bytes() == (tmp_path / "whole").read_bytes()
    with pytest.raises(InputError, match="other files or settings"):
        checkpoints.train(tmp_path / "whole", course, [graph({"a": 1})], interrupt)


def test_the_shipped_models_saw_only_generated_workflows():
    facts = [read_bundle(path, comparison.KIND).facts for path in comparison.SHIPPED.values()]
    assert [(each["workflows"], each["attention"]) for each in facts] == [([], True), ([], False)]
    assert facts[0]["course"] == facts[1]["course"] | {"attention": True}
    assert all(each["done"] == each["course"]["rounds"] for each in facts)


def test_the_shipped_model_still_fits_the_environment():
    methods = comparison.contestants(1, {"gat-ppo": comparison.SHIPPED["gat-ppo"]})
    scores = {k: mean_score(v) for k, v in comparison.score_all(methods, practices(5, 16, (10, 60))).items()}
    assert scores["gat-ppo"].met > 0.9
    assert scores["gat-ppo"].joules < min(1.02 * scores["lookahead"].joules, scores["pcp"].joules)
    assert scores["gat-ppo"].joules != scores["lookahead"].joules


def test_nine_rounds_try_every_deadline_at_every_noise():
    trials = list(comparison.trials([graph({"a": 1})] * 5, 9, 1))
    assert len({(trial.workflow, trial.deadline, trial.episode.noise) for trial in trials}) == 45


def test_simulate_compares_every_method_and_a_trained_model(dax, tmp_path, short_episodes):
    (model := tmp_path / "model").touch()
    trained = cli.run("workflow", "train", dax, "-o", model, "--rounds", 2, "--episodes", 2)
    assert "round 2 of 2" in trained.err and "trained (learned)" in trained.out
    command = ("workflow", "simulate", dax, "--rounds", 3, "--model", model)
    found = cli.data(*command)
    methods = found["methods"]
    assert [name for name in methods if methods[name]["learned"]] == ["gat-ppo", "plain-ppo", "trained"]
    assert (methods["heft"]["energy"], found["schedules_checked"]) == (1, 24)
    assert methods[found["in_service"]]["deadlines_met"] == max(m["deadlines_met"] for m in methods.values())
    assert found == cli.data(*command) != cli.data(*command, "--seed", 2)
    assert f"{found['in_service']} wins" in cli.text(*command)


def test_bad_models_are_refused_and_other_files_are_left_alone(dax, tmp_path):
    (empty := tmp_path / "empty").write_bytes(Bundle(comparison.KIND, {}).packed())
    assert "is no fairsteer model" in cli.refusal("workflow", "simulate", dax, "--model", dax)
    assert f"{empty}: the model's weights" in cli.refusal("workflow", "simulate", dax, "--model", empty)
    assert "is no training to go on with" in cli.refusal("workflow", "train", "-o", dax)
    assert "name a plain file" in cli.refusal("workflow", "train", "-o", tmp_path)
    assert "cannot be written" in cli.refusal("workflow", "train", "-o", tmp_path / "absent" / "model")
    assert dax.read_text() == DAX


def test_simulate_works_without_the_extra(dax):
    program = "import sys; sys.modules.update(torch=None, gymnasium=None); import fairsteer.__main__"
    command = [sys.executable, "-c", program, "workflow", "simulate", dax, "--rounds", "1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "the learned methods are left out: torch is not installed" in done.stderr
    assert "heft" in done.stdout and "ppo" not in done.stdout


@pytest.mark.parametrize(("seconds", "size"), [(0, 0), (1e9, 10**18), (1e-9, 10**18), (1e9, 0)])
def test_the_extremes_that_the_readers_allow_give_sound_schedules(seconds, size):
    extreme = graph(dict.fromkeys("abcde", seconds), dict.fromkeys(["ab", "ac", "ad", "be", "ce"], size))
    methods = comparison.contestants(1, comparison.SHIPPED)
    results = comparison.compare(methods, list(comparison.trials([extreme], 3, 1)), lambda _: None)
    assert all(np.isfinite(score.cost) for score in comparison.summary(results).values())

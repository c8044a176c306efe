from dataclasses import replace

import numpy as np
import pytest

from fairsteer.advisers.bundle import unpack
from fairsteer.advisers.forecast.answers import learn, stored_model
from fairsteer.advisers.forecast.champion import Forecaster
from fairsteer.advisers.forecast.evaluation import Replay
from fairsteer.model.forecast import LEARNED, PLAIN
from fairsteer.model.series import Series
from fairsteer.model.times import HOUR
from fairsteer.settings.advisers.forecast import Forecast, NetworkSettings

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from fairsteer.advisers.forecast.network import Batch, Network, Shape, loss_of  # noqa: E402
from fairsteer.advisers.forecast.training import horizon_at, train, train_in_stages  # noqa: E402

SMALL = NetworkSettings(
    window=16, patch=2, width=16, blocks=1, steps=150, fine_tune_steps=5, batch=48, learning_rate=0.01
)
HASTY = SMALL.model_copy(update={"steps": 8})
SETTINGS = Forecast(network=HASTY)


def queued(length=700, streams=3, seed=0):
    """What waits now runs two steps later, which no plain method can know."""
    waiting = np.random.default_rng(seed).uniform(0, 20, (streams, length + 2))
    names = tuple(f"s{n}" for n in range(streams))
    return Series(names, 1_767_225_600, HOUR, waiting[:, :-2] + waiting[:, 1:-1], waiting[:, None, 2:])


@pytest.fixture(scope="module")
def model():
    return train(queued(), 2, SMALL)


def batch_of(streams):
    torch.manual_seed(1)
    present, plain = torch.ones(1, streams, dtype=torch.bool), torch.randn(1, streams, 2, 3, 4)
    return Batch(
        torch.randn(1, streams, 12, 2),
        torch.randn(1, 4, 4),
        present,
        torch.randn(1, 2, 6),
        plain,
        plain.softmax(-1),
    )


def untrained(across=True):
    torch.manual_seed(0)
    return Network(Shape(2, 4, window=12, patch=3, width=8, heads=2, blocks=2, across=across)).eval()


def test_a_token_sees_no_later_step_of_any_stream():
    network, batch = untrained(), batch_of(3)
    before = network.encode(batch)
    batch.past[:, 0, 6:] += 1
    changed = (network.encode(batch) != before).any(dim=-1)[0]
    assert changed.tolist() == [[False, False, True, True]] * 3


@pytest.mark.parametrize(
    ("across", "present", "seen"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_streams_see_each_other_only_through_attention(across, present, seen):
    network, batch = untrained(across), batch_of(3)
    batch.present[0, 0] = present
    before = network.encode(batch)
    batch.past[:, 0] += 1
    assert (network.encode(batch)[:, 1:] != before[:, 1:]).any() == seen


def test_the_loss_has_its_three_parts():
    def loss(capacity):
        given = ([5.0, 99.0], [[1.0, 2.0, 6.0]] * 2, [4.0, 0.0], [capacity] * 2, [1.0, 0.0])
        return float(loss_of(*map(torch.tensor, given)))

    assert loss(9.0) == pytest.approx(1 + 0.3 * (0.3 + 1.0 + 0.2))
    assert loss(3.0) - loss(9.0) == pytest.approx(0.5 * 2)


def test_the_horizon_grows_from_one_step_to_all():
    reached = [horizon_at(step / 100, 16) for step in range(100)]
    assert reached == sorted(reached) and set(reached) == set(range(1, 17))


def test_it_learns_what_plain_methods_cannot_and_enters_service(model):
    whole = queued(900)
    learned, plain = Forecaster(whole, 2, model), Forecaster(whole, 2)
    origins, leads = np.arange(700, 900), np.array([1])
    assert learned.champion(700).in_use == LEARNED
    errors = [
        np.abs(
            each.at(each.champion(700), origins, leads)[..., 1] - whole.outcomes(origins, leads, 900)
        ).mean()
        for each in (learned, plain)
    ]
    assert errors[0] < 0.8 * errors[1]


def test_it_leaves_service_when_it_no_longer_helps(model):
    series = queued()
    misleading = replace(series, channels=20 - series.channels)
    said, champion = Forecaster(misleading, 2, model).forecast()
    assert (champion.in_use, champion.why) == (PLAIN, "the network did not beat it on recent data")
    np.testing.assert_array_equal(said, Forecaster(misleading, 2).forecast()[0])


@pytest.mark.parametrize("streams", [1, 6])
def test_streams_may_come_and_go(model, streams):
    said, champion = Forecaster(queued(streams=streams, seed=5), 2, model).forecast()
    assert (champion.in_use, said.shape) == (LEARNED, (streams, 2, 3))


def test_a_stream_below_four_fifths_known_gets_the_plain_median(model):
    series = queued()
    series.values[0, -8:-5] = series.values[1, -8:-4] = np.nan
    learned, plain = (Forecaster(series, 2, given).forecast()[0][..., 1] for given in (model, None))
    assert (learned == plain).all(axis=1).tolist() == [False, True, False]
    assert Forecaster(series, 2, model).forecast()[1].why.endswith("gaps leave s1 with the plain blend")


def test_no_forecast_passes_the_capacity(model):
    series = queued()
    capacity = np.full_like(series.values, 40)
    capacity[:, -1] = 15
    free, bound = (
        Forecaster(s, 2, model).forecast()[0] for s in (series, replace(series, capacity=capacity))
    )
    assert bound.max() <= 15 < free[..., 1].max()


def test_changing_the_future_changes_no_prediction():
    series, change = queued(500), 430
    series = replace(series, closing=series.values + 1, capacity=np.full_like(series.values, 38))
    arrays = {name: array.copy() for name, array in vars(series).items() if isinstance(array, np.ndarray)}
    for array in arrays.values():
        array[..., change:] = np.random.default_rng(1).normal(0, 500, array[..., change:].shape)
    arrays["values"][0, change + 3 :] = np.nan

    def everything(given):
        replay = Replay(given, 6, np.array([1, 4, 6]))
        models = train_in_stages(given, 6, SMALL.model_copy(update={"steps": 70}), replay.stages)
        said = [
            *replay.plain_methods().values(),
            replay.service(),
            replay.network(models),
            replay.service(models),
        ]
        assert LEARNED in {champion.in_use for champion in replay.champions[9:14]}
        return np.stack(said), replay.origins <= change

    (one, early), (other, _) = everything(series), everything(replace(series, **arrays))
    np.testing.assert_allclose(one[:, :, early], other[:, :, early], rtol=1e-6)
    assert (one[:, :, ~early] != other[:, :, ~early]).any(axis=(1, 2, 3, 4)).all()


def test_a_model_comes_back_from_its_bytes_and_is_fine_tuned_until_a_fresh_start_is_due():
    settings, series, before, counts = SETTINGS.model_copy(update={"fine_tunings": 1}), queued(400), None, []
    for length in (300, 350, 400):
        advice = learn(series.cut(0, length), 2, settings, before, 1)
        before = stored_model(advice).model
        assert before.packed() == advice.content
        assert (advice.since, advice.until) == series.cut(0, length * 4 // 5).span
        counts.append(before.facts.fine_tuned)
    assert counts == [0, 1, 0]


def test_fine_tuning_moves_a_copy_and_only_a_little(model):
    weights = [
        unpack(m.packed(), "forecast").arrays["project.weight"]
        for m in (train(queued(900), 2, SMALL, model), model)
    ]
    assert 0 < np.abs(weights[0] - weights[1]).max() < 0.02


def test_a_model_is_never_tested_on_what_it_learned_from(model):
    champion = Forecaster(queued().cut(0, 570), 2, model).champion(570)
    assert champion.in_use == PLAIN and "cannot be tested" in champion.why

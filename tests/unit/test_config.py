from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from fairsteer.errors import InputError
from fairsteer.settings.config import load_config
from support import cli
from support.ledger import write

LEAST = "clusters:\n  Heron:\n"


def load(folder, text):
    return load_config(write(folder, text, "fairsteer.yaml"))


def test_by_default_nothing_is_written_and_paths_are_beside_the_file(tmp_path):
    config = load(tmp_path, LEAST)
    assert (config.mode, config.cluster.levers.chosen(), config.cluster_name) == ("shadow", [], "heron")
    assert config.policy == tmp_path / "policy.yaml"
    assert config.store == f"sqlite:///{tmp_path}/fairsteer.db"


def test_absolute_paths_and_urls_stay(tmp_path):
    config = load(tmp_path, LEAST + "policy: /etc/p.yaml\nstore: postgresql://me@db/shares")
    assert (config.policy, config.store) == (Path("/etc/p.yaml"), "postgresql://me@db/shares")


@pytest.mark.parametrize(
    "levers", ["fairshare", "[fairshare]", "{fairshare: }", "{fairshare: true, gpu_caps: false}"]
)
def test_ways_to_name_a_lever(tmp_path, levers):
    assert load(tmp_path, f"{LEAST}    levers: {levers}").cluster.levers.chosen() == ["fairshare"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("mode: enforced", "line 3, mode: cannot use 'enforced': it should be 'shadow' or 'enforce'"),
        ("cycle: 5", "line 3, cycle: cannot use '5': write a length of time with its unit"),
        ("cycle: 0s", "line 3, cycle: cannot use '0s': it should be greater than 0"),
        ("gaurds: {}", "line 3, gaurds: this key is not known here; did you mean 'guards'?"),
        ("max_step: 5%", "line 3, max_step: this key is not known here; it belongs in another block"),
        ("guards: {max_step: 1}", "guards.max_step: cannot use '1': this could mean 1% or 100%"),
        ("guards: {max_step: 0%}", "guards.max_step: cannot use '0%': it should be greater than 0"),
        ("guards: {max_writes: 1,200}", "line 3: '1,200' would be read as two values"),
        ("guards: {max_writes: 1.000}", "guards.max_writes: cannot use '1.000'"),
        ("  HERON:", "line 3, clusters.HERON: this is cluster Heron again"),
        ("    levers: {class_priority: {partitions: [gpu]}}", "it needs at least 2 entries"),
        ("    mode: off", "line 3, clusters.Heron.mode: cannot use 'off'"),
        ("version: 2", "line 3, version: cannot use '2'"),
    ],
)
def test_a_fault_is_named_with_its_place_and_fix(tmp_path, more, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, LEAST + more)
    assert message in str(refusal.value)


def test_one_of_several_clusters_is_chosen_by_name_and_has_its_own_mode(tmp_path):
    config = load(tmp_path, LEAST + "    levers: fairshare\n  Egret: {mode: Shadow}\nmode: enforce")
    heron, egret = config.on("HERON"), config.on("egret")
    assert config.cluster_names == egret.cluster_names == ["heron", "egret"]
    assert (heron.cluster_name, heron.mode) == ("heron", "enforce")
    assert (egret.cluster_name, egret.mode) == ("egret", "shadow")
    assert (heron.cluster.levers.chosen(), egret.cluster.levers.chosen()) == (["fairshare"], [])
    assert egret.on("heron").mode == "enforce"
    assert egret.model_copy(update={"store": "other.db"}).cluster_name == "egret"
    with pytest.raises(InputError, match="add --cluster"):
        _ = config.cluster
    with pytest.raises(InputError, match=r"'ibis' is not in the configuration, which names heron.*egret"):
        config.on("ibis")


def test_a_lone_cluster_s_mode_holds_without_choosing_it(tmp_path):
    assert load(tmp_path, LEAST + "    mode: shadow\nmode: enforce").mode == "shadow"


def test_a_configuration_needs_a_cluster(tmp_path):
    with pytest.raises(InputError, match="line 1, clusters: it is empty"):
        load(tmp_path, "clusters: {}")


def sharing_a_qos(first, second, lever="qos_priority"):
    return (
        f"{LEAST}    accounting_database: {first}\n    levers: {{qos_priority: {{qos: {{bio: Fast}}}}}}\n"
        f"  egret:\n    accounting_database: {second}\n    levers: {{{lever}: {{qos: {{chem: fast}}}}}}\n"
    )


@pytest.mark.parametrize("lever", ["qos_priority", "gpu_caps"])
@pytest.mark.parametrize("labels", [("", ""), ("north", ""), ("north", "North")])
def test_two_clusters_may_not_steer_one_qos(tmp_path, labels, lever):
    with pytest.raises(InputError, match=f"line 7, clusters.egret.levers.{lever}: .* also steers QOS fast"):
        load(tmp_path, sharing_a_qos(*labels, lever))
    assert load_config(tmp_path / "fairsteer.yaml", essentials=[]).cluster_names == ["heron", "egret"]


def test_clusters_with_separate_databases_may_use_one_qos_name(tmp_path):
    assert load(tmp_path, sharing_a_qos("north", "south")).on("egret").cluster.levers.named_qos() == {
        "fast": "qos_priority"
    }


def test_a_missing_configuration_says_how_to_make_one(tmp_path):
    with pytest.raises(InputError, match="fairsteer init"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("more", "valid"),
    [
        ("    levers: {fairshare: {top: 500}}\ncycle: 5m\nguards: {max_step: 10%}", True),
        ("    levers: {fairshare: {top: 5}}", False),
        ("    levers: {}\nmode: loud", False),
    ],
)
def test_the_published_schema_judges_a_configuration(more, valid):
    schema = cli.data("schema", "config")
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid(yaml.safe_load(LEAST + more)) == valid


def test_the_reference_shows_defaults_as_they_are_written():
    assert "| `cycle` | duration | `15m` |" in cli.text("schema", "config", "--format", "text")
    policy = cli.text("schema", "policy", "--format", "text")
    assert "| `floor` | percentage | `0%` |" in policy
    assert "### `domains.NAME`" in policy

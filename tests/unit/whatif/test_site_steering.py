"""What a replay takes from a site's configuration."""

from fairsteer.settings.config import Config
from fairsteer.whatif.steering import levers_or_default, steered_like
from fairsteer.whatif.trial import CLUSTER


def test_a_sites_levers_and_cycle_are_taken_but_not_its_clusters():
    site = Config.model_validate({"cycle": "1h", "clusters": {"heron": {"levers": ["job_site_factor"]}}})
    config = steered_like(site, levers_or_default(site.cluster.levers, hard_ceiling=True))
    assert (config.cycle, config.cluster_names) == (3600, [CLUSTER])
    assert list(config.cluster.levers.chosen()) == ["job_site_factor"]


def test_the_default_levers_hold_a_hard_ceiling():
    assert set(levers_or_default(None, hard_ceiling=False).chosen()) == {"account_priority"}
    assert set(levers_or_default(None, hard_ceiling=True).chosen()) == {"account_priority", "gpu_caps"}

"""The order in which the simulated scheduler considers waiting jobs."""

from dataclasses import dataclass

import numpy as np

from fairsteer.model.shares import Vector


@dataclass(frozen=True)
class Multifactor:
    """Slurm's multifactor sum, with only the association and age weights set."""

    association_weight: float = 10_000
    age_weight: float = 1_000
    max_age: float = 7 * 86_400

    def priorities(self, site_factor: Vector, account_factor: Vector, age: Vector) -> Vector:
        """One value for each job. The highest goes first, and the oldest among equals."""
        waited = np.minimum(age, self.max_age) * (self.age_weight / self.max_age)
        return site_factor + self.association_weight * account_factor + waited

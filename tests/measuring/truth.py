"""Simulated sensors whose true curves are known."""

import numpy as np

STANDARDS = (0.0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6)
ANGLE_GAINS = {"od45": 1.8, "od90": 1.0, "od135": 0.5}


class Truth:
    def __init__(self, units, seed=0, bend_sd=0.04):
        self._random = np.random.default_rng(seed)
        self.sensors = {unit: self._random.lognormal(0, (0.25, 0.12, bend_sd)) for unit in units}

    def signal(self, unit, od, device="od90"):
        blank, gain, bend = self.sensors[unit]
        return 0.01 * blank + 0.3 * ANGLE_GAINS[device] * gain * od / (1 + 0.3 * bend * od)

    def read(self, unit, od):
        """Every angle, with noise."""
        return {
            device: float(
                self.signal(unit, od * self._random.lognormal(0, 0.008), device)
                + self._random.normal(0, 2e-4)
            )
            for device in ANGLE_GAINS
        }

    def worst_error(self, unit, curve, device="od90"):
        ods = np.array([0.15, 0.3, 0.6, 1.0, 1.5])
        return np.abs(curve.read(self.signal(unit, ods, device)).value / ods - 1).max()

"""Simulated clusters and their fits, for the model's tests."""

import numpy as np
import simulated

from pioreactor_calibration_shrinkage.model import Settings, fit_pool


def od(seed=0, standards=(6,) * 8, **options):
    return simulated.od(np.random.default_rng(seed), standards, **options)


def fitted(cluster, **settings):
    return fit_pool(cluster.readings(), Settings(**settings))


def error(cluster, fit, units=None):
    return np.mean([cluster.error(unit, fit.units[unit].curve.x_at) for unit in units or fit.units])


def worst_miss(cluster, fit, unit, low, high):
    """The largest relative error of one unit's readings between two true values."""
    x = np.linspace(low, high, 20)
    return np.abs(fit.units[unit].curve.x_at(cluster.truths[unit](x)) / x - 1).max()


def reading_vials(seed, labels, contents, units=6, gains=None):
    """Saturating sensors that all read one set of vials, which hold `contents` whatever their labels say."""
    rng, labels, contents = np.random.default_rng(seed), np.array(labels, float), np.array(contents, float)
    bend, truths, histories = rng.uniform(0.3, 0.9) / labels.max(), [], []
    for gain in 0.3 * rng.lognormal(0, 0.1, units) * (gains or 1):
        k, dark = bend * rng.lognormal(0, 0.04), rng.uniform(0.004, 0.008)
        truths.append(lambda x, gain=gain, k=k, dark=dark: dark - gain * np.expm1(-k * x) / k)
        y = truths[-1](contents * rng.lognormal(0, 0.01, labels.size)) + rng.normal(0, 2e-4, labels.size)
        histories.append([(labels.copy(), y)])
    return simulated.Cluster("od90", histories, truths, labels.max() * np.linspace(0.05, 0.92, 12))

"""Simulated clusters, fitted through the public interface."""

import pioreactor_calibration_shrinkage as shrinkage


def fit(cluster, **options):
    return shrinkage.pool(cluster.inventory(), **options)


def subject(cluster, **options):
    return fit(cluster, **options).subjects[0]

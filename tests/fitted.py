"""Simulated clusters, fitted through the public interface."""

import pioreactor_calibration_shrinkage as shrinkage
from pioreactor_calibration_shrinkage.checks.subject import Subject


def fit(cluster, **options):
    return shrinkage.pool(cluster.inventory(), **options)


def subject(cluster, **options):
    return Subject(fit(cluster, **options).fitted[0])

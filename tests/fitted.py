"""Simulated clusters, fitted as the commands fit them."""

from pioreactor_calibration_shrinkage.analysis.analyse import analyse
from pioreactor_calibration_shrinkage.analysis.results import Options
from pioreactor_calibration_shrinkage.calibrations.choosing import select
from pioreactor_calibration_shrinkage.display.evidence import subject_of
from pioreactor_calibration_shrinkage.stats.problem import Settings


def analysis_of(cluster, **settings):
    return analyse(
        select(cluster.inventory(), [cluster.device], use={}), Options(settings=Settings(**settings))
    )


def subject(cluster, **settings):
    analysis = analysis_of(cluster, **settings)
    return subject_of(analysis.pools[0], analysis.options)

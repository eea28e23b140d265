"""The Pioreactor software as the judge of what we write. Importing this skips a test module without it."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import msgspec
import pytest

if not find_spec("pioreactor"):
    pytest.skip("needs the Pioreactor software, which `make test` installs", allow_module_level=True)

_home = tempfile.TemporaryDirectory()
_config = Path(_home.name, "config.ini")
_config.write_text(
    f"""
[cluster.topology]
leader_hostname=localhost
leader_address=127.0.0.1
[mqtt]
broker_address=127.0.0.1
[storage]
temporary_cache={_home.name}/temporary.sqlite
persistent_cache={_home.name}/persistent.sqlite
[logging]
log_file={_home.name}/log
"""
)

# The host reads its configuration on import. Subprocesses that tests start must not inherit ours.
with mock.patch.dict(os.environ, DOT_PIOREACTOR=_home.name, GLOBAL_CONFIG=str(_config)):
    from pioreactor import structs
    from pioreactor.background_jobs.od_reading import CachedCalibrationTransformer


class _QuietTransformer(CachedCalibrationTransformer):
    logger = mock.Mock()  # the real one connects to a broker


def decode(yaml_text):
    """A calibration as the host loads it from disk."""
    return msgspec.yaml.decode(yaml_text, type=structs.subclass_union(structs.CalibrationBase))


def read_od(calibration, signal):
    """What OD reading reports for `signal`, clamps included. `calibration` comes from `decode`."""
    transformer = _QuietTransformer()
    transformer.hydate_models(calibration)
    channel, moment = calibration.pd_channel, calibration.created_at
    reading = structs.RawODReading(
        timestamp=moment,
        angle=calibration.angle,
        od=float(signal),
        channel=channel,
        ir_led_intensity=calibration.ir_led_intensity,
    )
    return transformer(structs.ODReadings(timestamp=moment, ods={channel: reading})).ods[channel].od

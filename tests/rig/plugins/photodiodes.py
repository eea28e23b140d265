"""A host plugin for the rig's units: the mock ADC sees what `Cluster.shine` last wrote, with no noise.

Everything above the ADC is the host's own: the LED, the dark offset, the sampling and the division by REF.
"""

import json
import time
from pathlib import Path

from pioreactor.config import config
from pioreactor.utils import local_intermittent_storage
from pioreactor.utils.mock import Mock_ADC

REF_VOLTS = 0.1
DARK_VOLTS = 0.002


def read_from_channel(adc):
    while Path.home().joinpath("hold").exists():
        Path.home().joinpath("held").touch()
        time.sleep(0.02)
    with local_intermittent_storage("leds") as leds:
        is_lit = float(leds.get(config.get("leds_reverse", "IR"), 0.0)) > 0
    signals = json.loads(Path.home().joinpath("light.json").read_text())
    angle = config.get("od_config.photodiode_channel", str(adc.adc_channel))
    signal = 1.0 if angle == "REF" else signals.get(f"od{angle}", 0.0)
    return adc.from_voltage_to_raw_precise(DARK_VOLTS + is_lit * signal * REF_VOLTS)


Mock_ADC.read_from_channel = read_from_channel

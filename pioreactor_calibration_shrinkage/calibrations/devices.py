"""How the host makes and uses each device's calibrations."""

from typing import Literal

from msgspec import Struct

OD_DEVICES = ("od45", "od90", "od135", "od180")
PUMP_DEVICES = ("media_pump", "alt_media_pump", "waste_pump")


class Rules(Struct, frozen=True, kw_only=True):
    family: Literal["od", "pump", "stirring", "other"]
    uses_history: bool  # by default; OD files don't record the organism, so their history may not be alike
    takes_effect: str  # completes "An activated calibration takes effect ..."


OD = Rules(family="od", uses_history=False, takes_effect="when OD reading next starts")
PUMP = Rules(family="pump", uses_history=True, takes_effect="at once, from the next dose")
STIRRING = Rules(family="stirring", uses_history=True, takes_effect="when stirring next starts")
OTHER = Rules(family="other", uses_history=False, takes_effect="when its plugin next loads it")


def rules_for(device: str) -> Rules:
    if device in OD_DEVICES:
        return OD
    if device in PUMP_DEVICES:
        return PUMP
    return STIRRING if device == "stirring" else OTHER

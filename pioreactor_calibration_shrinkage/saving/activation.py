"""What activating a new calibration would do to its unit: what forbids it, and what to know beforehand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from ..calibrations.configured import WIRING, UnsuitableSetup, configured_settings
from ..calibrations.devices import OD, STIRRER, device_named
from ..calibrations.likeness import setting_text
from ..calibrations.record import UnitSetup
from ..words import listed, quoted
from .plan import NewFile

Topic = Literal["turbidostat", "fused", "blank"]

_CAUTIONS: dict[Topic, str] = {
    "turbidostat": "On {units}, a turbidostat with biomass_signal=auto has so far followed normalised OD. "
    "From its next start it will follow calibrated OD, so its target will mean something else. "
    "Set the target anew.",
    "fused": "On {units}, the active od_fused estimator stays in charge of the fused OD, and of a "
    "turbidostat with biomass_signal=auto. Only the readings at each angle will change.",
    "blank": "If the experiment on {units} has an OD blank, clear it: OD reading refuses to start with both "
    "a blank and a calibration.",
}
# For each setting that must equal the unit's: what goes wrong if it does not, and where it is set.
_MUST_MATCH = {
    "pd_channel": ("the wrong photodiode would be calibrated", WIRING),
    "ir_led_intensity": ("every OD reading would fail", "[od_reading.config]"),
    "pwm_hz": ("stirring would start at the wrong speed", "[stirring.config]"),
}


class Obstacle(Struct, frozen=True, kw_only=True):
    """Why a calibration must not be activated. `problem` and `remedy` are whole sentences."""

    unit: str
    device: str
    problem: str
    remedy: str


class Caution(Struct, frozen=True, kw_only=True):
    """What the user must know before agreeing to activate."""

    topic: Topic
    units: tuple[str, ...]
    message: str


class Outlook(Struct, frozen=True, kw_only=True):
    """What activating a plan would meet, as far as its preview knows."""

    obstacles: tuple[Obstacle, ...]
    cautions: tuple[Caution, ...]

    @property
    def sentences(self) -> list[str]:
        refusals = (
            f"{each.unit}'s new {each.device} calibration will not be activated. {each.problem} {each.remedy}"
            for each in self.obstacles
        )
        return [*refusals, *(each.message for each in self.cautions)]


def outlook(changes: Iterable[NewFile]) -> Outlook:
    """Changes that were planned from files have no setup, and so nothing to say."""
    obstacles = []
    concerned: dict[Topic, set[str]] = defaultdict(set)
    for change in changes:
        if change.setup is None:
            continue
        if found := obstacle(change, change.setup):
            obstacles.append(found)
        else:
            for topic in _topics(change.device, change.setup):
                concerned[topic].add(change.unit)
    cautions = (
        Caution(topic=topic, units=units, message=text.format(units=listed(units, most=len(units))))
        for topic, text in _CAUTIONS.items()
        if (units := tuple(sorted(concerned[topic])))
    )
    return Outlook(obstacles=tuple(obstacles), cautions=tuple(cautions))


def obstacle(change: NewFile, setup: UnitSetup) -> Obstacle | None:
    """`setup` is the preview's, or the unit's as it is now."""
    try:
        _check_settings(change, setup)
        if device_named(change.device) is OD:
            _check_od(change, setup)
    except UnsuitableSetup as found:
        return Obstacle(unit=change.unit, device=change.device, problem=found.problem, remedy=found.remedy)
    return None


def _check_settings(new: NewFile, setup: UnitSetup) -> None:
    configured, device = configured_settings(setup, new.device), device_named(new.device)
    for key, (consequence, section) in _MUST_MATCH.items():
        made_with, now = new.settings[key], setting_text(configured, key)
        if now is not None and made_with != now:
            raise UnsuitableSetup(
                f"It was made with {key} {made_with}, but {new.unit} now uses {now}, so {consequence}.",
                f"Calibrate {new.unit} again, or put {section} in its configuration back as it was.",
            )
    if device in (OD, STIRRER) and new.y_label != device.y_label:
        raise UnsuitableSetup(
            f"Its y is {quoted(new.y_label)}, and the Pioreactor refuses any but '{device.y_label}'.",
            "Correct y in the calibration that it was made from, and pool again.",
        )


def _check_od(new: NewFile, setup: UnitSetup) -> None:
    previewed = new.setup or setup
    if setup.signal_scale != previewed.signal_scale:
        raise UnsuitableSetup(
            f"Since the preview, {new.unit} has gone from {previewed.signal_scale} to {setup.signal_scale}, "
            "which puts its signal on another scale.",
            "Change that back, or calibrate it again.",
        )
    # The OD job loads the active calibration of every wired angle, and refuses two for one channel.
    channel = new.settings["pd_channel"]
    for other in (f"od{angle}" for angle in setup.angles.values()):
        if other != new.device and setup.calibrated_channels.get(other) == channel:
            raise UnsuitableSetup(
                f"{new.unit}'s active {other} calibration is for channel {channel} too, "
                "so OD reading would not start.",
                f"Deactivate that one, or calibrate {other} again as it is wired now.",
            )


def _topics(device: str, setup: UnitSetup) -> Iterator[Topic]:
    if device_named(device) is not OD:
        return
    if setup.has_fused_estimator:
        yield "fused"
    elif device not in setup.calibrated_channels and device == f"od{setup.angles[min(setup.angles)]}":
        yield "turbidostat"  # it follows the lowest channel
    yield "blank"  # no route shows whether there is one

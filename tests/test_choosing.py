import pytest
from builders import inventory, od, pump
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.calibrations import choosing
from pioreactor_calibration_shrinkage.calibrations.configured import setup_from
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.options import Options
from pioreactor_calibration_shrinkage.pooling.scope import options_by_device

PEERS = (od("y"), od("z"))


def choose(*calibrations, also=(), setups=None, **options):
    held = replace(inventory(*calibrations, also=also), setups=setups or {})
    [own] = options_by_device(held, Options.parse(**options)).values()
    return choosing.select(held, own)


def configured(unit, led="80", channel="1"):
    sections = {
        "od_config.photodiode_channel": {channel: "90"},
        "od_reading.config": {"ir_led_intensity": led},
        "PWM": {"2": "media"},
    }
    return setup_from(unit, sections, {}, is_fused=False)


def pools(selection):
    return ["".join(member.unit for member in pool.members) for pool in selection.pools]


def first(selection):
    return selection.pools[0].members[0]


def reasons(selection):
    return {left.unit: left.reason for left in selection.left_alone}


def test_od_means_every_angle_present():
    held = inventory(od(device="od135"), od(), pump())
    assert choosing.resolve_devices(held, "od") == ("od90", "od135")
    for requested, cause in [("od_fused", "estimators"), ("stirring", "od90, od135, media_pump")]:
        with pytest.raises(ShrinkageError, match=cause):
            choosing.resolve_devices(held, requested)


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (od("a", "shrunk-x-old", day=9), "new"),
        (od("a", "empty", day=9, x=()), "new"),
        (od("a", "older", day=-1, active=True), "older"),
        (od("a", "shrunk-x-y", active=True, provenance={"source": "old"}), "old"),
        (od("a", "shrunk-my-label-old", active=True), "old"),
        (od("a", "shrunk-x-old-2", active=True), "old"),
        (replace(od("y"), unit="a", active=True), "new"),
    ],
)
def test_the_default_is_the_active_one_or_its_source_else_the_newest(extra, expected):
    held = (od("a", "old"), od("a", "new", day=1), extra, *PEERS)
    assert first(choose(*held)).source.name == expected
    assert not any(
        "shrunk" in each.name
        for each in choosing.choices(inventory(*held), Options(device="od90"))[0].candidates
    )


@pytest.mark.parametrize(
    ("held", "reason"),
    [
        ([od("a"), od("a", "shrunk-x-lost", active=True)], "is gone"),
        ([od("a", x=(), active=True)], "no recorded points"),
        ([od("a", settings={"angle": "45"})], "made at 45°"),
        ([od("a", settings={"ir_led_intensity": 70.0})], "LED 70%"),
        ([od("a", kind="od", x_label="g/L")], "g/L"),
        ([replace(od("z"), unit="a", name="renamed")], "copy of z"),
        ([replace(od("z", day=1), unit="a", calibrated_on="a")], "copy of z"),
        ([], "no measured od90"),
    ],
)
def test_a_unit_outside_the_pool_gets_its_reason(held, reason):
    selection = choose(*held, *PEERS, also=["a"])
    assert pools(selection) == ["yz"]
    assert reason in reasons(selection)["a"]


def test_use_and_skip():
    held = (od("a", "old"), od("a", "new", day=1), *PEERS)
    selection = choose(*held, use={"a": "old"}, exclude="z")
    assert (first(selection).source.name, list(reasons(selection))) == ("old", ["z"])
    for use, cause in [({"a": "x"}, "new, old"), ({"q": "x"}, "no unit"), ({"a": "shrunk-x"}, "already")]:
        with pytest.raises(ShrinkageError, match=cause):
            choose(*held, use=use)


def test_od600_is_one_quantity_under_either_type():
    assert pools(choose(od("a", kind="od", settings={"pd_channel": "1"}), od("b"))) == ["ab"]


def test_rounded_points_can_honestly_agree():
    rounded = {"y": (0.8, 0.9, 1.1)}
    selection = choose(pump("a", "old", **rounded), pump("a", day=1, **rounded), pump("b", **rounded))
    assert (pools(selection), len(first(selection).earlier)) == (["ab"], 1)
    assert not choose(pump("a", **rounded), replace(pump("a", **rounded), unit="b")).pools


def test_history_is_earlier_alike_and_counted_once():
    held = (
        pump("a", "first", day=1),
        replace(pump("a", "first", day=1), name="first-again"),
        pump("a", "slow", day=2, settings={"dc": 50.0}),
        pump("a", "foreign", day=2, calibrated_on="q"),
        pump("a", "second", day=3, settings={"voltage": 12.2}),
        pump("a", "chosen", day=4, active=True),
        pump("a", "later", day=5),
        pump("b"),
    )
    assert [each.name for each in first(choose(*held)).earlier] == ["first", "second"]
    assert first(choose(*held, history=False)).earlier == ()
    assert first(choose(od("a", "old"), od("a", day=1), *PEERS)).earlier == ()


def test_supplies_are_pooled_within_noise():
    volts = zip("abcde", (11.8, 12.3, 12.0, 5.0, 5.2), strict=True)
    selection = choose(*(pump(unit, settings={"voltage": value}) for unit, value in volts))
    assert pools(selection) == ["abc", "de"]
    assert selection.pools[0].description == "12 V"


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.integers(40, 130), min_size=1, max_size=12), st.randoms())
def test_each_unit_is_placed_once_whatever_the_order(tenths, random):
    held = [pump(f"u{place}", settings={"voltage": value / 10}) for place, value in enumerate(tenths)]
    selection = choose(*held)
    assert selection == choose(*random.sample(held, len(held)))
    placed = [member.unit for pool in selection.pools for member in pool.members] + list(reasons(selection))
    assert sorted(placed) == sorted(each.unit for each in held)
    for pool in selection.pools:
        volts = [member.source.settings["voltage"] for member in pool.members]
        assert max(volts) / min(volts) < 1.15


def test_an_uncalibrated_unit_joins_the_pool_that_its_settings_match():
    dim = [od(unit, settings={"ir_led_intensity": 50.0}) for unit in "wx"]
    own = {"a": configured("a"), "b": configured("b", led="60"), "c": configured("c", channel="7")}
    peers = [replace(each, optics=own["a"].optics) for each in (*dim, *PEERS)]
    selection = choose(*peers, also=own, setups=own, include_uncalibrated=True)
    assert pools(selection) == ["wx", "ayz"]
    source = selection.pools[1].members[0].source
    assert (source.x, source.settings["pd_channel"]) == ((), "1")
    assert "LED 60%" in reasons(selection)["b"]
    assert "pd_channel" in reasons(selection)["c"]


def test_an_uncalibrated_pump_borrows_from_the_pool_unless_supplies_differ():
    twelve, options = [pump("y"), pump("z")], {"also": ["a"], "include_uncalibrated": True}
    assert first(choose(*twelve, **options)).source.assumed == ("hz", "dc", "voltage")
    five = [pump(unit, settings={"voltage": 5.0}) for unit in "wx"]
    assert "several pools" in reasons(choose(*twelve, *five, **options))["a"]


def test_a_unit_with_only_a_copy_joins_without_its_points():
    source = first(choose(replace(od("z"), unit="a"), *PEERS, include_uncalibrated=True)).source
    assert (source.unit, source.x, source.settings) == ("a", (), od().settings)

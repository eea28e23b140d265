from dataclasses import replace

import numpy as np
import pytest
from histories import DRIFT, TEN_VISITS, clusters, score_drift

from pioreactor_calibration_shrinkage.history import Series, due_units, find_drift, follow

VISITS = np.arange(10)
MONTH = 365.25 / 12


def monthly(*levels, steady=8):
    """These histories and some steady ones, calibrated monthly with 1% noise."""
    levels = [*levels, *np.zeros((steady, VISITS.size))]
    unit = np.repeat(np.arange(len(levels)), [len(each) for each in levels])
    days = np.concatenate([MONTH * np.arange(len(each)) for each in levels])
    return Series(
        unit, days, np.random.default_rng(0).normal(np.concatenate(levels), 0.01), np.full(unit.size, 1e-4)
    )


@pytest.mark.parametrize("name", ["steps of 20 to 25%", "at the second", "at the last", "every unit steps"])
def test_steps_are_found_and_steady_pumps_left_alone(name):
    found, stepped, wearing, _ = score_drift(DRIFT[name], draws=20)
    assert found >= 0.9
    assert name == "every unit steps" or stepped + wearing <= 0.03


def test_each_history_gets_its_verdict():
    drift = find_drift(
        monthly(np.log(1.25) * (VISITS >= 4), np.log(0.97) * VISITS, np.zeros(10), [0, 0], [0]), None
    )
    assert [unit.verdict for unit in drift.units[:5]] == [
        "stepped",
        "wearing",
        "steady",
        "too few",
        "too few",
    ]
    (change,) = drift.units[0].changes
    assert (change.index, change.shared, change.unconfirmed) == (4, False, False)
    assert (change.after_day, change.by_day) == (3 * MONTH, 4 * MONTH)
    assert change.percent == pytest.approx(25, abs=2.5)
    assert change.survives[0] < drift.beta < change.survives[1]
    assert [(each.start, each.stop) for each in drift.units[0].segments] == [(0, 4), (4, 10)]
    assert drift.units[1].wear.percent_per_month == pytest.approx(-3, abs=0.3)
    assert drift.units[1].segments[0].values == pytest.approx((0, 9 * np.log(0.97)), abs=0.02)


def test_a_last_step_is_unconfirmed_and_a_botch_is_no_step():
    last, botched = find_drift(monthly(0.2 * (VISITS == 9), 0.2 * (VISITS == 5)), None).units[:2]
    assert [(each.index, each.unconfirmed) for each in last.changes] == [(9, True)]
    assert (botched.verdict, botched.botched) == ("steady", (5,))


def test_two_steps_on_a_wearing_unit():
    unit = find_drift(monthly(0.3 * (VISITS >= 3) + 0.3 * (VISITS >= 7) - 0.03 * VISITS), None).units[0]
    assert [each.index for each in unit.changes] == [3, 7]
    assert unit.wear.real


def test_a_change_on_all_units_is_reported_once_and_accuses_nobody():
    medium = -0.15 * (VISITS >= 6)
    series = monthly(medium + 0.25 * (VISITS >= 3), *[medium] * 7, np.zeros(5), steady=0)
    drift = find_drift(series, None)
    (shared,) = drift.shared
    assert (shared.after_day, shared.by_day, shared.size) == pytest.approx(
        (5 * MONTH, 6 * MONTH, -0.15), abs=0.02
    )
    assert [[each.index for each in unit.changes] for unit in drift.units] == [[3]] + [[]] * 8
    assert [unit.verdict for unit in drift.units] == ["stepped"] + ["steady"] * 8
    assert [(each.start, each.stop) for each in drift.units[1].segments] == [(0, 6), (6, 10)]
    assert not any(due_units(drift, 9 * MONTH))
    assert follow(series, None).level == pytest.approx([0.1, *[-0.15] * 7, 0], abs=0.015)


@pytest.mark.parametrize(("visits", "at"), [(2, 1), (3, 1), (3, 2), (10, 9)])
@pytest.mark.parametrize("clock", [1, 0, np.nan])
def test_a_change_on_all_units_is_shared_however_short_or_undated_the_history(visits, at, clock):
    series = monthly(*[0.3 * (VISITS[:visits] >= at)] * 8, steady=0)
    series = Series(series.unit, clock * series.days, series.value, series.variance)
    drift = find_drift(series, None)
    assert [each.size for each in drift.shared] == pytest.approx([0.3], abs=0.02)
    assert not {"stepped", "wearing"} & {unit.verdict for unit in drift.units}
    assert not any(due_units(drift, visits * MONTH))
    assert follow(series, None).level == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("row", "day"),
    [(0, -2e4), (9, 3e4), (0, np.nan), (3, np.nan), (4, np.nan), (9, np.nan), (slice(10), np.nan)],
)
def test_an_impossible_or_unknown_date_hides_neither_steps_nor_wear(row, day):
    series = monthly(np.log(1.3) * (VISITS >= 4), np.log(0.97) * VISITS)
    days = series.days.copy()
    days[row] = day
    drift = find_drift(Series(series.unit, days, series.value, series.variance), None)
    assert [unit.verdict for unit in drift.units] == ["stepped", "wearing"] + ["steady"] * 8
    assert [(each.index, each.percent) for each in drift.units[0].changes] == [(4, pytest.approx(30, abs=3))]
    assert drift.units[1].wear.percent_per_month == pytest.approx(-3, abs=0.3)
    assert (due_units(drift, 1e3)[0] is None) == np.isnan(days[9])


def test_an_undated_calibration_that_is_put_first_makes_no_step():
    series = monthly(0.3 * ((VISITS == 0) | (VISITS >= 6)))
    days = np.append(np.nan, series.days[1:])
    unit = find_drift(Series(series.unit, days, series.value, series.variance), None).units[0]
    assert ([each.index for each in unit.changes], unit.botched) == ([6], (0,))


def test_gaps_from_minutes_to_a_year_hide_no_step():
    series = monthly(np.log(1.3) * (VISITS >= 5))
    days = np.tile(np.cumsum([0, 0.01, 0.01, 365, 0.01, 3, 0.01, 40, 0.01, 0.01]), 9)
    units = find_drift(Series(series.unit, days, series.value, series.variance), None).units
    assert [[each.index for each in unit.changes] for unit in units] == [[5]] + [[]] * 8


def test_a_change_on_half_of_the_units_is_not_shared():
    assert not find_drift(monthly(*[0.2 * (VISITS >= 5)] * 8), None).shared


def test_a_wearing_unit_falls_due_first():
    drift = find_drift(monthly(-0.03 * VISITS), None)
    assert not any(due_units(drift, 9 * MONTH + 1))
    assert due_units(drift, 12 * MONTH) == (True,) + (False,) * 8
    assert drift.units[0].wear.rate * MONTH == pytest.approx(-0.03, abs=0.004)


def test_the_sweep_falls_to_a_plateau_at_the_true_count():
    series = monthly(0.2 * (VISITS >= 3), 0.3 * (VISITS >= 6))
    drift = find_drift(series, None)
    sweep = drift.sweep
    assert np.all(np.diff(sweep.mean_changes) < 0) and sweep.mean_changes[-1] == 0
    assert sweep.mean_changes[sweep.betas.index(sweep.plateau[0])] == pytest.approx(2 / 10)
    assert not any(unit.changes for unit in find_drift(series, None, beta=sweep.betas[-1] + 1).units)


def test_a_low_beta_finds_more_but_calls_no_more_real():
    units = find_drift(monthly(), None, beta=0.5).units
    assert any(unit.doubtful for unit in units) and not any(unit.changes for unit in units)


def test_single_calibrations_say_nothing():
    drift = find_drift(monthly([0.0], [0.1], steady=0), None)
    assert [unit.verdict for unit in drift.units] == ["too few"] * 2
    assert drift.sweep is None and due_units(drift, 100) == (None, None)


@pytest.mark.parametrize("step_at", [None, 9])
def test_follow_honours_every_real_step(step_at):
    checked = 0
    for cluster in clusters(replace(TEN_VISITS, step=(0.05, 0.4), step_at=step_at), 25, 0):
        levels = follow(cluster.series, None).level
        for unit, level in zip(find_drift(cluster.series, None).units, levels, strict=True):
            if unit.changes:
                now = unit.segments[-1].values[1]
                without = now - np.log1p(unit.changes[-1].percent / 100)
                assert abs(level - now) < abs(level - without)
                checked += 1
    assert checked > 50

"""The plan of rounds, and the moves between them."""

from collections import Counter

import pytest
from truth import STANDARDS

from pioreactor_calibration_shrinkage.measuring.rounds import moves, plan_rounds


def plan(units, standards=STANDARDS, sets=1, full=2):
    names = [f"unit{number:03}" for number in range(units)]
    return plan_rounds(names[:full], names[full:], standards, sets)


@pytest.mark.parametrize(
    ("units", "sets", "rounds", "readings"),
    [(16, 1, 9, 56), (2, 1, 7, 14), (100, 1, 51, 308), (100, 4, 15, 308)],
)
def test_how_long_it_takes(units, sets, rounds, readings):
    made = plan(units, sets=sets)
    assert (len(made), sum(map(len, made))) == (rounds, readings)


@pytest.mark.parametrize("vials", [3, 4, 6, 7, 11, 30])
@pytest.mark.parametrize("sets", [1, 2, 5])
@pytest.mark.parametrize("full", [0, 1, 2, 4])
def test_every_unit_sees_three_vials_or_all_and_the_moves_can_be_made_one_by_one(vials, sets, full):
    for units in (max(full, 1), 5, 8, 16, 17, 100):
        made, bench = plan(units, range(vials), sets, full), {}
        seen = Counter(unit for unit, _ in {(unit, vial.od) for each in made for unit, vial in each.items()})
        assert sorted(seen.values()) == [3] * (units - full) + [vials] * full
        for placed in made:
            assert max(vial.set for vial in placed.values()) <= sets
            for move in moves(dict(bench), placed):
                assert bench.pop(move.source) == move.vial if move.source else move.vial not in bench.values()
                assert move.target not in bench
                bench |= {move.target: move.vial} if move.target else {}
            assert bench == placed

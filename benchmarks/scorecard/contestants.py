"""The plugin, its alternatives, and the host's way of using what they write."""

import contextlib
import io
import os
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np

from .clusters import Draw, Points

HOME = tempfile.TemporaryDirectory()
Path(HOME.name, "config.ini").write_text(
    "[cluster.topology]\nleader_hostname=localhost\nleader_address=127.0.0.1\n"
    "[mqtt]\nbroker_address=127.0.0.1\n"
    f"[storage]\ntemporary_cache={HOME.name}/t.sqlite\npersistent_cache={HOME.name}/p.sqlite\n"
    f"[logging]\nlog_file={HOME.name}/log\n"
)
os.environ["DOT_PIOREACTOR"] = HOME.name  # the host reads its config on import

import msgspec  # noqa: E402
from pioreactor import exc, structs  # noqa: E402
from pioreactor.utils.splines import spline_fit  # noqa: E402

Calibration = structs.CalibrationBase
NO_INVERSE = (exc.NoSolutionsFoundError, exc.SolutionBelowDomainError, exc.SolutionAboveDomainError)


# ---- the host's side -------------------------------------------------------------------------------


def host_curve(device: str, x: np.ndarray, y: np.ndarray) -> structs.CalibrationCurveData:
    if device.endswith("pump"):
        return structs.PolyFitCoefficients([float(x @ y / (x @ x)), 0.0])
    return spline_fit(x.tolist(), y.tolist())


def host_calibration(device: str, unit: str, visit: int, points: Points) -> Calibration:
    common = {
        "calibration_name": f"{device}-cal-{visit}",
        "calibrated_on_pioreactor_unit": unit,
        "created_at": datetime(2026, 3, 2, tzinfo=UTC) + timedelta(weeks=3 * visit),
        "curve_data_": host_curve(device, *points),
        "recorded_data": {"x": points[0].tolist(), "y": points[1].tolist()},
    }
    if device.endswith("pump"):
        return structs.SimplePeristalticPumpCalibration(hz=250.0, dc=100.0, voltage=12.0, **common)
    if device == "stirring":
        return structs.SimpleStirringCalibration(pwm_hz=200.0, voltage=5.0, **common)
    return structs.OD600Calibration(ir_led_intensity=80.0, angle="90", pd_channel="2", **common)


def use(calibration: Calibration, signal: float) -> float:
    """Invert as the host's jobs do: OD falls back on the nearer recorded extreme, the others raise."""
    bounded = isinstance(calibration, structs.ODCalibration)
    try:
        return calibration.y_to_x(signal, enforce_bounds=bounded)
    except NO_INVERSE:
        if not bounded:
            return 0.0
        pairs = sorted(zip(calibration.recorded_data["y"], calibration.recorded_data["x"], strict=True))
        return min(pairs[0], pairs[-1], key=lambda pair: abs(pair[0] - signal))[1]


def error(draw: Draw, calibrations: dict[str, Calibration]) -> float:
    per_unit = []
    for unit, (x, y) in draw.unseen.items():
        estimate = np.array([use(calibrations[unit], float(signal)) for signal in y])
        per_unit.append(np.mean(np.abs(estimate - x) / (x + 0.05 * np.ptp(draw.seen[unit][-1][0]))))
    return 100 * float(np.mean(per_unit))


# ---- contestants -----------------------------------------------------------------------------------


def own(draw: Draw) -> dict[str, Calibration]:
    return {u: host_calibration(draw.device, u, len(h) - 1, h[-1]) for u, h in draw.seen.items()}


def with_curves(draw: Draw, curves: list) -> dict[str, Calibration]:
    return {
        u: msgspec.structs.replace(c, curve_data_=k)
        for (u, c), k in zip(own(draw).items(), curves, strict=True)
    }


def joined(draw: Draw) -> dict[str, Calibration]:
    x, y = np.concatenate([np.array(history[-1]) for history in draw.seen.values()], axis=1)
    return with_curves(draw, [host_curve(draw.device, x, y)] * len(draw.seen))


def blog(draw: Draw) -> dict[str, Calibration]:
    designs = [np.vander(history[-1][0], 4) for history in draw.seen.values()]
    gram = np.array([design.T @ design for design in designs])
    moment = np.array([design.T @ h[-1][1] for design, h in zip(designs, draw.seen.values(), strict=True)])
    n = len(designs)
    scales, pull, ridge = np.ones(n), 5 / n, 0.05 / n / 4
    for _ in range(500):
        w = np.linalg.solve(np.tensordot(scales**2, gram, 1) + ridge * np.eye(4), scales @ moment)
        scales = (moment @ w + pull) / (gram @ w @ w + pull)
    return with_curves(draw, [structs.PolyFitCoefficients((scale * w).tolist()) for scale in scales])


def plugin(draw: Draw) -> dict[str, Calibration]:
    result = own(draw)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in"), Path(folder, "out")
        for unit, history in draw.seen.items():
            (source / unit / draw.device).mkdir(parents=True)
            for visit, points in enumerate(history):
                calibration = host_calibration(draw.device, unit, visit, points)
                path = source / unit / draw.device / f"{calibration.calibration_name}.yaml"
                path.write_bytes(msgspec.yaml.encode(calibration))
        run_plugin(["--device", draw.device, "--from", str(source), "--out", str(target), "--yes"])
        for unit in draw.seen:
            for path in target.glob(f"{unit}/{draw.device}/*.yaml"):
                result[unit] = msgspec.yaml.decode(path.read_bytes(), type=type(result[unit]))
    return result


def run_plugin(arguments: list[str]) -> None:
    found = entry_points(group="console_scripts", name="pio-shrinkage")
    if not found:
        sys.exit("pio-shrinkage is not installed in this environment")
    printed, sys.argv = io.StringIO(), ["pio-shrinkage", *arguments]
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            status = next(iter(found)).load()()
    except SystemExit as stop:
        status = stop.code
    if status:
        sys.exit(f"{printed.getvalue()}\npio-shrinkage exited with status {status}")

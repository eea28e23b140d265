import json
import re

import pytest
import rig


class Operator:
    """Someone at the leader of three workers, each with an active od90 calibration named "own"."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.units = cluster.workers[:3]
        cluster.enlist(*self.units)
        for unit in self.units:
            self.calibrate(unit, "own")

    def calibrate(self, unit, name, **fields):
        signal = [(1 + int(unit[-2:]) / 20) * y for y in (0.1, 0.45, 0.8)]  # or they would count as copies
        self.cluster.add(unit, "od90", rig.document("od90", name, [0, 0.5, 1], signal, **fields))

    def start(self, *arguments):
        return self.cluster.start("pio", "calibrations", "shrinkage", "--device", "od", *arguments)

    def preview(self, *arguments):
        """Start a run, and return once it waits for its answer."""
        process = self.start(*arguments)
        process.stdin.write("\n\n")
        process.stdin.flush()
        asked = ""
        while not re.search(r"Save \d+ new calibrations", asked):  # the question ends in no line break
            letter = process.stderr.read(1)
            assert letter, asked
            asked += letter
        return process

    def finish(self, process, answers=""):
        """The exit status, and all that was printed with the wrapping taken out."""
        output = " ".join(" ".join(process.communicate(answers, timeout=120)).split())
        assert "Traceback" not in output
        return process.returncode, output

    def push(self, *arguments):
        return self.finish(self.start("--yes", *arguments))

    def undo(self, *arguments, answers=""):
        return self.finish(
            self.cluster.start("pio", "calibrations", "shrinkage", "undo", *arguments), answers
        )

    def runs(self):
        """Oldest first."""
        return json.loads(self.cluster.run("pio-shrinkage", "history", "--json").stdout)["runs"][::-1]

    def active(self):
        return [self.cluster.active(unit).get("od90") for unit in self.units]

    def journal(self):
        return self.cluster.journal_folder / "journal.jsonl"

    def stall(self, *arguments):
        """Start a run with worker01's huey stopped, and return once only that write is outstanding."""
        self.cluster.pause("huey", "worker01")
        process = self.start("--yes", "--label", "a", "--activate", *arguments)
        rig.wait_for("the other workers", lambda: self.active()[1:] == ["shrunk-a-own"] * 2)
        rig.wait_for("the write to be queued", lambda: self.cluster.queued("worker01"))
        return process

    def let_late_file_arrive(self):
        self.cluster.resume("huey", "worker01")
        path = self.cluster.path("worker01", "od90", "shrunk-a-own")
        rig.wait_for("the late file", lambda: path.exists() and path.stat().st_size)


@pytest.fixture
def operator(cluster):
    return Operator(cluster)

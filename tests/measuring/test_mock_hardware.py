"""The rig's mock hardware gives the host's own OD job the signals that a test asks for."""

import json

import pytest
import rig


def test_the_od_job_reports_what_each_photodiode_is_shown(leader_python):
    with rig.start_cluster(leader_python, 1, hardware=True, xr=["worker01"]) as cluster:
        cluster.shine("worker01", od45=0.5, od90=0.21, od135=0.1)
        result = cluster.pio("run", "od_reading", "--snapshot", unit="worker01")
    seen = {each["angle"]: each["od"] for each in json.loads(result.stdout)["ods"].values()}
    assert seen == pytest.approx({"45": 0.5, "90": 0.21, "135": 0.1})

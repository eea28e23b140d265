calibration_type: od600
calibration_name: shrunk-june-own
calibrated_on_pioreactor_unit: worker02
created_at: 2027-01-02 15:02:52+00:00
curve_data_:
  type: spline
  knots:
  - -0.05
  - 0.0
  - 0.47916666666666663
  - 1.0
  - 1.05
  coefficients:
  - - 0.004873860814940512
    - 0.9863279117854867
    - 0.0
    - 0.0
  - - 0.05419025640421485
    - 0.9898875824298915
    - -0.17268481703286917
    - 0.010900906356964599
  - - 0.4900621207494784
    - 0.8319065331156246
    - -0.17043064288670592
    - 0.030332907762609187
  - - 0.8814000900840557
    - 0.6814778182423803
    - 0.0
    - 0.0
x: OD600
y: Voltage
recorded_data:
  x:
  - 0.0
  - 0.1
  - 0.25
  - 0.5
  - 0.75
  - 1.0
  y:
  - 0.0544
  - 0.1502
  - 0.2928
  - 0.5094
  - 0.7085
  - 0.872
ir_led_intensity: 70.0
pd_channel: '2'
angle: '90'
shrinkage:
  source: own
  earlier: []
  sources:
    worker01: own
    worker02: own
    worker03: own
  units_pooled: 3
  settings:
    model: auto
    degree: auto
    lambda_a: 0.00173
    operator_error_percent: 0.0
  scale: 0.99883
  points_dropped: []
  points_added: []
  run: 270102-afb4
  version: 2.0.0

calibration_type: od600
calibration_name: shrunk-june-own
calibrated_on_pioreactor_unit: worker01
created_at: 2027-01-02 15:02:52+00:00
curve_data_:
  type: poly
  coefficients:
  - 0.0036071852159414493
  - 0.02180872058328874
  - -0.17991654155689898
  - 0.9019682669055077
  - 0.05107124082732645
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
  - 0.0506
  - 0.1405
  - 0.2658
  - 0.459
  - 0.6336
  - 0.8003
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
  scale: 0.901629
  points_dropped: []
  points_added: []
  run: 270102-afb4
  version: 2.0.0

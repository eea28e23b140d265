calibration_type: od600
calibration_name: shrunk-june-own
calibrated_on_pioreactor_unit: worker03
created_at: 2027-01-02 15:02:52+00:00
curve_data_:
  type: spline
  knots:
  - -0.05
  - 0.0
  - 0.23125
  - 0.47916666666666663
  - 1.0
  - 1.05
  coefficients:
  - - 0.006184755108665632
    - 1.0728145175584896
    - 0.0
    - 0.0
  - - 0.059825480986590115
    - 1.0766799538850211
    - -0.2031119679415959
    - 0.08325462697329616
  - - 0.2989755550788859
    - 0.9960971825002884
    - -0.13267607811984305
    - -0.03929950562280109
  - - 0.5371711907762388
    - 0.9230656023710165
    - -0.15182610405015948
    - -0.017858774763428842
  - - 0.9742258802599916
    - 0.75470279724466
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
  - 0.06
  - 0.1661
  - 0.314
  - 0.558
  - 0.7712
  - 0.9829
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
  scale: 1.099622
  points_dropped: []
  points_added: []
  run: 270102-afb4
  version: 2.0.0

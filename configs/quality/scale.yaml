# The nuclei look too large, or too small, if that sum is above zero. Written by benchmarks/fit_scale.py.
large:
  area_um2: 1.901
  major_axis_um: 3.244
  minor_axis_um: 3.996
  eccentricity: 0.976
  solidity: -32.207
  haematoxylin_od: -0.914
  eosin_od: -8.055
  crowd: -1.409
  octave_1: 11.396
  octave_2: 9.252
  octave_3: -0.653
  octave_4: -0.607
  constant: 2.064
small:
  area_um2: -2.325
  major_axis_um: -4.231
  minor_axis_um: -4.564
  eccentricity: -5.204
  solidity: -32.56
  haematoxylin_od: 0.429
  eosin_od: 8.72
  crowd: 1.004
  octave_1: -13.574
  octave_2: 2.625
  octave_3: 0.469
  octave_4: -0.979
  constant: 53.487

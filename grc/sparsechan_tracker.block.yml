id: sparsechan_tracker
label: Channel Tracker
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: opt
  label: Options
  dtype: raw
  default: None
  hide: ${ 'part' if opt is None else 'none' }
- id: antennas
  label: Antennas
  dtype: raw
  default: '1'
  hide: ${ 'part' if antennas == 1 else 'none' }
- id: max_senders
  label: Max Senders
  dtype: int
  default: '64'
  hide: part

inputs:
- id: estimate
  domain: message

outputs:
- id: estimate
  domain: message

asserts:
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }
- >-
  ${ isinstance(antennas, sparsechan.antenna_array) or antennas in range(1, 17)
  # Antennas is a count up to 16, or the ID of an Antenna Array block }
- >-
  ${ 1 <= max_senders <= 4096
  # Max Senders is from 1 to 4096 }

templates:
  imports: from gnuradio import sparsechan
  make: sparsechan.tracker(${opt or None}, ${antennas or 1}, ${max_senders})
  callbacks:
  - set_options(${opt or None})

documentation: |-
  Follows each sender's channel from frame to frame. It aligns the frames in delay, phase and level, learns the paths across them, and gives each path's Doppler shift.

  Input
    estimate: the estimate port of a Sparse Channel estimator, equalizer or receiver.
  Output
    estimate: the same messages with the tracked response and paths, each path's Doppler shift (doppler_hz) and a number that it keeps (path_ids). Any sink of estimates takes them.

  Options: those of the block that estimates. With a Calibration, both must have it.
  Antennas: the ID of that block's Antenna Array, for the paths' angles.
  Max Senders: beyond so many, the one that has been silent longest is forgotten.

  When the block that estimates has no sample rate, doppler takes the place of doppler_hz, in cycles per item of its input.

file_format: 1

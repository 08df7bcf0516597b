id: sparsechan_antenna_array
label: Antenna Array
category: '[Sparse Channel]'
flags: [show_id, python]

parameters:
- id: positions
  label: Positions (wavelengths)
  dtype: raw
  default: 0, 0.5
- id: gains
  label: Channel Gains
  dtype: raw
  default: None
  hide: ${ 'part' if gains is None else 'none' }

value: ${ sparsechan.antenna_array(positions, gains) }

templates:
  imports: from gnuradio import sparsechan
  var_make: self.${id} = ${id} = sparsechan.antenna_array((${positions}), (${gains or None}))

documentation: |-
  Where the antennas of one receiver stand. Give its ID as Antennas to a receiving block, which then has an input for each, and finds the angle of each path.

  Positions: in wavelengths, for up to 16 antennas in a line or a plane. Each is x, (x, y) or (x, y, z): x to the right, y ahead and z up. Angles count from ahead, and are positive to the right.
  Channel Gains: the complex gain of each receiver channel, its cable included. None is 1 for all.

  The channels must share one oscillator and one sample clock. Neither field can change while the flowgraph runs.

file_format: 1

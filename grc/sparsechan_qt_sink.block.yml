id: sparsechan_qt_sink
label: QT GUI Channel Sink
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: name
  label: Name
  dtype: string
  default: '""'
  hide: ${ 'none' if name else 'part' }
- id: fmt
  label: Frame Format
  dtype: raw
  default: None
  hide: part
- id: sender
  label: Sender
  dtype: string
  default: '""'
  hide: ${ 'none' if sender else 'part' }
- id: history
  label: History (s)
  dtype: real
  default: '10'
- id: update_time
  label: Update Period (s)
  category: Advanced
  dtype: real
  default: '0.1'
  hide: part
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- id: estimate
  domain: message

asserts:
- >-
  ${ fmt is None or isinstance(fmt, sparsechan.frame_format)
  # Frame Format is the ID of a Frame Format block, or None }
- >-
  ${ 0.001 <= update_time <= history / 2
  # Update Period is from 1 ms to half of History }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    <% win = 'self._%s_win' % id %>\
    sparsechan.qt_sink(fmt=${fmt}, history=${history}, update_time=${update_time}, name=${name}, sender=${sender})
    ${win} = self.${id}.qwidget()
    ${gui_hint() % win}

documentation: |-
  Shows the channel: its paths over delay, its frequency response, the paths over time, and the carrier offset and SNR over time. Behind a Channel Tracker it adds delay against Doppler, and with an Antenna Array delay against angle.

  Input
    estimate: the estimate port of a Sparse Channel estimator, equalizer or receiver.

  Delays are in seconds and frequencies in Hz when the block that estimates has a sample rate, and else in samples and carriers.

  Frame Format: optional. The response is drawn on its carriers, and on all that the frame measured.
  Sender: the address or the cell to show at first. Blank is the clearest, for as long as it is heard; a list in the window has the others.
  History: how far back the plots over time reach.
  Update Period: each redraw shows the latest valid frame. The others are passed over, so the flowgraph never waits.

file_format: 1

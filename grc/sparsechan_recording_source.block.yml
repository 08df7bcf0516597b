id: sparsechan_recording_source
label: Recording Source
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
- id: sample_format
  label: Sample Format
  dtype: string
  default: ''
  options: ['', cf32, ci16, sc16q11, ci8, cu8, rf32]
  option_labels: [From the file, cf32 (File Sink), ci16 (UHD), sc16q11 (bladeRF), ci8 (HackRF),
    cu8 (RTL-SDR), rf32 (real)]
  hide: ${ 'none' if sample_format else 'part' }
- id: samp_rate
  label: Sample Rate
  dtype: raw
  default: None
  hide: ${ 'part' if samp_rate is None else 'none' }
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
- id: channel
  label: Channel
  dtype: raw
  default: None
  hide: ${ 'part' if channel is None else 'none' }
- id: antennas
  label: Antennas
  dtype: int
  default: '1'
  hide: ${ 'part' if antennas == 1 else 'none' }
- id: swap_iq
  label: Swap I and Q
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'none' if swap_iq else 'part' }

outputs:
- label: out
  domain: stream
  dtype: complex
  multiplicity: ${antennas}

asserts:
- >-
  ${ bool(path)
  # choose a File }
- >-
  ${ samp_rate is None or samp_rate > 0
  # Sample Rate is in Hz, or None }
- >-
  ${ channel is None or isinstance(channel, (list, tuple, range)) or (isinstance(channel, int) and channel >= 0)
  # Channel counts from 0, or is a list, or None }
- >-
  ${ 1 <= antennas <= 16
  # Antennas is a count up to 16 }

templates:
  imports: from gnuradio import sparsechan
  make: >-
    sparsechan.recording_source(${path}, format=${sample_format}, samp_rate=${samp_rate or None},
    repeat=${repeat}, channel=(${channel or None}), swap_iq=${swap_iq}, antennas=${antennas})

documentation: |-
  Plays any recording that gr_sparsechan reads: SigMF, WAV, .npy, a File Meta Sink's file, or raw samples.

  Output: complex samples, with integers scaled to ±1. They come as fast as they are taken, so add a Throttle to watch them. The first, and the first after each gap or retune, has those of the tags rx_time, rx_rate and rx_freq that the recording states.

  Sample Format: for raw samples whose name does not tell. Any SigMF datatype may be typed in.
  Sample Rate: in Hz. None takes the recording's.
  Channel: which of several to play, from 0, or a list of them. None plays all, but two real channels are I and Q. One real channel comes out with no imaginary part: set Real-Valued Input in the receiver.
  Antennas: how many channels are played. Each has an output.
  Swap I and Q: for a recording that has Q first, and so a mirrored spectrum.

file_format: 1

id: sparsechan_log_sink
label: Channel Log Sink
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: estimates.csv
- id: append
  label: Existing File
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Replace, Append]
  hide: part

inputs:
- id: estimate
  domain: message

asserts:
- >-
  ${ path.lower().endswith(('.csv', '.jsonl', '.ndjson', '.json', '.npz'))
  # the file's ending chooses the format }
- >-
  ${ not (append == 'True' and path.lower().endswith('.npz'))
  # an .npz file cannot be added to }

templates:
  imports: from gnuradio import sparsechan
  make: sparsechan.log_sink(${path}, append=${append})

documentation: |-
  Writes channel estimates to a file, in the formats of gr_sparsechan --output.

  Input
    estimate: the estimate port of a Sparse Channel estimator, equalizer or receiver.

  File: its ending chooses the format.
    .csv: a row for each frame, with all but the frequency response.
    .jsonl: a JSON object for each frame, with the frequency response.
    .npz: a NumPy array for each field.

  Existing File: Replace keeps the old file until the flowgraph stops. Append is for .csv and .jsonl, and follows the old file's columns.

  Delays are in samples, cfo in carrier spacings, cfo_hz in Hz. Like a File Sink, this block holds the flowgraph up rather than lose an estimate. The file can be read at any time, and however the program ends.

file_format: 1

id: sparsechan_options
label: Estimator Options
category: '[Sparse Channel]'
flags: [show_id, python]

parameters:
- id: prior
  label: Prior
  dtype: raw
  default: sparsechan.prior.adaptive
  options: [sparsechan.prior.adaptive, sparsechan.prior.laplace, sparsechan.prior.ridge,
    sparsechan.prior.none]
  option_labels: [Adaptive, Laplace, Ridge, None (ML)]
- id: max_cfo
  label: Max Offset (carriers)
  dtype: raw
  default: None
  hide: ${ 'part' if max_cfo is None else 'none' }
- id: delay_range
  label: Delay Range (samples)
  dtype: raw
  default: None
  hide: ${ 'part' if delay_range is None else 'none' }
- id: calibration
  label: Calibration
  dtype: file_open
  default: ''
  hide: ${ 'none' if calibration else 'part' }
- id: threads
  label: Threads
  dtype: int
  default: '1'
  hide: ${ 'part' if threads == 1 else 'none' }
- id: tau
  label: Prior Scale (tau)
  dtype: raw
  default: None
  category: Advanced
  hide: part
- id: tau_rule
  label: Rule for Tau
  dtype: raw
  default: sparsechan.tau_rule.ml
  options: [sparsechan.tau_rule.ml, sparsechan.tau_rule.empirical_bayes]
  option_labels: [From the ML Fit, Empirical Bayes]
  category: Advanced
  hide: part
- id: noise_var
  label: Noise Variance
  dtype: raw
  default: None
  category: Advanced
  hide: part
- id: track
  label: Track Changes
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  category: Advanced
  hide: part
- id: max_iterations
  label: Max Iterations
  dtype: raw
  default: None
  category: Advanced
  hide: part
- id: tolerance
  label: Tolerance
  dtype: raw
  default: None
  category: Advanced
  hide: part

value: ${ sparsechan.options(prior, tau, noise_var, tau_rule, max_cfo, delay_range, track, max_iterations, tolerance, threads, calibration or None) }

# Brackets make 0,5,20 one argument. The callback has no keywords: Companion would take them for
# the flowgraph's variables.
templates:
  imports: from gnuradio import sparsechan
  var_make: |-
    self.${id} = ${id} = sparsechan.options(
        prior=(${prior or None}),
        tau=(${tau or None}),
        noise_var=(${noise_var or None}),
        tau_rule=(${tau_rule or None}),
        max_cfo=(${max_cfo or None}),
        delay_range=(${delay_range or None}),
        track=(${track or None}),
        max_iterations=(${max_iterations or None}),
        tolerance=(${tolerance or None}),
        threads=(${threads or None}),
        calibration=(${calibration} or None))
  callbacks:
  - >-
    self.set_${id}(sparsechan.options(
    (${prior or None}),
    (${tau or None}),
    (${noise_var or None}),
    (${tau_rule or None}),
    (${max_cfo or None}),
    (${delay_range or None}),
    (${track or None}),
    (${max_iterations or None}),
    (${tolerance or None}),
    (${threads or None}),
    (${calibration} or None)))

documentation: |-
  Choices of method for the Sparse Channel blocks. The defaults need no tuning, so most flowgraphs do not need this block. A value of None is found from the data.

  Prior: Adaptive finds paths at any delay. The others put taps on the sample grid: Laplace with exact zeros, Ridge with one variance for all, None by maximum likelihood.
  Max Offset: the largest carrier offset, in carrier spacings. A frame beyond it is not valid.
  Delay Range: earliest, latest delay searched, in samples.
  Calibration: an .npz or .jsonl log of frames received over a cable. Paths are then those of the air alone, without the radios' filters.
  Threads: frames estimated at once. The results do not depend on it.

  Advanced
    Prior Scale: for Laplace and Ridge, in standard deviations of the noise.
    Rule for Tau: how a Prior Scale of None is found: once, or anew in each iteration.
    Noise Variance: of one frequency-domain cell.
    Track Changes: follow sample-clock offset, phase noise and Doppler within a frame.
    Max Iterations, Tolerance: EM stops after so many rounds, or once its remaining error is this share of the estimate's variance.

  All but Threads can change while the flowgraph runs.

file_format: 1

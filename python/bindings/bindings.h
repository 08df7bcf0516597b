// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pybind11/pybind11.h>

namespace gr::sparsechan::python {

//! frame_format, antenna_array, options and their enumerations.
void bind_settings(pybind11::module_& module);
//! estimator, equalizer and pilot_tagger.
void bind_symbol_blocks(pybind11::module_& module);
//! The NumPy function `estimate`.
void bind_estimate(pybind11::module_& module);
//! The paper's general model and fit_linear.
void bind_models(pybind11::module_& module);
//! frame_sync and ofdm_rx.
void bind_receivers(pybind11::module_& module);
void bind_wifi(pybind11::module_& module);
//! lte_rx, nr_rx, dab_rx, dvbt_rx and layout_rx.
void bind_continuous(pybind11::module_& module);
//! tracker and channel_tracker.
void bind_tracking(pybind11::module_& module);
//! to_dict, and arrays as JSON.
void bind_pdu_values(pybind11::module_& module);
//! The queue behind the Python sinks.
void bind_pdu_queue(pybind11::module_& module);
void bind_python_source(pybind11::module_& module);

} // namespace gr::sparsechan::python

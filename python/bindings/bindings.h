// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pybind11/pybind11.h>

namespace gr::sparsechan::python {

//! frame_format, options, estimate and the blocks that take symbols.
void bind_frames(pybind11::module_& module);
//! The paper's general model and fit_linear.
void bind_models(pybind11::module_& module);
//! frame_sync and ofdm_rx.
void bind_receivers(pybind11::module_& module);
void bind_wifi(pybind11::module_& module);
//! to_dict, and the queue behind the Python sinks.
void bind_sinks(pybind11::module_& module);

} // namespace gr::sparsechan::python

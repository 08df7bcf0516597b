// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pybind11/pybind11.h>

//! The parts of bind_frames.
namespace gr::sparsechan::python {

//! frame_format, options and their enumerations.
void bind_settings(pybind11::module_& module);
//! estimator, equalizer and pilot_tagger.
void bind_symbol_blocks(pybind11::module_& module);
//! The NumPy function `estimate`.
void bind_estimate(pybind11::module_& module);

} // namespace gr::sparsechan::python

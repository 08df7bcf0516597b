// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pybind11/pybind11.h>

//! The parts of bind_frames.
namespace gr::sparsechan::python {

//! frame_format, options and their enumerations.
void bind_settings(pybind11::module_& module);

} // namespace gr::sparsechan::python

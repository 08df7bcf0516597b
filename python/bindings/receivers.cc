// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"

namespace gr::sparsechan::python {

void bind_receivers(pybind11::module_&) {}

} // namespace gr::sparsechan::python

// SPDX-License-Identifier: GPL-3.0-or-later
#include "frames.h"
#include "bindings.h"

namespace gr::sparsechan::python {

void bind_frames(pybind11::module_& module)
{
    bind_settings(module);
    bind_symbol_blocks(module);
    bind_estimate(module);
}

} // namespace gr::sparsechan::python

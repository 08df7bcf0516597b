// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"

PYBIND11_MODULE(sparsechan_python, module)
{
    using namespace gr::sparsechan::python;

    // The blocks' base classes are registered there.
    pybind11::module_::import("gnuradio.gr");

    module.attr("__version__") = SPARSECHAN_VERSION;
    bind_settings(module);
    bind_symbol_blocks(module);
    bind_estimate(module);
    bind_models(module);
    bind_receivers(module);
    bind_wifi(module);
    bind_continuous(module);
    bind_tracking(module);
    bind_pdu_values(module);
    bind_pdu_queue(module);
    bind_python_source(module);
}

// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/wifi_rx.h>
#include <gnuradio/sparsechan/wifi_waveform.h>

namespace py = pybind11;

namespace gr::sparsechan::python {

void bind_wifi(py::module_& module)
{
    module.def("wifi_waveform", &wifi_waveform, py::arg("samp_rate") = 20e6,
               R"(802.11a, g and p, for frame_sync.

A frame starts at its long training field, which is read as two sync words.)");

    py::class_<wifi_rx, receiver, gr::block, gr::basic_block, wifi_rx::sptr>(
        module, "wifi_rx", R"(Receives 802.11a, g and p, and estimates each frame's channel.

The input is one channel, sampled at its own width: samp_rate is 20e6, or 10e6 for 802.11p.

Message ports:
  frames    each MAC frame whose FCS is right, FCS included, with its estimate's dictionary
  estimate  a PDU for every frame with a plausible SIGNAL field, with crc_ok, standard and,
            where they are known, rate_mbps, length and sender
  symbols   each frame's equalized data cells

The estimate of an 802.11n or later frame comes from its legacy preamble alone.)")
        .def(py::init([](given samp_rate, given opt) {
                 return wifi_rx::make(to_real(samp_rate, "samp_rate"), to_options(opt));
             }),
             py::arg("samp_rate") = 20e6, py::arg("opt") = py::none());
}

} // namespace gr::sparsechan::python

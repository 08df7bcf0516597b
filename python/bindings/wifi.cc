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
        module, "wifi_rx", R"(Receives 802.11a, g, p, n and ac, and estimates each frame's channel.

samp_rate    the input's, in Hz
opt          the estimator's options
freq_offset  where the channel's centre is in the input, in Hz
bandwidth    the channel's width, up to 80e6; None: the widest of 20e6, 10e6 and 5e6 whose carriers
             fit, or samp_rate when that is below 5e6
real_valued  the input has no imaginary part, and freq_offset is its carrier
antennas     their count, or an antenna_array; each has an input

Message ports:
  frames    each MAC frame whose FCS is right, FCS included, with its estimate's dictionary
  estimate  a PDU for every frame with a plausible SIGNAL field, with crc_ok, standard and,
            where they are known, rate_mbps, mcs, length and sender
  symbols   each frame's equalized data cells
  bytes     each MAC frame that was decoded, even if its FCS is wrong

An 802.11n or ac frame's estimate has a port for each space-time stream. Decoding several streams
takes as many antennas. That of an 802.11ax or later frame comes from its legacy preamble alone.)")
        .def(py::init([](given samp_rate, given opt, given freq_offset, given bandwidth,
                         given real_valued, given antennas) {
                 return wifi_rx::make(to_real(samp_rate, "samp_rate"), to_options(opt, antennas),
                                      to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("samp_rate") = 20e6, py::arg("opt") = py::none(), py::arg("freq_offset") = 0.0,
             py::arg("bandwidth") = py::none(), py::arg("real_valued") = false,
             py::arg("antennas") = 1);
}

} // namespace gr::sparsechan::python

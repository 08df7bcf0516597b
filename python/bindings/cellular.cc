// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/lte_rx.h>
#include <gnuradio/sparsechan/nr_rx.h>

namespace py = pybind11;

namespace gr::sparsechan::python {
namespace {

template <class Block>
void bind_receiver(py::module_& module, const char* name, double usual_rate, const char* help)
{
    py::class_<Block, receiver, gr::block, gr::basic_block, typename Block::sptr>(module, name,
                                                                                  help)
        .def(py::init([](given samp_rate, given opt, given freq_offset, given center_freq,
                         given antennas) {
                 return Block::make(to_real(samp_rate, "samp_rate"), to_options(opt, antennas),
                                    to_real(freq_offset, "freq_offset"),
                                    unless_none(to_real, center_freq, "center_freq"));
             }),
             py::arg("samp_rate") = usual_rate, py::arg("opt") = py::none(),
             py::arg("freq_offset") = 0.0, py::arg("center_freq") = py::none(),
             py::arg("antennas") = 1);
}

} // namespace

void bind_cellular(py::module_& module)
{
    bind_receiver<lte_rx>(module, "lte_rx", 1.92e6,
                          R"(Follows every cell of an LTE carrier, and estimates its channel.

samp_rate    the input's, in Hz; any from 1.095e6 on
opt          the estimator's options
freq_offset  where the carrier's centre is in the input, in Hz
center_freq  the input's on the air, which bounds the offset; None: from rx_freq tags, if any
antennas     their number, or an antenna_array; each has an input

Message port:
  estimate  a PDU for each cell's radio frame, with cell_id, duplex, cyclic_prefix, n_rb,
            phich_duration, phich_resource, frame_number and crc_ok)");

    bind_receiver<nr_rx>(
        module, "nr_rx", 7.68e6,
        R"(Follows each beam of the 5G NR cells in its input, and estimates its channel.

samp_rate    the input's, in Hz; from 3.6e6 on, and from 7.68e6 for 30 kHz carriers
opt          the estimator's options
freq_offset  where a block is expected in the input, in Hz; all the input is searched anyway
center_freq  the input's on the air, which makes cfo_hz precise; None: from rx_freq tags, if any
antennas     their number, or an antenna_array; each has an input

Message port:
  estimate  a PDU for each synchronisation block, with cell_id, ssb_index, frame_number,
            half_frame, crc_ok, spacing_hz, ssb_offset_hz, ssb_freq_hz and the MIB's fields)");
}

} // namespace gr::sparsechan::python

// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/dab_rx.h>
#include <gnuradio/sparsechan/dvbt_rx.h>
#include <gnuradio/sparsechan/layout_rx.h>

namespace py = pybind11;

namespace gr::sparsechan::python {

void bind_broadcast(py::module_& module)
{
    py::class_<dab_rx, receiver, gr::block, gr::basic_block, dab_rx::sptr>(
        module, "dab_rx", R"(Follows a DAB or DAB+ ensemble in mode I, and estimates its channel.

samp_rate    the input's, in Hz
opt          the estimator's options
freq_offset  where the ensemble's centre is in the input, in Hz
bandwidth    the signal's own sample rate; None: 2.048e6
real_valued  the input has no imaginary part, and freq_offset is its carrier
antennas     their number, or an antenna_array; each has an input

Message ports:
  estimate  a PDU for every frame, with crc_ok and, where they were read, ensemble_id and cif_count
  symbols   each frame's equalized cells)")
        .def(py::init([](given samp_rate, given opt, given freq_offset, given bandwidth,
                         given real_valued, given antennas) {
                 return dab_rx::make(to_real(samp_rate, "samp_rate"), to_options(opt, antennas),
                                     to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("samp_rate") = 2.048e6, py::arg("opt") = py::none(),
             py::arg("freq_offset") = 0.0, py::arg("bandwidth") = py::none(),
             py::arg("real_valued") = false, py::arg("antennas") = 1);

    py::class_<dvbt_rx, receiver, gr::block, gr::basic_block, dvbt_rx::sptr>(
        module, "dvbt_rx", R"(Follows a DVB-T multiplex, estimates its channel and equalizes it.

It finds the guard and the modulation. Its output, which may be left open, goes to dtv.dvbt_demap:
each symbol's 1,512 or 6,048 data cells, from a frame on that starts a transport packet.

fft_len      2048 or 8192; None: whichever the signal has, and there is no output
samp_rate    the input's, in Hz; None: 8/7 of the channel's width, the signal's own
opt          the estimator's options
freq_offset  where the multiplex's centre is in the input, in Hz
bandwidth    the channel's width; None: the widest of 8e6, 7e6, 6e6 and 5e6 whose carriers fit
real_valued  the input has no imaginary part, and freq_offset is its carrier
antennas     their number, or an antenna_array; each has an input

Message ports:
  estimate  a PDU for every frame, with crc_ok, frame_number, fft_len, guard, modulation,
            hierarchy, code_rate, starts_packet and, where sent, code_rate_lp and tps_cell_id
  symbols   each frame's equalized data cells)")
        .def(py::init([](given fft_len, given samp_rate, given opt, given freq_offset,
                         given bandwidth, given real_valued, given antennas) {
                 return dvbt_rx::make(unless_none(to_int, fft_len, "fft_len"),
                                      unless_none(to_real, samp_rate, "samp_rate"),
                                      to_options(opt, antennas),
                                      to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("fft_len") = py::none(), py::arg("samp_rate") = py::none(),
             py::arg("opt") = py::none(), py::arg("freq_offset") = 0.0,
             py::arg("bandwidth") = py::none(), py::arg("real_valued") = false,
             py::arg("antennas") = 1)
        .def_static("likely_bandwidth", &dvbt_rx::likely_bandwidth, py::arg("samp_rate"),
                    "The channel's width that is taken when none is given.");

    py::class_<layout_rx, receiver, gr::block, gr::basic_block, layout_rx::sptr>(
        module, "layout_rx", R"(Follows the frames of any format by its guards and its known cells.

It needs no sync word. A format of up to most_sound_rate is taken for sound, whose time scale may
be off by 2,000 ppm; a faster one for radio, and 150 ppm.

fmt          a frame_format with pilots or sync words
frame_len    symbols in a frame, sync words included
zero_padded  each symbol is followed by cp_len samples of silence, and has no prefix
samp_rate    the input's, in Hz; None: from rx_rate tags
opt          the estimator's options
freq_offset  where the signal's centre is in the input, in Hz
bandwidth    the format's own sample rate, to which the input is resampled; None: samp_rate
real_valued  the input has no imaginary part, and freq_offset is its carrier
antennas     their number, or an antenna_array; each has an input

Message ports:
  estimate  a PDU for every frame
  symbols   each frame's equalized data cells)")
        .def(py::init([](given fmt, given frame_len, given zero_padded, given samp_rate, given opt,
                         given freq_offset, given bandwidth, given real_valued, given antennas) {
                 return layout_rx::make(to_format(fmt), to_int(frame_len, "frame_len"),
                                        to_bool(zero_padded, "zero_padded"),
                                        unless_none(to_real, samp_rate, "samp_rate"),
                                        to_options(opt, antennas),
                                        to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("fmt"), py::arg("frame_len"), py::arg("zero_padded") = false,
             py::arg("samp_rate") = py::none(), py::arg("opt") = py::none(),
             py::arg("freq_offset") = 0.0, py::arg("bandwidth") = py::none(),
             py::arg("real_valued") = false, py::arg("antennas") = 1)
        .attr("most_sound_rate") = layout_rx::most_sound_rate;
}

} // namespace gr::sparsechan::python

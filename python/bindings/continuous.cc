// SPDX-License-Identifier: GPL-3.0-or-later
// The receivers of signals that never pause.
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/dab_rx.h>
#include <gnuradio/sparsechan/dvbt_rx.h>
#include <gnuradio/sparsechan/layout_rx.h>
#include <gnuradio/sparsechan/lte_rx.h>
#include <gnuradio/sparsechan/nr_rx.h>

namespace py = pybind11;

namespace gr::sparsechan::python {
namespace {

template <class Block>
using receiver_class =
    py::class_<Block, receiver, gr::block, gr::basic_block, typename Block::sptr>;

//! A receiver whose \p own parameters are followed by `opt`, those of a tuning, and `antennas`.
template <class Block, class... Given, class... Names>
receiver_class<Block>
bind_tuned(py::module_& module,
           const char* name,
           const char* help,
           std::shared_ptr<Block> (*make)(const options&, const tuning&, Given...),
           const Names&... own)
{
    return receiver_class<Block>(module, name, help)
        .def(py::init([make](Given... values, given opt, given freq_offset, given bandwidth,
                             given real_valued, given antennas) {
                 return make(to_options(opt, antennas),
                             to_tuning(freq_offset, bandwidth, real_valued), values...);
             }),
             own..., py::arg("opt") = py::none(), py::arg("freq_offset") = 0.0,
             py::arg("bandwidth") = py::none(), py::arg("real_valued") = false,
             py::arg("antennas") = 1);
}

template <class Block>
void bind_cellular(py::module_& module, const char* name, double usual_rate, const char* help)
{
    receiver_class<Block>(module, name, help)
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

dab_rx::sptr make_dab(const options& opt, const tuning& wanted, given samp_rate)
{
    return dab_rx::make(to_real(samp_rate, "samp_rate"), opt, wanted);
}

dvbt_rx::sptr make_dvbt(const options& opt, const tuning& wanted, given fft_len, given samp_rate)
{
    return dvbt_rx::make(unless_none(to_int, fft_len, "fft_len"),
                         unless_none(to_real, samp_rate, "samp_rate"), opt, wanted);
}

layout_rx::sptr make_layout(const options& opt,
                            const tuning& wanted,
                            given fmt,
                            given frame_len,
                            given zero_padded,
                            given samp_rate)
{
    return layout_rx::make(to_format(fmt), to_int(frame_len, "frame_len"),
                           to_bool(zero_padded, "zero_padded"),
                           unless_none(to_real, samp_rate, "samp_rate"), opt, wanted);
}

} // namespace

void bind_continuous(py::module_& module)
{
    bind_cellular<lte_rx>(module, "lte_rx", 1.92e6,
                          R"(Follows every cell of an LTE carrier, and estimates its channel.

samp_rate    the input's, in Hz; any from 1.095e6 on
opt          the estimator's options
freq_offset  where the carrier's centre is in the input, in Hz
center_freq  the input's on the air, which bounds the offset; None: from rx_freq tags, if any
antennas     their number, or an antenna_array; each has an input

Message port:
  estimate  a PDU for each cell's radio frame, with cell_id, duplex, cyclic_prefix, n_rb,
            phich_duration, phich_resource, frame_number and crc_ok)");

    bind_cellular<nr_rx>(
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

    bind_tuned(module, "dab_rx",
               R"(Follows a DAB or DAB+ ensemble in mode I, and estimates its channel.

samp_rate    the input's, in Hz
opt          the estimator's options
freq_offset  where the ensemble's centre is in the input, in Hz
bandwidth    the signal's own sample rate; None: 2.048e6
real_valued  the input has no imaginary part, and freq_offset is its carrier
antennas     their number, or an antenna_array; each has an input

Message ports:
  estimate  a PDU for every frame, with crc_ok and, where they were read, ensemble_id and cif_count
  symbols   each frame's equalized cells)",
               make_dab, py::arg("samp_rate") = 2.048e6);

    bind_tuned(module, "dvbt_rx",
               R"(Follows a DVB-T multiplex, estimates its channel and equalizes it.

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
  symbols   each frame's equalized data cells)",
               make_dvbt, py::arg("fft_len") = py::none(), py::arg("samp_rate") = py::none())
        .def_static("likely_bandwidth", &dvbt_rx::likely_bandwidth, py::arg("samp_rate"),
                    "The channel's width that is taken when none is given.");

    bind_tuned(module, "layout_rx",
               R"(Follows the frames of any format by its guards and its known cells.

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
  symbols   each frame's equalized data cells)",
               make_layout, py::arg("fmt"), py::arg("frame_len"), py::arg("zero_padded") = false,
               py::arg("samp_rate") = py::none())
        .attr("most_sound_rate") = layout_rx::most_sound_rate;
}

} // namespace gr::sparsechan::python

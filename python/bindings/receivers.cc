// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/frame_sync.h>
#include <gnuradio/sparsechan/ofdm_rx.h>
#include <pybind11/numpy.h>

namespace py = pybind11;

namespace gr::sparsechan::python {
namespace {

//! As for ofdm_tx, None is the stock word, and an empty second word is none.
symbol_sets to_sync_words(frame_format::arguments layout, given first, given second)
{
    layout.sync_words =
        first.is_none() || second.is_none() ? std::nullopt : std::optional(symbol_sets{});
    symbol_sets words = frame_format(layout).sync_words();
    words.resize(2);
    const auto replace = [&](std::vector<gr_complex>& word, given cells, const char* name) {
        if (cells.is_none())
            return;
        word = to_complexes(cells, name);
        if (static_cast<int>(word.size()) != layout.fft_len &&
            !(word.empty() && &word == &words[1]))
            throw py::value_error(std::string(name) + ": has " + std::to_string(word.size()) +
                                  " values, not fft_len = " + std::to_string(layout.fft_len));
    };
    replace(words[0], first, "sync_word1");
    replace(words[1], second, "sync_word2");
    if (words[1].empty())
        words.pop_back();
    return words;
}

packet_settings to_packet_settings(frame_format::arguments layout,
                                   given bps_header,
                                   given bps_payload,
                                   given scramble_bits)
{
    return { std::move(layout), to_int(bps_header, "bps_header"),
             unless_none(to_int, bps_payload, "bps_payload"),
             to_bool(scramble_bits, "scramble_bits") };
}

template <class Block>
void set_samp_rate(Block& block, given samp_rate)
{
    block.set_samp_rate(unless_none(to_real, samp_rate, "samp_rate"));
}

template <class Block>
void set_bandwidth(Block& block, given bandwidth)
{
    block.set_bandwidth(unless_none(to_real, bandwidth, "bandwidth"));
}

void bind_waveforms(py::module_& module)
{
    py::class_<waveform, waveform::sptr>(module, "waveform",
                                         "A kind of frame whose header gives its length.")
        .def_property_readonly("format", &waveform::format, py::return_value_policy::copy,
                               "Its frame_format, for the blocks that follow frame_sync.");

    module.def(
        "packet_waveform",
        [](given fmt, given bps_header, given bps_payload, given scramble_bits) {
            const frame_format format = to_format(fmt);
            return packet_waveform(
                to_packet_settings({ format.fft_len(), format.cp_len(), format.occupied_carriers(),
                                     format.pilot_carriers(), format.pilot_symbols(),
                                     format.sync_words(), format.constellation(), format.ports() },
                                   bps_header, bps_payload, scramble_bits));
        },
        py::arg("fmt") = py::none(), py::arg("bps_header") = 1, py::arg("bps_payload") = py::none(),
        py::arg("scramble_bits") = false, R"(The packets of digital.ofdm_tx, for frame_sync.

fmt has the transmitter's carriers and sync words. The payload's constellation is fmt's, or else
that of bps_payload, or else BPSK.)");
}

void bind_burst_tuner(py::module_& module)
{
    using samples = py::array_t<gr_complex, py::array::c_style | py::array::forcecast>;
    py::class_<burst_tuner>(module, "burst_tuner",
                            R"(The receivers' shift and resampler, for arrays.

samp_rate is the input's; the other arguments are as for frame_sync.)")
        .def(py::init([](given fmt, given samp_rate, given freq_offset, given bandwidth,
                         given real_valued) {
                 return std::make_unique<burst_tuner>(
                     to_format(fmt), to_real(samp_rate, "samp_rate"),
                     to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("fmt"), py::arg("samp_rate"), py::arg("freq_offset") = 0.0,
             py::arg("bandwidth") = py::none(), py::arg("real_valued") = false)
        .def(
            "tune",
            [](burst_tuner& self, const samples& burst) {
                if (burst.ndim() != 1)
                    throw py::value_error("samples: must have one axis");
                const std::vector<gr_complex> tuned = self.tune(burst.data(), burst.size());
                return samples(static_cast<py::ssize_t>(tuned.size()), tuned.data());
            },
            py::arg("samples"),
            "The samples at the format's rate, with no delay. Zeros are taken to lie around them.");
}

void bind_frame_sync(py::module_& module)
{
    py::class_<frame_sync, receiver, gr::block, gr::basic_block, frame_sync::sptr>(
        module, "frame_sync", R"(Finds frames in samples by their sync words.

One output item is one symbol of fft_len cells, DC in the middle, for the estimator or the
equalizer. There is no threshold: false alarms are equally rare at any level.

fmt             a frame_format with sync words, or a waveform whose header gives the length
frame_len       for a frame_format: symbols in a frame, sync words included
max_cfo         the largest offset, in carrier spacings; None: all that the guard band allows
samp_rate       the input's, in Hz; None: from rx_rate tags
length_tag_key  of the tag that gives a frame's length
freq_offset     where the signal's centre is in the input, in Hz
bandwidth       the format's own sample rate, to which the input is resampled; None: samp_rate
real_valued     the input has no imaginary part, and freq_offset is its carrier
antennas        each has an input and an output, with the same windows and tags)")
        .def(py::init([](given fmt, given frame_len, given max_cfo, given samp_rate,
                         given length_tag_key, given freq_offset, given bandwidth,
                         given real_valued, given antennas) {
                 const int count = to_antennas(antennas).size();
                 const tuning wanted = to_tuning(freq_offset, bandwidth, real_valued);
                 const auto reach = unless_none(to_real, max_cfo, "max_cfo");
                 const auto rate = unless_none(to_real, samp_rate, "samp_rate");
                 const std::string key = to_key(length_tag_key, "length_tag_key");
                 const int length = unless_none(to_int, frame_len, "frame_len").value_or(0);
                 if (!py::isinstance<waveform>(fmt))
                     return frame_sync::make(to_format(fmt), length, reach, rate, key, wanted,
                                             count);
                 if (length != 0)
                     throw py::value_error(
                         "frame_len: leave it out, as this waveform's header gives it");
                 return frame_sync::make(fmt.cast<waveform::sptr>(), reach, rate, key, wanted,
                                         count);
             }),
             py::arg("fmt"), py::arg("frame_len") = py::none(), py::arg("max_cfo") = py::none(),
             py::arg("samp_rate") = py::none(), py::arg("length_tag_key") = "frame_len",
             py::arg("freq_offset") = 0.0, py::arg("bandwidth") = py::none(),
             py::arg("real_valued") = false, py::arg("antennas") = 1)
        .def(
            "set_max_cfo",
            [](frame_sync& block, given max_cfo) {
                options opt;
                opt.max_cfo = unless_none(to_real, max_cfo, "max_cfo");
                block.set_options(opt);
            },
            py::arg("max_cfo"))
        .def("set_samp_rate", &set_samp_rate<frame_sync>, py::arg("samp_rate"))
        .def("set_bandwidth", &set_bandwidth<frame_sync>, py::arg("bandwidth"));
}

void bind_ofdm_rx(py::module_& module)
{
    py::class_<ofdm_rx, receiver, gr::block, gr::basic_block, ofdm_rx::sptr>(
        module, "ofdm_rx", R"(Receives the packets of digital.ofdm_tx, in place of digital.ofdm_rx.

Samples in; the bytes of each packet whose CRC is right out, as a tagged stream. The arguments up
to scramble_bits are digital.ofdm_rx's, and None stands for its default. frame_length_tag_key is
not needed here, and debug_log logs a line about each frame.

constellation  the payload's points, indexed by their bits, when not those of bps_payload
opt            the estimator's options
samp_rate      the input's, in Hz; None: from rx_rate tags
freq_offset    where the signal's centre is in the input, in Hz
bandwidth      the transmitter's sample rate, to which the input is resampled; None: samp_rate
real_valued    the input has no imaginary part, and freq_offset is its carrier
antennas       their count, or an antenna_array; each has an input

Message ports, for every frame with a good header:
  estimate  its channel, with crc_ok, length and packet_num
  symbols   its payload's equalized cells
  bytes     its payload, even if the CRC is wrong)")
        .def(py::init([](given fft_len, given cp_len, given, given packet_length_tag_key,
                         given packet_num_tag_key, given occupied_carriers, given pilot_carriers,
                         given pilot_symbols, given bps_header, given bps_payload, given sync_word1,
                         given sync_word2, given debug_log, given scramble_bits,
                         given constellation, given opt, given samp_rate, given freq_offset,
                         given bandwidth, given real_valued, given antennas) {
                 frame_format::arguments layout;
                 layout.fft_len = to_int(fft_len, "fft_len");
                 layout.cp_len = to_ints(cp_len, "cp_len");
                 layout.occupied_carriers = to_carrier_sets(occupied_carriers, "occupied_carriers");
                 layout.pilot_carriers = to_carrier_sets(pilot_carriers, "pilot_carriers");
                 layout.pilot_symbols = to_symbol_sets(pilot_symbols, "pilot_symbols");
                 layout.constellation = to_constellation(constellation, "constellation");
                 layout.sync_words = to_sync_words(layout, sync_word1, sync_word2);
                 return ofdm_rx::make(
                     to_packet_settings(layout, bps_header, bps_payload, scramble_bits),
                     to_options(opt, antennas), unless_none(to_real, samp_rate, "samp_rate"),
                     to_key(packet_length_tag_key, "packet_length_tag_key"),
                     to_key(packet_num_tag_key, "packet_num_tag_key"),
                     to_bool(debug_log, "debug_log"),
                     to_tuning(freq_offset, bandwidth, real_valued));
             }),
             py::arg("fft_len") = 64, py::arg("cp_len") = 16,
             py::arg("frame_length_tag_key") = "frame_length",
             py::arg("packet_length_tag_key") = "packet_length",
             py::arg("packet_num_tag_key") = "packet_num",
             py::arg("occupied_carriers") = py::none(), py::arg("pilot_carriers") = py::none(),
             py::arg("pilot_symbols") = py::none(), py::arg("bps_header") = 1,
             py::arg("bps_payload") = py::none(), py::arg("sync_word1") = py::none(),
             py::arg("sync_word2") = py::none(), py::arg("debug_log") = false,
             py::arg("scramble_bits") = false, py::arg("constellation") = py::none(),
             py::arg("opt") = py::none(), py::arg("samp_rate") = py::none(),
             py::arg("freq_offset") = 0.0, py::arg("bandwidth") = py::none(),
             py::arg("real_valued") = false, py::arg("antennas") = 1)
        .def("set_samp_rate", &set_samp_rate<ofdm_rx>, py::arg("samp_rate"))
        .def("set_bandwidth", &set_bandwidth<ofdm_rx>, py::arg("bandwidth"));
}

} // namespace

void bind_receivers(py::module_& module)
{
    py::class_<receiver, gr::block, gr::basic_block, std::shared_ptr<receiver>>(
        module, "receiver", "What the blocks that take samples have in common.")
        .def("frames_detected", &receiver::frames_detected,
             "Frames whose sync words were found, whatever became of them.")
        .def("bad_headers", &receiver::bad_headers, "Frames whose header could not be read.")
        .def("frames_truncated", &receiver::frames_truncated,
             "Frames that ended early: the stream broke off, or another frame began.")
        .def("bad_crcs", &receiver::bad_crcs,
             "Frames with a good header that gave no packet, truncated ones included.")
        .def("last_refusal", &receiver::last_refusal,
             "Why a frame was last skipped as it did not suit the options; or empty.")
        .def(
            "set_options", [](receiver& block, given opt) { block.set_options(to_options(opt)); },
            py::arg("opt"), "For the frames that follow; threads and antennas stay as they were.")
        .def(
            "set_freq_offset",
            [](receiver& block, given freq_offset) {
                block.set_freq_offset(to_real(freq_offset, "freq_offset"));
            },
            py::arg("freq_offset"), "Where the signal's centre is in the input, in Hz.");
    bind_waveforms(module);
    bind_burst_tuner(module);
    bind_frame_sync(module);
    bind_ofdm_rx(module);
}

} // namespace gr::sparsechan::python

// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/equalizer.h>
#include <gnuradio/sparsechan/estimator.h>
#include <gnuradio/sparsechan/pilot_tagger.h>

namespace py = pybind11;
using namespace py::literals;

namespace gr::sparsechan::python {
namespace {

constexpr const char* estimator_doc =
    R"(Publishes each frame's sparse channel and carrier offset on the port `estimate`.

An input item is one symbol of fft_len cells, DC in the middle. The optional outputs repeat
the inputs and their tags. A message is a PDU: a dictionary, and the frequency response.
)";

constexpr const char* equalizer_doc = R"(The estimator, with equalized symbols as its output.

Output 0 has the symbols after the sync words: fft_len unsliced cells, DC in the middle.
The optional output 1 has a float for each data bit, ln P(1)/P(0), as gr-fec takes it.
With P ports, the first P outputs have their symbols, and the next P their bits.
Each output has a length tag for each frame. Estimates go to the port `estimate`.
)";

constexpr const char* stream_arguments_doc = R"(
Args:
    fmt: A frame_format. None is that of digital.ofdm_tx.
    opt: An options. None is the defaults.
    length_tag_key: Tag on a frame's first symbol: its length, sync words included.
    pilot_tag_key: Tag on any symbol: a c32vector of ports x fft_len; non-zero is known.
    constellation_tag_key: Tag on any symbol: a c32vector of points, to the frame's end.
    frame_len: For a stream with no length tags: frames of this length follow each other.
    time_domain: An item is a symbol's fft_len samples, with no prefix.
    samp_rate: In Hz, for cfo_hz. None takes it from rx_rate tags.
    symbols_skipped: Symbols taken out upstream, such as a header: the lists start here.
    packet_len_tag_key: Tag on the first symbol: how many occupied cells are in use.
    antennas: Their count, or an antenna_array. Each has an input; tags come from the first.)";

constexpr const char* lsb_first_doc = R"(
    lsb_first: The LLR of the lowest bit of a point's index comes first.)";

constexpr const char* tagger_doc = R"(Tags symbols as frames of one length, and with their pilots.

The first frame starts at the first symbol, and a new one at each rx_time tag.

Args:
    fft_len: Cells in a symbol.
    frame_len: Symbols in a frame, sync words included.
    pilots: Rows of fft_len cells, DC in the middle, that cycle from each frame's first
        symbol. A non-zero cell is known. An empty row gives no tag.
    ports: With several, pilots has a leading axis of ports.)";

int to_frame_len(given value) { return unless_none(to_int, value, "frame_len").value_or(0); }
double to_samp_rate(given value) { return unless_none(to_real, value, "samp_rate").value_or(0); }
symbol_sets to_pilots(given value, int ports)
{
    return to_port_sets(value, "pilots", ports).value_or(symbol_sets{});
}

//! \p make takes the format, the options, the stream's format, and then the \p further arguments.
template <class... Further, class Class, class Make, class... Names>
void bind_frame_stream(Class& type, Make make, const Names&... further)
{
    using block = typename Class::type;
    const stream_format defaults;
    const auto construct = [make](given fmt, given opt, given length_tag_key, given pilot_tag_key,
                                  given constellation_tag_key, given frame_len, given time_domain,
                                  given samp_rate, given symbols_skipped, given packet_len_tag_key,
                                  Further... rest, given antennas) {
        const stream_format stream{ to_key(length_tag_key, "length_tag_key"),
                                    to_key(pilot_tag_key, "pilot_tag_key"),
                                    to_key(constellation_tag_key, "constellation_tag_key"),
                                    to_frame_len(frame_len),
                                    to_bool(time_domain, "time_domain"),
                                    to_samp_rate(samp_rate),
                                    to_int(symbols_skipped, "symbols_skipped"),
                                    to_key(packet_len_tag_key, "packet_len_tag_key") };
        return make(to_format(fmt), to_options(opt, antennas), stream, rest...);
    };
    type.def(py::init(construct), "fmt"_a = py::none(), "opt"_a = py::none(),
             "length_tag_key"_a = defaults.length_tag_key,
             "pilot_tag_key"_a = defaults.pilot_tag_key,
             "constellation_tag_key"_a = defaults.constellation_tag_key, "frame_len"_a = 0,
             "time_domain"_a = false, "samp_rate"_a = py::none(), "symbols_skipped"_a = 0,
             "packet_len_tag_key"_a = defaults.packet_len_tag_key, further..., "antennas"_a = 1)
        .def(
            "set_format", [](block& self, given fmt) { self.set_format(to_format(fmt)); }, "fmt"_a,
            "Applies to frames still to be estimated. fft_len and ports cannot change.")
        .def(
            "set_options", [](block& self, given opt) { self.set_options(to_options(opt)); },
            "opt"_a, "Applies to frames still to be estimated. Threads and antennas stay.")
        .def(
            "set_frame_len",
            [](block& self, given length) { self.set_frame_len(to_frame_len(length)); },
            "frame_len"_a, "Applies from the next frame.")
        .def(
            "set_samp_rate",
            [](block& self, given rate) { self.set_samp_rate(to_samp_rate(rate)); }, "samp_rate"_a,
            "Applies from the next frame.")
        .def(
            "frames", [](const block& self) { return self.frames(); },
            "Frames that gave an estimate, valid or not.")
        .def(
            "invalid_frames", [](const block& self) { return self.invalid_frames(); },
            "Frames whose estimate was not valid.")
        .def(
            "stray_symbols", [](const block& self) { return self.stray_symbols(); },
            "Symbols that were in no frame.");
}

void bind_tagger(py::module_& module)
{
    const stream_format defaults;
    const auto construct = [](given fft_len, given frame_len, given pilots, given length_tag_key,
                              given pilot_tag_key, given ports_given) {
        const int ports = to_int(ports_given, "ports");
        return pilot_tagger::make(to_int(fft_len, "fft_len"), to_int(frame_len, "frame_len"),
                                  to_pilots(pilots, ports),
                                  to_key(length_tag_key, "length_tag_key"),
                                  to_key(pilot_tag_key, "pilot_tag_key"), ports);
    };
    py::class_<pilot_tagger, gr::sync_block, gr::block, gr::basic_block, pilot_tagger::sptr>(
        module, "pilot_tagger", tagger_doc)
        .def(py::init(construct), "fft_len"_a, "frame_len"_a, "pilots"_a = py::none(),
             "length_tag_key"_a = defaults.length_tag_key,
             "pilot_tag_key"_a = defaults.pilot_tag_key, "ports"_a = 1)
        .def(
            "set_frame_len",
            [](pilot_tagger& self, given length) { self.set_frame_len(to_frame_len(length)); },
            "frame_len"_a, "Applies from the next frame.")
        .def(
            "set_pilots",
            [](pilot_tagger& self, given rows) { self.set_pilots(to_pilots(rows, self.ports())); },
            "pilots"_a, "Applies from the next frame.");
}

} // namespace

void bind_symbol_blocks(py::module_& module)
{
    const std::string arguments = stream_arguments_doc;
    py::class_<estimator, gr::sync_block, gr::block, gr::basic_block, estimator::sptr>
        estimator_type(module, "estimator", (estimator_doc + arguments).c_str());
    bind_frame_stream(estimator_type, &estimator::make);

    py::class_<equalizer, gr::block, gr::basic_block, equalizer::sptr> equalizer_type(
        module, "equalizer", (equalizer_doc + arguments + lsb_first_doc).c_str());
    bind_frame_stream<bool>(equalizer_type, &equalizer::make, "lsb_first"_a = false);

    bind_tagger(module);
}

} // namespace gr::sparsechan::python

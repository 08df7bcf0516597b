// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include <gnuradio/sparsechan/limits.h>
#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;

namespace gr::sparsechan::python {
namespace {

constexpr const char* format_doc =
    R"(What the cells of a frame hold: sync words, then pilots and data.

Carriers are numbered as for digital.ofdm_carrier_allocator_cvc: 0 is DC. A list that is
left out is that of digital.ofdm_tx; an empty one means none. A flat list is one set. The
three lists of sets each cycle on their own length, from the first symbol after the sync
words. A carrier in no list may hold anything.

Args:
    fft_len: Cells in a symbol, from 8 to 32768.
    cp_len: Prefix in samples, or a list of them that cycles from the first symbol.
    occupied_carriers: Sets of carriers that hold data.
    pilot_carriers: Sets of carriers that hold pilots.
    pilot_symbols: Sets of the pilots' values.
    sync_words: The frame's first symbols, each fft_len cells with DC in the middle.
    constellation: A digital.constellation or its points, at the scale at which they are
        sent. None means Gaussian data, which is safe for any modulation.
    ports: Antennas or streams that send at once, up to 4. With several, pilot_symbols and
        sync_words have a leading axis of ports, and no default. A cell is known if any
        port is non-zero there. A data cell carries one point from each port.)";

constexpr const char* array_doc = R"(Where a receiver's antennas stand, so that paths get angles.

A path's gain at an antenna turns by 2 pi (x sin(angle) cos(elevation) +
y cos(angle) cos(elevation) + z sin(elevation)).

Args:
    positions: For each of up to 16 antennas x, (x, y) or (x, y, z), in wavelengths: x to
        the right, y ahead and z up. They lie in one line or one plane. Or just a count.
    gains: The complex gain of each receiver channel, its cable included. None: all 1.)";

constexpr const char* options_doc = R"(Choices of method. The defaults need no tuning.

What is None is found from the data.

Args:
    prior: The prior on the channel, a sparsechan.prior.
    tau: Scale of the ridge and laplace priors, in noise standard deviations.
    noise_var: Noise variance of a frequency-domain cell, or of a row of a linear model.
    tau_rule: How tau is found when it is None, a sparsechan.tau_rule.
    max_cfo: Largest offset searched, in carrier spacings.
    delay_range: (earliest, latest) delay searched, in samples.
    track: Follow sample-clock offset, phase noise and Doppler within a frame.
    max_iterations: Most EM iterations.
    tolerance: EM stops when a step is smaller than this.
    threads: Frames estimated at once. Results and their order do not depend on it.
    calibration: The radios' own response: the path of a log of frames received over a
        cable, or an array shaped as `response`. Paths are then those of the air alone.)";

frame_format make_format(given fft_len,
                         given cp_len,
                         given occupied_carriers,
                         given pilot_carriers,
                         given pilot_symbols,
                         given sync_words,
                         given constellation,
                         given ports_given)
{
    const int ports = to_int(ports_given, "ports");
    return frame_format({ to_int(fft_len, "fft_len"), to_ints(cp_len, "cp_len"),
                          to_carrier_sets(occupied_carriers, "occupied_carriers"),
                          to_carrier_sets(pilot_carriers, "pilot_carriers"),
                          to_port_sets(pilot_symbols, "pilot_symbols", ports),
                          to_port_sets(sync_words, "sync_words", ports),
                          to_constellation(constellation, "constellation"), ports });
}

//! The reverse of to_port_sets.
template <const symbol_sets& (frame_format::*get)() const>
py::object by_port(const frame_format& format)
{
    std::vector<symbol_sets> ports(format.ports());
    for (const auto& set : (format.*get)()) {
        const auto count = static_cast<std::ptrdiff_t>(set.size()) / format.ports();
        for (int port = 0; port < format.ports(); ++port)
            ports[port].emplace_back(set.begin() + port * count, set.begin() + (port + 1) * count);
    }
    return format.ports() == 1 ? py::cast(ports.front()) : py::cast(ports);
}

template <class Enum>
Enum to_enum(given value, const char* name, const char* expected)
{
    if (!py::isinstance<Enum>(value))
        refuse_type(value, name, expected);
    return value.cast<Enum>();
}

std::pair<double, double> to_range(py::handle value, const char* name)
{
    if (!py::isinstance<py::sequence>(value) || py::len(value) != 2)
        refuse_type(value, name, "(earliest, latest)");
    return { to_real(value[py::int_(0)], name), to_real(value[py::int_(1)], name) };
}

options make_options(given prior_kind,
                     given tau,
                     given noise_var,
                     given rule,
                     given max_cfo,
                     given delay_range,
                     given track,
                     given max_iterations,
                     given tolerance,
                     given threads,
                     given calibration)
{
    options opt;
    opt.prior = to_enum<prior>(prior_kind, "prior", "a sparsechan.prior, such as prior.laplace");
    opt.tau = unless_none(to_real, tau, "tau");
    opt.noise_var = unless_none(to_real, noise_var, "noise_var");
    opt.tau_rule = to_enum<tau_rule>(rule, "tau_rule", "a sparsechan.tau_rule");
    opt.max_cfo = unless_none(to_real, max_cfo, "max_cfo");
    opt.delay_range = unless_none(to_range, delay_range, "delay_range");
    opt.track = to_bool(track, "track");
    opt.max_iterations = unless_none(to_int, max_iterations, "max_iterations");
    opt.tolerance = unless_none(to_real, tolerance, "tolerance");
    opt.threads = to_int(threads, "threads");
    opt.calibration = to_flat_calibration(calibration);
    opt.check();
    return opt;
}

//! Gives a class repr, ==, copy and pickle, from the \p names of its constructor's parameters.
void make_value_type(py::handle type, const std::vector<const char*>& names)
{
    const auto values = [names](py::handle self) {
        py::list all;
        for (const char* name : names)
            all.append(self.attr(name));
        return py::tuple(all);
    };
    const auto define = [&](const char* name, auto method) {
        type.attr(name) = py::cpp_function(method, py::name(name), py::is_method(type));
    };
    define("__reduce__", [=](given self) { return py::make_tuple(type, values(self)); });
    define("__eq__", [=](given self, given other) {
        return py::isinstance(other, type) && values(self).equal(values(other));
    });
    type.attr("__hash__") = py::none();
    define("__repr__", [=](given self) {
        const py::object brief = py::module_::import("reprlib").attr("repr");
        py::list parts;
        for (const char* name : names) {
            const py::object value = self.attr(name);
            const bool is_list = py::isinstance<py::list>(value);
            parts.append("{}={}"_s.format(name, is_list ? brief(value) : value));
        }
        return "{}({})"_s.format(type.attr("__name__"), ", "_s.attr("join")(parts));
    });
}

void bind_format(py::module_& module)
{
    const frame_format::arguments defaults;
    py::class_<frame_format> type(module, "frame_format", format_doc);
    type.def(py::init(&make_format), "fft_len"_a = defaults.fft_len,
             "cp_len"_a = defaults.cp_len.front(), "occupied_carriers"_a = py::none(),
             "pilot_carriers"_a = py::none(), "pilot_symbols"_a = py::none(),
             "sync_words"_a = py::none(), "constellation"_a = py::none(),
             "ports"_a = defaults.ports)
        .def_property_readonly("ports", &frame_format::ports)
        .def_property_readonly("fft_len", &frame_format::fft_len)
        .def_property_readonly("cp_len", &frame_format::cp_len, "The cycle of prefixes, a list.")
        .def_property_readonly("occupied_carriers", &frame_format::occupied_carriers)
        .def_property_readonly("pilot_carriers", &frame_format::pilot_carriers)
        .def_property_readonly("pilot_symbols", &by_port<&frame_format::pilot_symbols>)
        .def_property_readonly("sync_words", &by_port<&frame_format::sync_words>)
        .def_property_readonly("constellation", &frame_format::constellation,
                               "The points; an empty list for Gaussian data.")
        .def_property_readonly("n_sync_words", &frame_format::n_sync_words)
        .def_property_readonly("max_symbols", &frame_format::max_symbols,
                               "The most symbols that a frame of this FFT length may have.")
        .def(
            "symbol_start",
            [](const frame_format& format, int symbol) {
                if (symbol < 0)
                    throw py::value_error("symbol: must be 0 or more");
                return format.symbol_start(symbol);
            },
            "symbol"_a, "Samples from the start of the first prefix to that of this symbol's.");
    make_value_type(type, { "fft_len", "cp_len", "occupied_carriers", "pilot_carriers",
                            "pilot_symbols", "sync_words", "constellation", "ports" });
}

void bind_antennas(py::module_& module)
{
    using self = const antenna_array&;
    py::class_<antenna_array> type(module, "antenna_array", array_doc);
    type.def(py::init(&to_antenna_array), "positions"_a, "gains"_a = py::none())
        .def("__len__", &antenna_array::size)
        .def_property_readonly(
            "positions",
            [](self array) {
                return array.positions().empty() ? py::cast(array.size())
                                                 : py::cast(array.positions());
            },
            "[x, y, z] for each antenna, or else their count.")
        .def_property_readonly("gains", [](self array) -> py::object {
            return array.gains().empty() ? py::none() : py::cast(array.gains());
        });
    make_value_type(type, { "positions", "gains" });
    module.attr("max_antennas") = limits::max_antennas;
}

void bind_options(py::module_& module)
{
    py::enum_<prior>(module, "prior", "The prior on the channel.")
        .value("none", prior::none, "Maximum likelihood, on the sample grid.")
        .value("ridge", prior::ridge, "Gaussian, with one variance for all taps.")
        .value("laplace", prior::laplace, "Laplace; its estimates have exact zeros.")
        .value("adaptive", prior::adaptive, "A learned variance for each path, at any delay.");
    py::enum_<tau_rule>(module, "tau_rule", "How the prior's scale is found when it is not given.")
        .value("ml", tau_rule::ml, "Once, from the maximum-likelihood fit.")
        .value("empirical_bayes", tau_rule::empirical_bayes, "Anew in each iteration.");

    const options defaults;
    py::class_<options> type(module, "options", options_doc);
    type.def(py::init(&make_options), "prior"_a = defaults.prior, "tau"_a = py::none(),
             "noise_var"_a = py::none(), "tau_rule"_a = defaults.tau_rule, "max_cfo"_a = py::none(),
             "delay_range"_a = py::none(), "track"_a = defaults.track,
             "max_iterations"_a = py::none(), "tolerance"_a = py::none(),
             "threads"_a = defaults.threads, "calibration"_a = py::none())
        .def_readwrite("prior", &options::prior)
        .def_readwrite("tau", &options::tau)
        .def_readwrite("noise_var", &options::noise_var)
        .def_readwrite("tau_rule", &options::tau_rule)
        .def_readwrite("max_cfo", &options::max_cfo)
        .def_readwrite("delay_range", &options::delay_range)
        .def_readwrite("track", &options::track)
        .def_readwrite("max_iterations", &options::max_iterations)
        .def_readwrite("tolerance", &options::tolerance)
        .def_readwrite("threads", &options::threads)
        .def_property(
            "calibration",
            [](const options& opt) {
                return opt.calibration.empty() ? py::none() : py::cast(opt.calibration);
            },
            [](options& opt, given value) { opt.calibration = to_flat_calibration(value); });
    make_value_type(type, { "prior", "tau", "noise_var", "tau_rule", "max_cfo", "delay_range",
                            "track", "max_iterations", "tolerance", "threads", "calibration" });
}

} // namespace

void bind_settings(py::module_& module)
{
    bind_format(module);
    bind_antennas(module);
    bind_options(module);
}

} // namespace gr::sparsechan::python

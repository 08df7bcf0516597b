// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"
#include "estimate_results.h"

#include <gnuradio/sparsechan/batch_estimator.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <tuple>

namespace py = pybind11;
using namespace py::literals;

namespace gr::sparsechan::python {
namespace {

using cell_array = py::array_t<gr_complex, py::array::c_style | py::array::forcecast>;

constexpr const char* estimate_doc = R"(The sparse channel and carrier offset of frames in an array.

Args:
    symbols: One frame, (n_symbols, fft_len), or a batch, (n_frames, n_symbols, fft_len):
        cells with DC in the middle. A C-ordered complex64 array is not copied. Several
        antennas are an axis before that of the symbols.
    fmt: A frame_format. None is that of digital.ofdm_tx.
    opt: An options. Its `threads` share a batch.
    pilots: Further known cells, zero elsewhere: (n_symbols, fft_len), after an axis of ports
        if there are several, and after one of frames if they differ within a batch.
    time_domain: A row is a symbol's fft_len samples, with no prefix.
    samp_rate: In Hz, for cfo_hz.
    equalize: False leaves `equalized` out, to save its time and memory.
    antennas: Their count, or an antenna_array to get the paths' angles.
    calibration: The radios' own response, in place of that of `opt`: the path of a log
        of frames received over a cable, or an array shaped as `response`.

Returns:
    A frame_estimate, or for a batch a batch_estimate. A bad frame raises nothing: its
    `valid` is False and its `status` says why.)";

auto fields(const options& opt)
{
    // Naming them all makes a new option a compile error here, and not a stale estimator.
    const auto& [prior, tau, tau_rule, noise_var, max_cfo, delay_range, track, max_iterations,
                 tolerance, threads, antennas, calibration] = opt;
    return std::tie(prior, tau, tau_rule, noise_var, max_cfo, delay_range, track, max_iterations,
                    tolerance, threads, antennas, calibration);
}

auto fields(const frame_format& format)
{
    return std::tuple_cat(std::tuple(format.fft_len(), format.ports()),
                          std::tie(format.cp_len(), format.occupied_carriers(),
                                   format.pilot_carriers(), format.pilot_symbols(),
                                   format.sync_words(), format.constellation()));
}

//! Planning FFTs takes far longer than a frame, so recent estimators are kept. The GIL guards them.
class estimator_cache
{
public:
    struct entry {
        frame_format format;
        options opt;
        batch_estimator estimator;
    };

    //! The entry is the caller's alone until it is put back.
    entry take(const frame_format& format, const options& opt)
    {
        const auto found = std::find_if(d_idle.begin(), d_idle.end(), [&](const entry& kept) {
            return fields(kept.opt) == fields(opt) && fields(kept.format) == fields(format);
        });
        if (found == d_idle.end())
            return { format, opt, batch_estimator(format, opt) };
        entry taken = std::move(*found);
        d_idle.erase(found);
        return taken;
    }

    void put_back(entry used)
    {
        d_idle.push_front(std::move(used));
        if (d_idle.size() > max_kept)
            d_idle.pop_back();
    }

private:
    static constexpr std::size_t max_kept = 4;
    std::list<entry> d_idle;
};

cell_array to_cells(given value, const char* name)
{
    cell_array cells = cell_array::ensure(value);
    if (!cells || cells.ndim() == 0)
        refuse_type(value, name, "an array of complex numbers");
    return cells;
}

[[noreturn]] void refuse_shape(const cell_array& cells, const char* name, const py::str& expected)
{
    throw py::value_error("{}: has shape {}, not {}"_s.format(name, cells.attr("shape"), expected));
}

//! The axes of the argument `symbols`: [frames,] [antennas,] symbols, cells.
struct frame_axes {
    bool is_batch;
    py::ssize_t n_frames, n_symbols;
};

frame_axes axes_of(const cell_array& symbols, const frame_format& format, int n_antennas)
{
    const py::ssize_t n_axes = symbols.ndim(), of_frame = n_antennas > 1 ? 3 : 2;
    if (n_axes > of_frame + 1 || symbols.shape(n_axes - 1) != format.fft_len() ||
        (n_antennas > 1 && (n_axes < of_frame || symbols.shape(n_axes - 3) != n_antennas)))
        refuse_shape(
            symbols, "symbols",
            "({0}n_symbols, {1}) or (n_frames, {0}n_symbols, {1})"_s.format(
                n_antennas > 1 ? "{} antennas, "_s.format(n_antennas) : ""_s, format.fft_len()));
    const py::ssize_t n_symbols = n_axes == 1 ? 1 : symbols.shape(n_axes - 2);
    if (n_symbols < 1 || n_symbols > format.max_symbols())
        refuse_shape(symbols, "symbols",
                     "that of frames of 1 to {} symbols"_s.format(format.max_symbols()));
    return { n_axes > of_frame, n_axes > of_frame ? symbols.shape(0) : 1, n_symbols };
}

std::vector<frame_view> views_of(const cell_array& symbols, frame_axes axes, bool time_domain)
{
    std::vector<frame_view> frames(axes.n_frames);
    for (py::ssize_t index = 0; index < axes.n_frames; ++index) {
        frames[index].symbols = symbols.data() + index * (symbols.size() / axes.n_frames);
        frames[index].n_symbols = static_cast<int>(axes.n_symbols);
        frames[index].time_domain = time_domain;
    }
    return frames;
}

bool has_shape(const cell_array& cells, const array_shape& shape)
{
    return std::equal(shape.begin(), shape.end(), cells.shape(), cells.shape() + cells.ndim());
}

py::tuple shown(const array_shape& shape) { return py::cast(shape); }

//! The rows of one frame's pilots that have a known cell.
std::vector<frame_view::pilot_row> pilot_rows(const gr_complex* cells, int n_symbols, int width)
{
    std::vector<frame_view::pilot_row> rows;
    for (int symbol = 0; symbol < n_symbols; ++symbol, cells += width)
        if (std::any_of(cells, cells + width, [](gr_complex cell) { return cell != 0.0f; }))
            rows.push_back({ symbol, cells });
    return rows;
}

//! Returns the array that the frames then point into.
cell_array add_pilots(std::vector<frame_view>& frames,
                      frame_axes axes,
                      const frame_format& format,
                      cell_array pilots)
{
    array_shape of_frame = { axes.n_symbols, format.fft_len() };
    if (format.ports() > 1)
        of_frame.insert(of_frame.begin(), format.ports());
    array_shape of_batch = of_frame;
    of_batch.insert(of_batch.begin(), axes.n_frames);
    const bool is_shared = has_shape(pilots, of_frame) || (format.ports() * axes.n_symbols == 1 &&
                                                           has_shape(pilots, { format.fft_len() }));
    if (!is_shared && !(axes.is_batch && has_shape(pilots, of_batch)))
        refuse_shape(pilots, "pilots",
                     "{} for {}one frame{}"_s.format(
                         shown(of_frame), format.ports() > 1 ? "the ports of " : "",
                         axes.is_batch ? ", or {} for all"_s.format(shown(of_batch)) : ""_s));
    if (!py::module_::import("numpy").attr("isfinite")(pilots).attr("all")().cast<bool>())
        throw py::value_error("pilots: has a value that is not finite; an unknown cell is 0");
    if (format.ports() > 1)
        pilots = cell_array::ensure(pilots.attr("swapaxes")(-3, -2));

    const int width = format.ports() * format.fft_len();
    const gr_complex* cells = pilots.data();
    for (frame_view& frame : frames) {
        frame.pilots = is_shared && &frame != frames.data()
                           ? frames[0].pilots
                           : pilot_rows(cells, frame.n_symbols, width);
        cells += is_shared ? 0 : axes.n_symbols * width;
    }
    return pilots;
}

std::vector<gr_complex> to_calibration(given value, const batch_estimate& batch)
{
    const cell_array cells = to_cells(read_if_path(value), "calibration");
    if (!has_shape(cells, batch.for_each_pair(batch.fft_len)))
        refuse_shape(cells, "calibration",
                     "that of a response, {}"_s.format(shown(batch.for_each_pair(batch.fft_len))));
    return { cells.data(), cells.data() + cells.size() };
}

//! Sets aside the batch's equalized cells.
std::vector<equalized_view>
equalized_views(py::ssize_t n_frames, py::ssize_t n_rows, batch_estimate& batch)
{
    array_shape shape = { n_frames, n_rows, batch.fft_len };
    if (batch.has_pairs())
        shape.insert(shape.begin() + 1, batch.n_ports);
    cell_array cells(shape);
    std::vector<equalized_view> views(n_frames);
    for (py::ssize_t index = 0; index < n_frames; ++index)
        views[index].cells = cells.mutable_data() + index * (cells.size() / n_frames);
    batch.equalized = cells;
    return views;
}

//! Python runs a signal's handler only when asked to. Asking takes the GIL, so it is done seldom.
class signal_check
{
public:
    void operator()()
    {
        if (clock::now() < d_next)
            return;
        const py::gil_scoped_acquire locked;
        if (PyErr_CheckSignals() != 0)
            throw py::error_already_set();
        d_next = clock::now() + interval;
    }

private:
    using clock = std::chrono::steady_clock;
    static constexpr std::chrono::milliseconds interval{ 100 };
    clock::time_point d_next = clock::now() + interval;
};

py::object estimate(given symbols_given,
                    given fmt,
                    given opt_given,
                    given pilots_given,
                    given time_domain,
                    given samp_rate,
                    given equalize,
                    given antennas,
                    given calibration)
{
    // Never destroyed: at exit, FFTW's planner may be gone before it.
    static auto& cache = *new estimator_cache;
    // A format is large, so the caller's own is not copied.
    std::optional<frame_format> made;
    const frame_format& format = py::isinstance<frame_format>(fmt) ? fmt.cast<const frame_format&>()
                                                                   : made.emplace(to_format(fmt));
    const cell_array symbols = to_cells(symbols_given, "symbols");
    options opt = to_options(opt_given, antennas);
    const frame_axes axes = axes_of(symbols, format, opt.antennas.size());
    auto frames = views_of(symbols, axes, to_bool(time_domain, "time_domain"));
    std::optional<cell_array> pilots;
    if (!pilots_given.is_none())
        pilots = add_pilots(frames, axes, format, to_cells(pilots_given, "pilots"));

    const auto batch = std::make_shared<batch_estimate>();
    batch->fft_len = format.fft_len();
    batch->n_antennas = opt.antennas.size();
    batch->n_ports = format.ports();
    if (!calibration.is_none())
        opt.calibration = to_calibration(calibration, *batch);
    if (const auto rate = unless_none(to_real, samp_rate, "samp_rate")) {
        if (!std::isfinite(*rate) || *rate <= 0)
            throw py::value_error("samp_rate: must be above 0, or None");
        batch->spacing_hz = *rate / format.fft_len();
    }
    std::vector<equalized_view> equalized;
    if (to_bool(equalize, "equalize")) {
        const auto n_rows = std::max<py::ssize_t>(axes.n_symbols - format.n_sync_words(), 0);
        equalized = equalized_views(axes.n_frames, n_rows, *batch);
    }

    auto entry = cache.take(format, opt);
    {
        const py::gil_scoped_release unlocked;
        batch->frames = entry.estimator.compute(frames, equalized, signal_check());
    }
    cache.put_back(std::move(entry));
    return axes.is_batch ? py::cast(batch) : py::cast(frame_estimate{ batch, 0 });
}

} // namespace

void bind_estimate(py::module_& module)
{
    bind_results(module);
    module.def("estimate", &estimate, "symbols"_a, "fmt"_a = py::none(), "opt"_a = py::none(),
               "pilots"_a = py::none(), py::kw_only(), "time_domain"_a = false,
               "samp_rate"_a = py::none(), "equalize"_a = true, "antennas"_a = 1,
               "calibration"_a = py::none(), estimate_doc);
}

} // namespace gr::sparsechan::python

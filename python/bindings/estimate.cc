// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"
#include "estimate_results.h"

#include <gnuradio/sparsechan/batch_estimator.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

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
        cells with DC in the middle. A C-ordered complex64 array is not copied.
    fmt: A frame_format. None is that of digital.ofdm_tx.
    opt: An options. Its `threads` share a batch.
    pilots: Further known cells, zero elsewhere, shaped as one frame or as the batch.
    time_domain: A row is a symbol's fft_len samples, with no prefix.
    samp_rate: In Hz, for cfo_hz.
    equalize: False leaves `equalized` out, to save its time and memory.

Returns:
    A frame_estimate, or for a batch a batch_estimate. A bad frame raises nothing: its
    `valid` is False and its `status` says why.)";

auto fields(const options& opt)
{
    // Naming them all makes a new option a compile error here, and not a stale estimator.
    const auto& [prior, tau, tau_rule, noise_var, max_cfo, delay_range, track, max_iterations,
                 tolerance, threads] = opt;
    return std::tie(prior, tau, tau_rule, noise_var, max_cfo, delay_range, track, max_iterations,
                    tolerance, threads);
}

auto fields(const frame_format& format)
{
    return std::tuple_cat(std::tuple(format.fft_len()),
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

//! The rows of one frame's pilots that have a known cell.
std::vector<frame_view::pilot_row> pilot_rows(const gr_complex* cells, int n_symbols, int fft_len)
{
    std::vector<frame_view::pilot_row> rows;
    for (int symbol = 0; symbol < n_symbols; ++symbol, cells += fft_len)
        if (std::any_of(cells, cells + fft_len, [](gr_complex cell) { return cell != 0.0f; }))
            rows.push_back({ symbol, cells });
    return rows;
}

void add_pilots(std::vector<frame_view>& frames,
                const cell_array& symbols,
                const cell_array& pilots)
{
    const py::ssize_t n_axes = pilots.ndim(), frame_axes = std::min<py::ssize_t>(symbols.ndim(), 2);
    if (n_axes < frame_axes || n_axes > symbols.ndim() ||
        !std::equal(pilots.shape(), pilots.shape() + n_axes,
                    symbols.shape() + symbols.ndim() - n_axes))
        refuse_shape(pilots, "pilots",
                     "that of the symbols, {}, or of one frame"_s.format(symbols.attr("shape")));
    if (!py::module_::import("numpy").attr("isfinite")(pilots).attr("all")().cast<bool>())
        throw py::value_error("pilots: has a value that is not finite; an unknown cell is 0");

    const int fft_len = static_cast<int>(pilots.shape(n_axes - 1));
    const gr_complex* cells = pilots.data();
    for (frame_view& frame : frames) {
        const bool is_shared = n_axes < 3 && &frame != frames.data();
        frame.pilots = is_shared ? frames[0].pilots : pilot_rows(cells, frame.n_symbols, fft_len);
        cells += n_axes < 3 ? 0 : static_cast<std::size_t>(frame.n_symbols) * fft_len;
    }
}

std::vector<frame_view>
views_of(const cell_array& symbols, const frame_format& format, bool time_domain)
{
    const py::ssize_t n_axes = symbols.ndim();
    const py::ssize_t n_symbols = n_axes == 1 ? 1 : symbols.shape(n_axes - 2);
    if (n_axes > 3 || symbols.shape(n_axes - 1) != format.fft_len())
        refuse_shape(symbols, "symbols",
                     "(n_symbols, {0}) or (n_frames, n_symbols, {0})"_s.format(format.fft_len()));
    if (n_symbols < 1 || n_symbols > format.max_symbols())
        refuse_shape(symbols, "symbols",
                     "that of frames of 1 to {} symbols"_s.format(format.max_symbols()));

    std::vector<frame_view> frames(n_axes == 3 ? symbols.shape(0) : 1);
    for (std::size_t index = 0; index < frames.size(); ++index) {
        frames[index].symbols = symbols.data() + index * n_symbols * format.fft_len();
        frames[index].n_symbols = static_cast<int>(n_symbols);
        frames[index].time_domain = time_domain;
    }
    return frames;
}

//! Sets aside the batch's equalized cells.
std::vector<equalized_view>
equalized_views(const std::vector<frame_view>& frames, py::ssize_t n_rows, batch_estimate& batch)
{
    cell_array cells(
        { static_cast<py::ssize_t>(frames.size()), n_rows, py::ssize_t{ batch.fft_len } });
    std::vector<equalized_view> views(frames.size());
    for (std::size_t index = 0; index < frames.size(); ++index)
        views[index].cells = cells.mutable_data() + index * n_rows * batch.fft_len;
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
                    given opt,
                    given pilots_given,
                    given time_domain,
                    given samp_rate,
                    given equalize)
{
    // Never destroyed: at exit, FFTW's planner may be gone before it.
    static auto& cache = *new estimator_cache;
    // A format is large, so the caller's own is not copied.
    std::optional<frame_format> made;
    const frame_format& format = py::isinstance<frame_format>(fmt) ? fmt.cast<const frame_format&>()
                                                                   : made.emplace(to_format(fmt));
    const cell_array symbols = to_cells(symbols_given, "symbols");
    auto frames = views_of(symbols, format, to_bool(time_domain, "time_domain"));
    std::optional<cell_array> pilots;
    if (!pilots_given.is_none())
        add_pilots(frames, symbols, pilots.emplace(to_cells(pilots_given, "pilots")));

    const auto batch = std::make_shared<batch_estimate>();
    batch->fft_len = format.fft_len();
    if (const auto rate = unless_none(to_real, samp_rate, "samp_rate")) {
        if (!std::isfinite(*rate) || *rate <= 0)
            throw py::value_error("samp_rate: must be above 0, or None");
        batch->spacing_hz = *rate / format.fft_len();
    }
    std::vector<equalized_view> equalized;
    if (to_bool(equalize, "equalize")) {
        const py::ssize_t n_symbols = symbols.ndim() == 1 ? 1 : symbols.shape(symbols.ndim() - 2);
        const auto n_rows = std::max<py::ssize_t>(n_symbols - format.n_sync_words(), 0);
        equalized = equalized_views(frames, n_rows, *batch);
    }

    auto entry = cache.take(format, to_options(opt));
    {
        const py::gil_scoped_release unlocked;
        batch->frames = entry.estimator.compute(frames, equalized, signal_check());
    }
    cache.put_back(std::move(entry));
    return symbols.ndim() == 3 ? py::cast(batch) : py::cast(frame_estimate{ batch, 0 });
}

} // namespace

void bind_estimate(py::module_& module)
{
    bind_results(module);
    module.def("estimate", &estimate, "symbols"_a, "fmt"_a = py::none(), "opt"_a = py::none(),
               "pilots"_a = py::none(), py::kw_only(), "time_domain"_a = false,
               "samp_rate"_a = py::none(), "equalize"_a = true, estimate_doc);
}

} // namespace gr::sparsechan::python

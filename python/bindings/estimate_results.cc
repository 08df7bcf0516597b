// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimate_results.h"

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <algorithm>
#include <functional>

namespace py = pybind11;
using namespace py::literals;

namespace gr::sparsechan::python {
namespace {

constexpr const char* frame_doc = R"(The estimate of one frame.

Attributes:
    valid, status: False, and why, when the frame cannot be trusted.
    offset, n_symbols: Where the frame is in the input, in symbols.
    response: fft_len values, DC in the middle: received = response * sent + noise.
    delays, gains: The paths, by delay in samples.
    delay_std: The standard deviation of each delay.
    delay_spread: The rms spread of the paths' delays, by their power.
    diffuse_power: Share of the response that no listed path explains.
    cfo, cfo_std: Carrier offset in carrier spacings, positive when the signal is too high.
    cfo_hz: The same in Hz; None without a sample rate.
    sfo_ppm: Positive when the transmitter's sample clock is the faster.
    noise_var, snr_db: Per cell; the SNR is that of a symbol of unit power.
    iterations, converged: How EM ended.
    equalized: The unsliced symbols after the sync words.)";

constexpr const char* batch_doc = R"(The estimates of a batch: a sequence of frame_estimate.

It has the same attributes, with the frame as their first axis. `status`, `delays` and
`gains` are lists; the others are arrays.)";

using batch_ptr = std::shared_ptr<batch_estimate>;

template <class Value>
py::object to_array(const std::vector<Value>& values)
{
    return py::array_t<Value>(static_cast<py::ssize_t>(values.size()), values.data());
}

batch_ptr unpickled(const py::dict& columns)
{
    auto batch = std::make_shared<batch_estimate>();
    batch->frames.resize(py::len(columns["valid"]));
    batch->columns = columns;
    batch->is_unpickled = true;
    return batch;
}

py::object row_of(const py::object& column, std::size_t index)
{
    if (column.is_none())
        return column;
    if (py::isinstance<py::array>(column) && py::array(column).ndim() == 1)
        return column.attr("item")(index);
    return column[py::int_(index)];
}

//! Gives both classes each attribute, from one function of a frame.
class attributes
{
public:
    explicit attributes(py::module_& module)
        : frame(module, "frame_estimate", frame_doc), batch(module, "batch_estimate", batch_doc)
    {
    }

    void add(const char* name,
             const std::function<py::object(const frame_estimate&)>& of_frame,
             const std::function<py::object(const batch_ptr&)>& of_batch)
    {
        d_names.push_back(name);
        frame.def_property_readonly(name, [=](const frame_estimate& self) {
            return self.batch->is_unpickled ? row_of(self.batch->columns[name], self.index)
                                            : of_frame(self);
        });
        batch.def_property_readonly(name, [=](const batch_ptr& self) -> py::object {
            if (!self->columns.contains(name))
                self->columns[name] = of_batch(self);
            return self->columns[name];
        });
    }

    template <class Value>
    void add_number(const char* name, std::function<Value(const frame_estimate&)> get)
    {
        add(
            name, [=](const frame_estimate& self) { return py::cast(get(self)); },
            [=](const batch_ptr& self) {
                py::array_t<Value> column(static_cast<py::ssize_t>(self->frames.size()));
                Value* values = column.mutable_data();
                for (frame_estimate each{ self, 0 }; each.index < self->frames.size(); ++each.index)
                    values[each.index] = get(each);
                return column;
            });
    }

    template <class Value>
    void add_number(const char* name, Value channel_estimate::*field)
    {
        add_number<Value>(name, [=](const frame_estimate& self) { return (*self).*field; });
    }

    void add_listed(const char* name, py::object (*get)(const frame_estimate&))
    {
        add(name, get, [=](const batch_ptr& self) {
            py::list column;
            for (frame_estimate each{ self, 0 }; each.index < self->frames.size(); ++each.index)
                column.append(get(each));
            return column;
        });
    }

    //! The state of either class is a batch's columns, so that it follows the attributes.
    void add_pickling()
    {
        const auto columns = [names = d_names](const py::object& self, bool is_frame) {
            py::dict state;
            for (const char* name : names)
                state[name] = is_frame ? py::object(py::make_tuple(self.attr(name)))
                                       : py::object(self.attr(name));
            return state;
        };
        frame.def(py::pickle([=](const py::object& self) { return columns(self, true); },
                             [](const py::dict& state) {
                                 return frame_estimate{ unpickled(state), 0 };
                             }));
        batch.def(
            py::pickle([=](const py::object& self) { return columns(self, false); }, &unpickled));
    }

    py::class_<frame_estimate> frame;
    py::class_<batch_estimate, batch_ptr> batch;

private:
    std::vector<const char*> d_names;
};

py::object responses(const batch_ptr& batch)
{
    py::array_t<gr_complex> rows(
        { static_cast<py::ssize_t>(batch->frames.size()), py::ssize_t{ batch->fft_len } });
    gr_complex* next = rows.mutable_data();
    for (const channel_estimate& frame : batch->frames)
        next = std::copy(frame.response.begin(), frame.response.end(), next);
    return rows;
}

py::object equalized(const frame_estimate& frame)
{
    const py::object& cells = frame.batch->equalized;
    return cells.is_none() ? cells : py::object(cells[py::int_(frame.index)]);
}

py::object cfo_hz(const py::object& result, const batch_estimate& batch)
{
    if (!batch.spacing_hz)
        return py::none();
    return py::getattr(result, "cfo") * py::float_(*batch.spacing_hz);
}

frame_estimate frame_at(const batch_ptr& batch, py::ssize_t index)
{
    const auto count = static_cast<py::ssize_t>(batch->frames.size());
    if (index < -count || index >= count)
        throw py::index_error("the batch has " + std::to_string(count) + " frames");
    return { batch, static_cast<std::size_t>((index + count) % count) };
}

} // namespace

void bind_results(py::module_& module)
{
    using self = const frame_estimate&;
    attributes both(module);
    both.add_number<bool>("valid", [](self frame) { return (*frame).valid(); });
    both.add_listed("status", [](self frame) { return py::cast(to_string((*frame).status)); });
    both.add_number<std::int64_t>("offset",
                                  [](self frame) { return frame.index * (*frame).n_symbols; });
    both.add_number("n_symbols", &channel_estimate::n_symbols);
    both.add_listed("delays", [](self frame) { return to_array((*frame).delays); });
    both.add_listed("gains", [](self frame) { return to_array((*frame).gains); });
    both.add_listed("delay_std", [](self frame) { return to_array((*frame).delay_std); });
    both.add_number("delay_spread", &channel_estimate::delay_spread);
    both.add_number("diffuse_power", &channel_estimate::diffuse_power);
    both.add_number("cfo", &channel_estimate::cfo);
    both.add_number("cfo_std", &channel_estimate::cfo_std);
    both.add_number("sfo_ppm", &channel_estimate::sfo_ppm);
    both.add_number("noise_var", &channel_estimate::noise_var);
    both.add_number("snr_db", &channel_estimate::snr_db);
    both.add_number("iterations", &channel_estimate::iterations);
    both.add_number("converged", &channel_estimate::converged);
    both.add(
        "cfo_hz", [](self frame) { return cfo_hz(py::cast(frame), *frame.batch); },
        [](const batch_ptr& batch) { return cfo_hz(py::cast(batch), *batch); });
    both.add(
        "response", [](self frame) { return to_array((*frame).response); }, responses);
    both.add("equalized", equalized, [](const batch_ptr& batch) { return batch->equalized; });

    both.add_pickling();

    both.frame.def("__repr__", [](const py::object& frame) {
        return "<frame_estimate {}: {} paths, cfo {:.4f}, SNR {:.1f} dB>"_s.format(
            frame.attr("status"), py::len(frame.attr("delays")), frame.attr("cfo"),
            frame.attr("snr_db"));
    });
    both.batch.def("__len__", [](const batch_estimate& batch) { return batch.frames.size(); })
        .def("__getitem__", frame_at, "index"_a)
        .def("__repr__", [](const py::object& batch) {
            return "<batch_estimate of {} frames, {} valid>"_s.format(
                py::len(batch), batch.attr("valid").attr("sum")());
        });
}

} // namespace gr::sparsechan::python

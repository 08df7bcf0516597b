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
    measured, measured_precision: What each carrier measured, with no model of the
        channel, and its inverse variance. Shaped as `response`.
    delays, gains: The paths, by delay in samples.
    delay_std: The standard deviation of each delay.
    delay_spread: The rms spread of the paths' delays, by their power.
    diffuse_power: Share of the response that no listed path explains.
    cfo, cfo_std: Carrier offset in carrier spacings, positive when the signal is too high.
    cfo_hz: The same in Hz; None without a sample rate.
    sfo_ppm: Positive when the transmitter's sample clock is the faster.
    noise_var, snr_db: Per cell; the SNR is that of a symbol of unit power.
    iterations, converged: How EM ended.
    equalized: The unsliced symbols after the sync words.
    n_antennas, n_ports: Unless both are 1, `response` and `gains` begin with an axis of
        antennas and one of ports, and `equalized` with one of ports.
    angles, angle_std: Of each path, in degrees from broadside; empty without positions.
    elevations, elevation_std: Likewise, for antennas that span a plane.
    antenna_used: False for an antenna that was dead, saturated or not finite.
    antenna_noise_var, antenna_snr_db: One for each antenna.
    port_cfo: One offset for each port; `cfo` is the first.)";

constexpr const char* batch_doc = R"(The estimates of a batch: a sequence of frame_estimate.

It has the same attributes, with the frame as their first axis. `status` and those that
describe paths are lists; the others are arrays.)";

using batch_ptr = std::shared_ptr<batch_estimate>;

template <class Value>
py::object to_array(const std::vector<Value>& values, const array_shape& shape)
{
    py::array_t<Value> array(static_cast<py::ssize_t>(values.size()));
    std::copy(values.begin(), values.end(), array.mutable_data());
    return shape.size() == 1 ? py::array(array) : array.reshape(shape);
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

    void add_listed(const char* name, const std::function<py::object(const frame_estimate&)>& get)
    {
        add(name, get, [=](const batch_ptr& self) {
            py::list column;
            for (frame_estimate each{ self, 0 }; each.index < self->frames.size(); ++each.index)
                column.append(get(each));
            return column;
        });
    }

    void add_for_each_path(const char* name, std::vector<float> channel_estimate::*field)
    {
        add_listed(name,
                   [=](const frame_estimate& self) { return to_array((*self).*field, { -1 }); });
    }

    //! A field that has one shape in all frames of a batch.
    template <class Value>
    void add_array(const char* name,
                   std::vector<Value> channel_estimate::*field,
                   array_shape (*shape_in)(const batch_estimate&))
    {
        add(
            name,
            [=](const frame_estimate& self) {
                return to_array((*self).*field, shape_in(*self.batch));
            },
            [=](const batch_ptr& self) {
                array_shape shape = shape_in(*self);
                shape.insert(shape.begin(), static_cast<py::ssize_t>(self->frames.size()));
                py::array_t<Value> column(shape);
                Value* next = column.mutable_data();
                for (const channel_estimate& each : self->frames)
                    next = std::copy((each.*field).begin(), (each.*field).end(), next);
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

py::object gains(const frame_estimate& frame)
{
    const auto n_paths = static_cast<py::ssize_t>((*frame).delays.size());
    return to_array((*frame).gains, frame.batch->for_each_pair(n_paths));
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
    both.add_number("n_antennas", &channel_estimate::n_antennas);
    both.add_number("n_ports", &channel_estimate::n_ports);
    both.add_listed("gains", gains);
    both.add_for_each_path("delays", &channel_estimate::delays);
    both.add_for_each_path("delay_std", &channel_estimate::delay_std);
    both.add_for_each_path("angles", &channel_estimate::angles);
    both.add_for_each_path("angle_std", &channel_estimate::angle_std);
    both.add_for_each_path("elevations", &channel_estimate::elevations);
    both.add_for_each_path("elevation_std", &channel_estimate::elevation_std);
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
    using whole = const batch_estimate&;
    const auto antennas = [](whole batch) { return array_shape{ batch.n_antennas }; };
    both.add_array("antenna_used", &channel_estimate::antenna_used, antennas);
    both.add_array("antenna_noise_var", &channel_estimate::antenna_noise_var, antennas);
    both.add_array("antenna_snr_db", &channel_estimate::antenna_snr_db, antennas);
    both.add_array("port_cfo", &channel_estimate::port_cfo,
                   [](whole batch) { return array_shape{ batch.n_ports }; });
    const auto carriers = [](whole batch) { return batch.for_each_pair(batch.fft_len); };
    both.add_array("response", &channel_estimate::response, carriers);
    both.add_array("measured", &channel_estimate::measured, carriers);
    both.add_array("measured_precision", &channel_estimate::measured_precision, carriers);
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

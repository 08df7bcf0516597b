// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"
#include "pdu_values.h"

#include <gnuradio/sparsechan/tracker.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

namespace py = pybind11;
using namespace py::literals;

namespace gr::sparsechan::python {
namespace {

constexpr const char* tracker_doc = R"(Follows each sender's channel from frame to frame.

Both message ports are named `estimate`. What comes out is aligned in delay, phase and
level to the sender's still paths, is learnt from earlier frames too, and has `doppler_hz`
and `path_ids`.

Args:
    opt: The estimator's options. Its calibration and delay_range are used.
    antennas: An antenna_array, for the paths' angles.
    max_senders: Beyond so many, the one that has been silent longest is forgotten.)";

template <class Value, class Make>
pmt::pmt_t to_vector(py::handle values, Make make)
{
    const py::array_t<Value, py::array::c_style | py::array::forcecast> array(
        py::reinterpret_borrow<py::object>(values));
    return make(array.size(), array.data());
}

//! The reverse of to_dict, for the types that the tracker reads. Others become nil.
pmt::pmt_t to_pmt(py::handle value)
{
    if (py::isinstance<py::bool_>(value))
        return pmt::from_bool(value.cast<bool>());
    if (py::isinstance<py::float_>(value))
        return pmt::from_double(value.cast<double>());
    if (PyIndex_Check(value.ptr()) && !py::isinstance<py::array>(value))
        return pmt::from_long(PyNumber_AsSsize_t(value.ptr(), nullptr));
    if (py::isinstance<py::str>(value))
        return pmt::intern(value.cast<std::string>());
    if (py::isinstance<py::tuple>(value) && py::len(value) == 2)
        return pmt::make_tuple(to_pmt(value[py::int_(0)]), to_pmt(value[py::int_(1)]));
    if (!py::isinstance<py::array>(value))
        return pmt::PMT_NIL;
    switch (py::reinterpret_borrow<py::array>(value).dtype().kind()) {
    case 'c':
        return to_vector<gr_complex>(
            value, py::overload_cast<std::size_t, const gr_complex*>(&pmt::init_c32vector));
    case 'b':
        return to_vector<std::uint8_t>(
            value, py::overload_cast<std::size_t, const std::uint8_t*>(&pmt::init_u8vector));
    case 'f':
        return to_vector<double>(
            value, py::overload_cast<std::size_t, const double*>(&pmt::init_f64vector));
    default:
        return pmt::PMT_NIL;
    }
}

py::dict update(pdu_tracker& self, const py::dict& estimate, given seconds)
{
    pmt::pmt_t fields = pmt::make_dict(), response = pmt::PMT_NIL;
    for (const auto [key, value] : estimate) {
        const std::string name = py::str(key);
        if (name == "response")
            response = to_pmt(value);
        else if (name != "bytes") // PMT would keep each such text for ever
            fields = pmt::dcons(pmt::cons(pmt::intern(name), to_pmt(value)), fields);
    }
    py::dict tracked = estimate.attr("copy")();
    add_to_dict(self.changes(pmt::cons(fields, response), unless_none(to_real, seconds, "times")),
                "response", tracked);
    return tracked;
}

} // namespace

void bind_tracking(py::module_& module)
{
    py::class_<tracker, gr::block, gr::basic_block, tracker::sptr>(module, "tracker", tracker_doc)
        .def(py::init([](given opt, given antennas, given max_senders) {
                 return tracker::make(to_options(opt, antennas),
                                      to_int(max_senders, "max_senders"));
             }),
             "opt"_a = py::none(), "antennas"_a = 1,
             "max_senders"_a = channel_tracker::default_senders)
        .def(
            "set_options", [](tracker& self, given opt) { self.set_options(to_options(opt)); },
            "opt"_a, "All tracks start anew.")
        .def("n_senders", &tracker::n_senders, "How many tracks it holds.");

    py::class_<pdu_tracker>(module, "channel_tracker",
                            "The block `tracker`, for one estimate at a time, as a dict.")
        .def(py::init([](given opt, given antennas, given max_senders) {
                 return pdu_tracker(to_options(opt, antennas), to_int(max_senders, "max_senders"));
             }),
             "opt"_a = py::none(), "antennas"_a = 1,
             "max_senders"_a = channel_tracker::default_senders)
        .def("update", &update, "estimate"_a, "seconds"_a = py::none(),
             "The tracked estimate. Without `seconds`, the time comes from the estimate's keys.")
        .def("n_senders", &pdu_tracker::n_senders, "How many tracks it holds.");
}

} // namespace gr::sparsechan::python

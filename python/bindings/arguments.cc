// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"

#include <gnuradio/sparsechan/limits.h>
#include <pybind11/numpy.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace py = pybind11;

namespace gr::sparsechan::python {
namespace {

[[noreturn]] void refuse_value(const char* name, const std::string& reason)
{
    throw py::value_error(name + (": " + reason));
}

std::string shown(py::handle value)
{
    return py::module_::import("reprlib").attr("repr")(value).cast<std::string>();
}

bool is_list(py::handle value)
{
    if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()) || PyComplex_Check(value.ptr()))
        return false;
    return py::isinstance<py::iterable>(value) && !py::isinstance<py::str>(value) &&
           !py::isinstance<py::bytes>(value) && !py::isinstance<py::dict>(value);
}

//! The elements of a list; anything else is its own only element.
std::vector<py::object>
elements(py::handle value, const char* name, int most = limits::max_frame_symbols)
{
    if (!is_list(value))
        return { py::reinterpret_borrow<py::object>(value) };
    std::vector<py::object> found;
    for (py::handle element : value) {
        if (static_cast<int>(found.size()) == most)
            refuse_value(name, "has more than " + std::to_string(found.size()) + " entries");
        found.push_back(py::reinterpret_borrow<py::object>(element));
    }
    return found;
}

std::complex<double> to_number(py::handle value, const char* name, const char* expected)
{
    if (is_list(value))
        refuse_type(value, name, expected);
    const Py_complex number = PyComplex_AsCComplex(value.ptr());
    if (PyErr_Occurred()) {
        PyErr_Clear();
        refuse_type(value, name, expected);
    }
    return { number.real, number.imag };
}

gr_complex to_complex(py::handle value, const char* name)
{
    return gr_complex(to_number(value, name, "a number"));
}

template <class Value>
using converter = Value (*)(py::handle, const char*);

template <class Value>
std::vector<Value>
converted(converter<Value> convert, const std::vector<py::object>& items, const char* name)
{
    std::vector<Value> values;
    for (const auto& item : items)
        values.push_back(convert(item, name));
    return values;
}

template <class Value>
std::optional<std::vector<std::vector<Value>>>
to_sets(converter<Value> convert, py::handle value, const char* name)
{
    if (value.is_none())
        return std::nullopt;
    const auto items = elements(value, name);
    std::vector<std::vector<Value>> sets;
    if (!std::all_of(items.begin(), items.end(), is_list)) {
        if (std::any_of(items.begin(), items.end(), is_list))
            refuse_value(name, "mixes numbers and lists: give a list of numbers, or a list of "
                               "such lists, where a set of one is written (5,) or [5]");
        sets.push_back(converted(convert, items, name));
        return sets;
    }
    std::size_t count = 0;
    for (const auto& item : items) {
        sets.push_back(converted(convert, elements(item, name), name));
        count += sets.back().size();
        if (count > limits::max_frame_cells)
            refuse_value(name, "has more values than the largest frame has cells");
    }
    return sets;
}

antenna_array::position to_position(py::handle value, const char* name)
{
    const auto coordinates = converted(to_real, elements(value, name), name);
    antenna_array::position place = {};
    if (coordinates.empty() || coordinates.size() > place.size())
        refuse_value(name, "each must be x, (x, y) or (x, y, z), not " + shown(value));
    std::copy(coordinates.begin(), coordinates.end(), place.begin());
    return place;
}

} // namespace

void refuse_type(py::handle value, const char* name, const char* expected)
{
    throw py::type_error(std::string(name) + ": expected " + expected + ", not " + shown(value));
}

int to_int(py::handle value, const char* name)
{
    const auto number = to_number(value, name, "a whole number");
    if (number != std::round(number.real()))
        refuse_value(name, "expected a whole number, not " + shown(value));
    if (std::abs(number.real()) > std::numeric_limits<int>::max())
        refuse_value(name, shown(value) + " is too large");
    return static_cast<int>(number.real());
}

double to_real(py::handle value, const char* name)
{
    const auto number = to_number(value, name, "a real number");
    if (number.imag() != 0)
        refuse_type(value, name, "a real number");
    return number.real();
}

bool to_bool(py::handle value, const char* name)
{
    const auto number = to_number(value, name, "True or False");
    if (number != 0.0 && number != 1.0)
        refuse_type(value, name, "True or False");
    return number == 1.0;
}

std::string to_key(py::handle value, const char* name)
{
    if (value.is_none())
        return {};
    if (!py::isinstance<py::str>(value))
        refuse_type(value, name, "a string");
    return value.cast<std::string>();
}

std::vector<int> to_ints(py::handle value, const char* name)
{
    return converted(to_int, elements(value, name), name);
}

std::vector<gr_complex> to_complexes(py::handle value, const char* name)
{
    return converted(to_complex, elements(value, name), name);
}

std::optional<carrier_sets> to_carrier_sets(py::handle value, const char* name)
{
    return to_sets(to_int, value, name);
}

std::optional<symbol_sets> to_symbol_sets(py::handle value, const char* name)
{
    return to_sets(to_complex, value, name);
}

std::optional<symbol_sets> to_port_sets(py::handle value, const char* name, int ports)
{
    // frame_format refuses a wrong number of ports.
    if (ports <= 1 || value.is_none())
        return to_symbol_sets(value, name);
    const auto items = elements(value, name);
    symbol_sets joined;
    if (items.empty())
        return joined;
    if (items.size() != static_cast<std::size_t>(ports))
        refuse_value(name, "must have an entry for each of " + std::to_string(ports) +
                               " ports, not " + std::to_string(items.size()));
    for (int port = 0; port < ports; ++port) {
        const symbol_sets sets = to_symbol_sets(items[port], name).value_or(symbol_sets{});
        if (port == 0)
            joined.resize(sets.size());
        const auto is_alike = [&](const auto& set, const auto& earlier) {
            return set.size() * port == earlier.size();
        };
        if (!std::equal(sets.begin(), sets.end(), joined.begin(), joined.end(), is_alike))
            refuse_value(name, "has another shape for port " + std::to_string(port) +
                                   " than for port 0; a port that is silent sends 0");
        for (std::size_t set = 0; set < sets.size(); ++set)
            joined[set].insert(joined[set].end(), sets[set].begin(), sets[set].end());
    }
    return joined;
}

std::vector<gr_complex> to_constellation(py::handle value, const char* name)
{
    if (value.is_none())
        return {};
    if (is_list(value))
        return to_complexes(value, name);
    if (!py::hasattr(value, "points") || !py::hasattr(value, "dimensionality"))
        refuse_type(value, name, "a digital.constellation, a list of its points, or None");
    if (value.attr("dimensionality")().cast<int>() != 1)
        refuse_value(name, "must have one dimension: a cell holds one point");
    return to_complexes(value.attr("points")(), name);
}

frame_format to_format(py::handle fmt)
{
    if (fmt.is_none())
        return {};
    if (!py::isinstance<frame_format>(fmt))
        refuse_type(fmt, "fmt", "a sparsechan.frame_format");
    return fmt.cast<frame_format>();
}

options to_options(py::handle opt)
{
    if (opt.is_none())
        return {};
    if (!py::isinstance<options>(opt))
        refuse_type(opt, "opt", "a sparsechan.options or None");
    const auto given = opt.cast<options>();
    given.check();
    return given;
}

antenna_array to_antennas(py::handle antennas)
{
    if (py::isinstance<antenna_array>(antennas))
        return antennas.cast<antenna_array>();
    if (is_list(antennas))
        refuse_type(antennas, "antennas", "a count or a sparsechan.antenna_array");
    return to_int(antennas, "antennas");
}

options to_options(py::handle opt, py::handle antennas)
{
    options both = to_options(opt);
    both.antennas = to_antennas(antennas);
    return both;
}

antenna_array to_antenna_array(given positions, given gains)
{
    if (!is_list(positions)) {
        if (!gains.is_none())
            refuse_value("gains", "serve only to find angles, which need positions");
        return to_int(positions, "positions");
    }
    return antenna_array(
        converted(to_position, elements(positions, "positions"), "positions"),
        unless_none(to_complexes, gains, "gains").value_or(std::vector<gr_complex>{}));
}

py::object read_if_path(given calibration)
{
    if (!py::isinstance<py::str>(calibration) && !py::hasattr(calibration, "__fspath__"))
        return calibration;
    return py::module_::import("gnuradio.sparsechan").attr("read_calibration")(calibration);
}

std::vector<gr_complex> to_flat_calibration(given value)
{
    if (value.is_none())
        return {};
    constexpr const char* name = "calibration";
    constexpr int most = limits::max_antennas * limits::max_ports * limits::max_fft_len;
    const py::object values = read_if_path(value);
    return converted(
        to_complex,
        elements(py::isinstance<py::array>(values) ? values.attr("ravel")() : values, name, most),
        name);
}

tuning to_tuning(given freq_offset, given bandwidth, given real_valued)
{
    return { to_real(freq_offset, "freq_offset"), unless_none(to_real, bandwidth, "bandwidth"),
             to_bool(real_valued, "real_valued") };
}

} // namespace gr::sparsechan::python

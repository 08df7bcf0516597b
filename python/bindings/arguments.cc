// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"

#include <gnuradio/sparsechan/limits.h>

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
std::vector<py::object> elements(py::handle value, const char* name)
{
    if (!is_list(value))
        return { py::reinterpret_borrow<py::object>(value) };
    std::vector<py::object> found;
    for (py::handle element : value) {
        if (found.size() == limits::max_frame_symbols)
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

tuning to_tuning(given freq_offset, given bandwidth, given real_valued)
{
    return { to_real(freq_offset, "freq_offset"), unless_none(to_real, bandwidth, "bandwidth"),
             to_bool(real_valued, "real_valued") };
}

} // namespace gr::sparsechan::python

// SPDX-License-Identifier: GPL-3.0-or-later
#include "pdu_values.h"
#include "bindings.h"

#include <gnuradio/gr_complex.h>
#include <gnuradio/sparsechan/limits.h>
#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <array>
#include <charconv>
#include <cmath>

namespace gr::sparsechan::python {
namespace {

namespace py = pybind11;

py::object to_text(const pmt::pmt_t& value)
{
    const std::string text =
        pmt::is_symbol(value) ? pmt::symbol_to_string(value) : pmt::write_string(value);
    return py::reinterpret_steal<py::object>(
        PyUnicode_DecodeUTF8(text.data(), static_cast<py::ssize_t>(text.size()), "replace"));
}

template <class T>
py::object to_array(const pmt::pmt_t& vector)
{
    std::size_t n_bytes = 0;
    const auto* values = static_cast<const T*>(pmt::uniform_vector_elements(vector, n_bytes));
    return py::array_t<T>(static_cast<py::ssize_t>(n_bytes / sizeof(T)), values);
}

//! Types that neither estimates nor the usual tags have become their printed form.
py::object to_python(const pmt::pmt_t& value)
{
    if (pmt::is_real(value))
        return py::float_(pmt::to_double(value));
    if (pmt::is_bool(value))
        return py::bool_(pmt::to_bool(value));
    if (pmt::is_integer(value))
        return py::int_(pmt::to_long(value));
    if (pmt::is_uint64(value))
        return py::int_(pmt::to_uint64(value));
    if (pmt::is_complex(value))
        return py::cast(pmt::to_complex(value));
    if (pmt::is_c32vector(value))
        return to_array<gr_complex>(value);
    if (pmt::is_f32vector(value))
        return to_array<float>(value);
    if (pmt::is_f64vector(value))
        return to_array<double>(value);
    if (pmt::is_s32vector(value))
        return to_array<std::int32_t>(value);
    if (pmt::is_u8vector(value))
        return to_array<std::uint8_t>(value);
    if (pmt::is_tuple(value)) {
        py::tuple items(pmt::length(value));
        for (std::size_t index = 0; index < items.size(); ++index)
            items[index] = to_python(pmt::tuple_ref(value, index));
        return items;
    }
    return to_text(value);
}

void append_number(std::string& text, float value)
{
    std::array<char, 24> digits{};
    if (std::isfinite(value))
        text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    else
        text += "null";
}

using cell_array = py::array_t<gr_complex, py::array::c_style | py::array::forcecast>;

//! Appends one entry of this \p axis of the array, and moves \p next past its values.
void append_nested(std::string& text,
                   const cell_array& array,
                   py::ssize_t axis,
                   const gr_complex*& next)
{
    text += '[';
    if (axis == array.ndim()) {
        append_number(text, next->real());
        text += ',';
        append_number(text, next++->imag());
    }
    for (py::ssize_t index = 0; axis < array.ndim() && index < array.shape(axis); ++index)
        append_nested(index ? text += ',' : text, array, axis + 1, next);
    text += ']';
}

std::string json_pairs(const cell_array& array)
{
    std::string text;
    const gr_complex* next = array.data();
    append_nested(text, array, 0, next);
    return text;
}

//! A PDU's vectors are flat. Those that do not fit the counts stay so.
void add_axes(py::dict& fields)
{
    const auto count = [&](const char* key) {
        const py::object value = fields.attr("get")(key);
        return py::isinstance<py::int_>(value) && py::int_(1) < value &&
                       value <= py::int_(limits::max_antennas)
                   ? value.cast<py::ssize_t>()
                   : 1;
    };
    const py::ssize_t n_antennas = count("n_antennas"), n_ports = count("n_ports");
    if (n_antennas * n_ports == 1)
        return;
    const auto is_array = [&](const char* key) {
        return py::isinstance<py::array>(fields.attr("get")(key));
    };
    for (const char* key : { "response", "gains", "measured", "measured_precision" }) {
        if (!is_array(key))
            continue;
        py::array values = fields[key];
        if (values.size() % (n_antennas * n_ports) == 0)
            fields[key] =
                values.reshape({ n_antennas, n_ports, values.size() / (n_antennas * n_ports) });
    }
    if (is_array("antenna_used"))
        fields["antenna_used"] = fields["antenna_used"].attr("astype")("bool");
}

} // namespace

py::dict to_dict(const pmt::pmt_t& pdu, const py::str& vector_key)
{
    py::dict fields;
    add_to_dict(pdu, vector_key, fields);
    return fields;
}

void add_to_dict(const pmt::pmt_t& pdu, const py::str& vector_key, py::dict& fields)
{
    if (!pdu || !pmt::is_pdu(pdu))
        throw std::invalid_argument("pdu: must be a pair of a dictionary and a uniform vector");
    for (pmt::pmt_t rest = pmt::car(pdu); pmt::is_pair(rest); rest = pmt::cdr(rest))
        if (const pmt::pmt_t item = pmt::car(rest); pmt::is_pair(item))
            fields[to_text(pmt::car(item))] = to_python(pmt::cdr(item));
    fields[vector_key] = to_python(pmt::cdr(pdu));
    add_axes(fields);
}

void bind_pdu_values(py::module_& module)
{
    module.def("to_dict", &to_dict, py::arg("pdu"), py::arg("vector_key") = "response",
               "A PDU as a dict of numbers, text and NumPy arrays, its vector under `vector_key`.");
    module.def("_json_pairs", &json_pairs, py::arg("values"),
               "A complex64 array as JSON, with the fewest digits that read back exactly.");
}

} // namespace gr::sparsechan::python

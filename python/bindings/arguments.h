// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sparsechan/options.h>
#include <gnuradio/sparsechan/tuning.h>

#include <pybind11/pybind11.h>

#include <optional>
#include <string>

/*!
 * Python's values, as people type them, turned into C++'s. Take a parameter as `given`
 * and pass it here with its \p name: the TypeError or ValueError then begins with that name.
 */
namespace gr::sparsechan::python {

using given = const pybind11::object&;

[[noreturn]] void refuse_type(pybind11::handle value, const char* name, const char* expected);

//! Any whole number: NumPy's too, and the 16.0 that `fft_len / 4` gives.
int to_int(pybind11::handle value, const char* name);
double to_real(pybind11::handle value, const char* name);
bool to_bool(pybind11::handle value, const char* name);
//! None is the empty key, which no tag has.
std::string to_key(pybind11::handle value, const char* name);

//! One number, or any list, tuple, range or array of them.
std::vector<int> to_ints(pybind11::handle value, const char* name);
std::vector<gr_complex> to_complexes(pybind11::handle value, const char* name);
//! A response for each antenna and port, of any shape, or the path of a log. None is empty.
std::vector<gr_complex> to_flat_calibration(given value);

//! A list of lists, or a flat list for one set. None is "unset"; an empty list has no sets.
std::optional<carrier_sets> to_carrier_sets(pybind11::handle value, const char* name);
std::optional<symbol_sets> to_symbol_sets(pybind11::handle value, const char* name);
//! Sets as above for each of several \p ports. They come back with each set's ports side by side.
std::optional<symbol_sets> to_port_sets(pybind11::handle value, const char* name, int ports);

//! A digital.constellation or its points. None has no points.
std::vector<gr_complex> to_constellation(pybind11::handle value, const char* name);

//! The parameters `fmt` and `opt`. None is the default.
frame_format to_format(pybind11::handle fmt);
options to_options(pybind11::handle opt);
options to_options(pybind11::handle opt, pybind11::handle antennas);
//! The parameter `antennas`: a count or an antenna_array.
antenna_array to_antennas(pybind11::handle antennas);
//! The arguments of antenna_array: a count, or a list of x, (x, y) or (x, y, z); and gains or None.
antenna_array to_antenna_array(given positions, given gains);
//! A calibration as it was given, or that of the log which it names.
pybind11::object read_if_path(given calibration);
//! The receivers' parameters of these names.
tuning to_tuning(given freq_offset, given bandwidth, given real_valued);

//! For example `unless_none(to_real, tau, "tau")`.
template <class Value>
std::optional<Value> unless_none(Value (*convert)(pybind11::handle, const char*),
                                 pybind11::handle value,
                                 const char* name)
{
    return value.is_none() ? std::nullopt : std::optional(convert(value, name));
}

} // namespace gr::sparsechan::python

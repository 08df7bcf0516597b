// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <gnuradio/tags.h>

#include <optional>

//! A tag can hold anything. These give nothing, where PMT's own accessors would throw.
namespace gr::sparsechan::tag_values {

//! Null for an empty name, so that it equals no tag's key.
pmt::pmt_t key(const std::string& name);

//! Signed or unsigned; one that is too large becomes the largest.
std::optional<std::int64_t> integer(const pmt::pmt_t& value);
//! A finite real number, or an integer.
std::optional<double> real(const pmt::pmt_t& value);
//! The whole seconds of an `rx_time`, and their fraction.
std::optional<std::pair<std::int64_t, double>> time(const pmt::pmt_t& value);
//! The elements of a c32vector of \p count finite values, or else null.
const gr_complex* cells(const pmt::pmt_t& value, std::size_t count);

} // namespace gr::sparsechan::tag_values

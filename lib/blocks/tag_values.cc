// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/tag_values.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace gr::sparsechan::tag_values {

pmt::pmt_t key(const std::string& name) { return name.empty() ? nullptr : pmt::intern(name); }

std::optional<std::int64_t> integer(const pmt::pmt_t& value)
{
    if (value->is_integer())
        return pmt::to_long(value);
    if (value->is_uint64())
        return std::min<std::uint64_t>(pmt::to_uint64(value),
                                       std::numeric_limits<std::int64_t>::max());
    return std::nullopt;
}

std::optional<double> real(const pmt::pmt_t& value)
{
    if (!value->is_real())
        return integer(value);
    const double number = pmt::to_double(value);
    return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<std::pair<std::int64_t, double>> time(const pmt::pmt_t& value)
{
    if (!value->is_tuple() || pmt::length(value) != 2)
        return std::nullopt;
    const auto whole = integer(pmt::tuple_ref(value, 0));
    const auto fraction = real(pmt::tuple_ref(value, 1));
    if (!whole || !fraction || *whole < 0 || static_cast<double>(*whole) + *fraction < 0)
        return std::nullopt;
    return std::pair(*whole, *fraction);
}

const gr_complex* cells(const pmt::pmt_t& value, std::size_t count)
{
    if (!value->is_c32vector())
        return nullptr;
    std::size_t length = 0;
    const gr_complex* elements = pmt::c32vector_elements(value, length);
    if (length != count)
        return nullptr;
    const auto* parts = reinterpret_cast<const float*>(elements);
    float energy = 0;
    volk_32f_x2_dot_prod_32f(&energy, parts, parts, 2 * count);
    return std::isfinite(energy) ? elements : nullptr;
}

} // namespace gr::sparsechan::tag_values

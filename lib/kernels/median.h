// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <complex>
#include <vector>

namespace gr::sparsechan {

//! The value that sorting would put at size / 2. There must be one.
template <class Values>
typename Values::value_type median_of(Values values)
{
    const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
}

inline float median_power(const std::vector<std::complex<float>>& values)
{
    std::vector<float> powers(values.size());
    std::transform(values.begin(), values.end(), powers.begin(),
                   [](std::complex<float> value) { return std::norm(value); });
    return median_of(std::move(powers));
}

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <array>
#include <cmath>

//! Places and directions in three dimensions.
namespace gr::sparsechan {

using vector3 = std::array<double, 3>;

inline double dot(const vector3& a, const vector3& b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

inline vector3 cross(const vector3& a, const vector3& b)
{
    return { a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0] };
}

//! a + factor b
inline vector3 plus(const vector3& a, const vector3& b, double factor)
{
    return { a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2] };
}

//! A unit vector or its opposite: that whose first component, in this \p order, is positive.
inline vector3 facing(const vector3& unit, const std::array<int, 3>& order)
{
    constexpr double rounding = 1e-3;
    for (const int axis : order)
        if (std::abs(unit[axis]) > rounding)
            return plus({}, unit, unit[axis] > 0 ? 1 : -1);
    return unit;
}

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/rows.h"

namespace gr::sparsechan {

//! A path's gain on each link. A single one takes no memory from the pool.
class link_gains
{
public:
    using complex = std::complex<float>;

    link_gains(complex only = 0) : d_first(only) {}
    static link_gains zeros(int n_links)
    {
        link_gains made;
        made.d_others = kernels::floats(2 * static_cast<std::size_t>(n_links - 1));
        made.d_others.fill(0);
        return made;
    }

    int size() const { return 1 + static_cast<int>(d_others.size() / 2); }
    complex& operator[](int link)
    {
        return link == 0 ? d_first : reinterpret_cast<complex*>(d_others.data())[link - 1];
    }
    complex operator[](int link) const
    {
        return link == 0 ? d_first : reinterpret_cast<const complex*>(d_others.data())[link - 1];
    }

    //! The mean of Re(conj(gain) other) over the links.
    float overlap(const link_gains& other) const
    {
        float total = d_first.real() * other.d_first.real() + d_first.imag() * other.d_first.imag();
        if (d_others.size() == 0)
            return total;
        for (std::size_t i = 0; i < d_others.size(); ++i)
            total += d_others.data()[i] * other.d_others.data()[i];
        return total / static_cast<float>(size());
    }
    //! The mean of |gain|^2.
    float power() const { return overlap(*this); }
    //! own * gains + factor * other
    link_gains mixed(float own, const link_gains& other, float factor) const
    {
        link_gains made = *this;
        for (int link = 0; link < size(); ++link)
            made[link] = own * made[link] + factor * other[link];
        return made;
    }

private:
    complex d_first;
    kernels::floats d_others;
};

} // namespace gr::sparsechan

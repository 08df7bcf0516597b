// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"

#include <gnuradio/fft/fft.h>

#include <map>

namespace gr::sparsechan {

//! FFTs of any size, each planned when it is first needed. Use one for each thread.
class fft_plans
{
public:
    fft::fft_complex_fwd& forward(int size)
    {
        return d_forward.try_emplace(size, size).first->second;
    }
    fft::fft_complex_rev& inverse(int size)
    {
        return d_inverse.try_emplace(size, size).first->second;
    }

    //! The shortest length from \p least on that is fast: 4, 5 or 6 times a power of two.
    static int fast_size(double least)
    {
        for (int unit = 4;; unit *= 2)
            for (const int factor : { 4, 5, 6 })
                if (factor * unit >= least)
                    return factor * unit;
    }
    //! The same among the powers of two, which are the fastest for their length.
    static int power_of_two(double least)
    {
        int size = kernels::row_block;
        while (size < least)
            size *= 2;
        return size;
    }

private:
    std::map<int, fft::fft_complex_fwd> d_forward;
    std::map<int, fft::fft_complex_rev> d_inverse;
};

//! Transforms the row's values, put on the run \p in of an FFT of zeros, and reads the run \p out.
template <class Plan>
complex_row transform(Plan& plan,
                      const complex_row& row,
                      kernels::cyclic_run in,
                      kernels::cyclic_run out,
                      float factor = 1)
{
    std::fill_n(reinterpret_cast<float*>(plan.get_inbuf()), 2 * in.size, 0.0f);
    kernels::row_math().write(row, in, plan.get_inbuf());
    plan.execute();
    return kernels::row_math().read(plan.get_outbuf(), out, factor);
}

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"

#include <gnuradio/fft/fft.h>

#include <map>
#include <memory>

namespace gr::sparsechan {

/*!
 * GNU Radio reads and writes its file of FFTW's wisdom for each plan, which takes milliseconds. So
 * a plan that is let go waits, for any thread, until one of its size is next wanted.
 */
template <class Plan>
struct spare_plans {
    using held = std::unique_ptr<Plan, spare_plans>;

    static held take(int size);
    void operator()(Plan* let_go) const;
};

//! FFTs of any size, each planned when it is first needed. Use one for each thread.
class fft_plans
{
public:
    fft::fft_complex_fwd& forward(int size) { return find(d_forward, size); }
    fft::fft_complex_rev& inverse(int size) { return find(d_inverse, size); }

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
    template <class Plan>
    using by_size = std::map<int, std::unique_ptr<Plan, spare_plans<Plan>>>;

    template <class Plan>
    static Plan& find(by_size<Plan>& plans, int size)
    {
        auto& plan = plans[size];
        if (!plan)
            plan = spare_plans<Plan>::take(size);
        return *plan;
    }

    by_size<fft::fft_complex_fwd> d_forward;
    by_size<fft::fft_complex_rev> d_inverse;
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

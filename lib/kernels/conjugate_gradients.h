// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"

namespace gr::sparsechan::kernels {

/*!
 * \brief Solves A x = \p pull for a positive definite A that is given as a product, \p apply.
 *
 * \p precondition stands in for the inverse of A. It stops when the squared error that is left to
 * remove is below \p enough, or when a step has all but surely brought it there: \p inexactness is
 * the share of its progress that a step may leave.
 */
template <class Apply, class Precondition>
complex_row conjugate_gradients(complex_row pull,
                                const Apply& apply,
                                const Precondition& precondition,
                                double enough,
                                double inexactness = 1)
{
    constexpr int most_steps = 60;
    const row_kernels& math = row_math();
    complex_row x = complex_row::zeros(pull.width()), direction;
    double last_progress = 0;
    for (int step = 0; step < most_steps; ++step) {
        complex_row guess = precondition(pull);
        const double progress = math.inner(pull, guess).real();
        if (!(progress > enough) && step > 0)
            break;
        if (progress * inexactness < enough && step == 0)
            return guess;
        direction = step == 0
                        ? std::move(guess)
                        : math.plus(guess, direction, static_cast<float>(progress / last_progress));
        last_progress = progress;
        const complex_row product = apply(direction);
        const double curvature = math.inner(direction, product).real();
        if (!(curvature > 0))
            break;
        const auto length = static_cast<float>(progress / curvature);
        x = math.plus(x, direction, length);
        pull = math.plus(pull, product, -length);
    }
    return x;
}

} // namespace gr::sparsechan::kernels

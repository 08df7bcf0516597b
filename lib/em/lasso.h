// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/regression.h"

namespace gr::sparsechan::em {

/*!
 * \brief Minimises |y - M h|^2 / 2 + sum of (kinks |h| + weights |h|^2 / 2), starting from \p h.
 *
 * This is the limit of repeating equation (40) with Lemma 2's weights, which itself would take
 * for ever to bring a tap to zero, and could never bring one back. No step raises the cost.
 * It stops when no tap moves M h by more than rounding does.
 */
template <class T>
void solve_lasso(regression<T>& problem,
                 const ArrayXd& kinks,
                 const ArrayXd& weights,
                 vector<T>& h);

} // namespace gr::sparsechan::em

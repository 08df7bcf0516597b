// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/delay_subspaces.h"

#include <gnuradio/math.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! In units of the resolution. Delays this close together also span those between them.
constexpr double delay_step = 0.8;
//! Of every so many delays, one lies on the other side of the strongest path.
constexpr int side_ratio = 3;
//! Of a column: less than this is what rounding leaves of one that the others span.
constexpr double column_rounding = 1e-6;

} // namespace

delay_subspaces::delay_subspaces(const std::vector<int>& carriers,
                                 const std::vector<double>& amplitudes,
                                 double delay,
                                 double delay_reach)
{
    const auto n_carriers = static_cast<Eigen::Index>(carriers.size());
    const auto n_sent = std::count_if(amplitudes.begin(), amplitudes.end(),
                                      [](double amplitude) { return amplitude > 0; });
    const double step = delay_step / (carriers.back() - carriers.front() + 1);
    const auto n_steps = static_cast<Eigen::Index>(std::ceil(delay_reach / step)) + 1;
    const Eigen::Index n_delays =
        std::min<Eigen::Index>(n_sent - 1, 1 + n_steps * side_ratio / (side_ratio - 1));

    for (const int side : { 0, 1 }) {
        Eigen::MatrixXcd basis(n_carriers, n_delays);
        int ahead = 0, behind = 0;
        for (Eigen::Index column = 0; column < n_delays; ++column) {
            const int steps = column % side_ratio == side_ratio - 1 ? --behind : ahead++;
            const double turn = -2 * GR_M_PI * (delay + (side == 0 ? steps : -steps) * step);
            auto own = basis.col(column);
            for (Eigen::Index row = 0; row < n_carriers; ++row)
                own[row] = std::polar(amplitudes[row], turn * carriers[row]);
            for (Eigen::Index earlier = 0; earlier < column; ++earlier)
                own -= basis.col(earlier).dot(own) * basis.col(earlier);
            // A comb of carriers cannot tell some delays apart; those add nothing.
            const double sent =
                Eigen::Map<const Eigen::VectorXd>(amplitudes.data(), n_carriers).norm();
            own *= own.norm() > column_rounding * sent ? 1 / own.norm() : 0;
        }
        d_bases[side] = basis.adjoint().cast<std::complex<float>>();
    }
    d_explained.resize(n_delays);
}

const Eigen::ArrayXf& delay_subspaces::explained(const Eigen::VectorXcf& response)
{
    d_explained.setZero();
    for (const Eigen::MatrixXcf& basis : d_bases) {
        d_parts = basis.lazyProduct(response);
        float energy = 0;
        for (Eigen::Index delay = 0; delay < d_parts.size(); ++delay)
            d_explained[delay] = std::max(d_explained[delay], energy += std::norm(d_parts[delay]));
    }
    return d_explained;
}

} // namespace gr::sparsechan

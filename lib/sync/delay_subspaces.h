// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <Eigen/Core>

#include <array>
#include <vector>

namespace gr::sparsechan {

/*!
 * \brief How much of a response on few carriers a few neighbouring delays explain, exactly.
 *
 * A sum over a delay profile misses each path's side lobes. Many carriers can spare that tenth of
 * the energy, but a dozen stand out from noise only when nearly all of it is explained.
 */
class delay_subspaces
{
public:
    /*!
     * \param amplitudes   of what was sent, on each of \p carriers.
     * \param delay        of the strongest path, in FFT lengths.
     * \param delay_reach  how far from it the others may lie.
     */
    delay_subspaces(const std::vector<int>& carriers,
                    const std::vector<double>& amplitudes,
                    double delay,
                    double delay_reach);

    //! Element n is the most energy that n + 1 delays explain.
    const Eigen::ArrayXf& explained(const Eigen::VectorXcf& response);

private:
    //! Orthonormal rows, of which the first n span n delays: mostly later ones, or earlier ones.
    std::array<Eigen::MatrixXcf, 2> d_bases;
    Eigen::VectorXcf d_parts;
    Eigen::ArrayXf d_explained;
};

} // namespace gr::sparsechan

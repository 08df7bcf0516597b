// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/sample_buffer.h"

namespace gr::sparsechan {

/*!
 * \brief Adds antennas up so that what they have in common stands out most from their noise.
 *
 * Its weights are the principal eigenvector of their correlations. They owe nothing to the sync
 * words, so a beam is as unlikely to show these by chance as any one antenna, however alike the
 * antennas' interference is.
 */
class beam
{
public:
    /*!
     * \param blocks A row of \p block_len samples for each antenna, as the leveller leaves them.
     * \param sizes What each row was divided by; 0 for an antenna to be left out.
     * \return Whether two antennas or more have anything in common.
     */
    bool steer(const gr_complex* blocks, int block_len, const std::vector<double>& sizes);

    //! The beam of \p count samples of the \p streams. It lasts until the next call.
    const gr_complex* form(const antenna_streams& streams, std::int64_t first, int count);
    //! What each antenna's samples are multiplied by.
    const std::vector<gr_complex>& weights() const { return d_weights; }

private:
    //! Sets d_direction from d_correlations of so many samples, unless they are only chance.
    bool find_direction(int n_samples);

    std::vector<float> d_scales;
    std::vector<gr_complex> d_correlations, d_direction, d_next, d_weights, d_samples;
};

} // namespace gr::sparsechan

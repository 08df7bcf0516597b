// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <gnuradio/sparsechan/api.h>

#include <array>
#include <vector>

namespace gr::sparsechan {

/*!
 * \brief The antennas of one receiver, which share its oscillator and its sample clock.
 *
 * With positions, each path gets its angle. A path's gain at an antenna turns by
 * +2 pi (x sin(angle) cos(elevation) + y cos(angle) cos(elevation) + z sin(elevation)).
 * The constructors throw std::invalid_argument, with the wrong argument's name and the reason.
 */
class SPARSECHAN_API antenna_array
{
public:
    //! In wavelengths: x to the right, y ahead (broadside), z up.
    using position = std::array<double, 3>;

    //! Antennas whose places are not known.
    antenna_array(int count = 1);
    /*!
     * \param positions All in one line or one plane.
     * \param gains The complex gain of each receiver channel, its cable included. Empty: all 1.
     */
    explicit antenna_array(std::vector<position> positions, std::vector<gr_complex> gains = {});
    //! Antennas at these places on the x axis.
    static antenna_array line(const std::vector<double>& places,
                              std::vector<gr_complex> gains = {});

    int size() const { return d_size; }
    //! Either is empty, or has one entry for each antenna.
    const std::vector<position>& positions() const { return d_positions; }
    const std::vector<gr_complex>& gains() const { return d_gains; }
    //! Orthogonal unit vectors that span the positions: none, one for a line, two for a plane.
    const std::vector<position>& axes() const { return d_axes; }

    bool operator==(const antenna_array& other) const;

private:
    int d_size;
    std::vector<position> d_positions, d_axes;
    std::vector<gr_complex> d_gains;
};

} // namespace gr::sparsechan

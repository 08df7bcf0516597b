// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/doppler_search.h"
#include "track/mover.h"

namespace gr::sparsechan::tracking {

/*!
 * \brief One extended Kalman filter for all the moving paths of a track.
 *
 * Each frame's own delay, phase and level are unknown, so only what they cannot explain is used.
 */
class mover_filter
{
public:
    //! A step's cost grows as the cube of this. Further motion is followed frame by frame.
    static constexpr int most_movers = 8;

    bool empty() const { return d_movers.empty(); }
    //! Moves on to the next frame. Time may also have gone back, which loses the phases.
    void predict(double elapsed);
    //! Forgets the gains, for when a path has stopped or turned at once.
    void forget_gains();
    /*!
     * \param seen An aligned frame.
     * \param expected All that was predicted of it, these paths included.
     * \param noise_var The factor by which the frame's noise is taken to exceed its weights' word.
     * \param model_error What frames lately leave beyond noise. A lag must stand out from all of
     *        it, or a mover would chase a second one at its delay, and hide it from the search.
     * \return What must be added to the still part.
     */
    responses update(const measurement& seen,
                     const responses& expected,
                     double noise_var,
                     double model_error,
                     const track_grid& grid);
    //! \p elapsed counts from the detection. False if the path is known, or there is no room.
    bool add(const mover_detection& found, double elapsed, const track_grid& grid);
    //! Drops those that have faded or come to rest. Returns the response of the latter, if any.
    responses retire(const track_grid& grid);

    responses response(const track_grid& grid) const;
    //! Those that stand out.
    list<traced_path> paths() const;
    //! Takes the ids that those paths have been given.
    void take_ids(const list<traced_path>& named);

private:
    void advance(int index, double elapsed);
    void lose_phase(int index);
    void adapt(int index, const std::array<double, 3>& innovation);
    void merge_twins(const track_grid& grid);
    void erase(int index);
    double significance(int index) const;

    std::vector<mover> d_movers;
    //! Of all the states, a square matrix.
    std::vector<double> d_covariance;
};

} // namespace gr::sparsechan::tracking

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/delay_transform.h"
#include "ofdm/interference.h"
#include "ofdm/offset_search.h"
#include "ofdm/phase_track.h"

namespace gr::sparsechan::ofdm {

//! Where paths are sought when the pilots set no bound: half a prefix to either side of it.
delay_window widest_window(const frame_format& format, const options& opt);

/*!
 * \brief EM's starting point, from the known cells of the frame's head: an offset, a rough
 * response, and the delays to search.
 *
 * The head is short, so that clocks and paths have not moved far within it.
 */
class acquisition
{
public:
    acquisition(const cell_map& map, spectra& frame, delay_transform& transform, const options& opt)
        : d_map(map), d_frame(frame), d_transform(transform), d_options(opt)
    {
    }

    //! Writes a complex row to \p response. Gives `ok`, or why the frame cannot be estimated.
    frame_status run(const frame_view& view, interference& trust, float* response);
    //! Starts again within a narrow \p range; on a shorter head when the channel moves.
    void rerun(const frame_view& view,
               offset_range range,
               bool is_moving,
               interference& trust,
               float* response);
    //! The fine offset and the phase, given a response.
    const phase_track::origin& align_symbols(const float* response, const interference& trust);

    int head_length() const { return d_symbols.back() + 1; }
    //! Of the times of the known cells, in FFT lengths squared.
    double time_variance() const { return d_time_variance; }
    //! Whether the known cells lie so close in time that the offset must come from leakage.
    bool needs_leakage() const { return d_time_variance < 0.3; }
    //! Whether pilots recur so seldom that several offsets turn them alike. Leakage must then
    //! decide.
    bool has_aliases() const { return d_has_aliases; }
    delay_window window() const
    {
        return d_is_hinted ? widest_window(d_map.format(), d_options) : d_window;
    }
    const phase_track::origin& origin() const { return d_origin; }
    bool is_ambiguous() const { return d_is_ambiguous; }
    //! The log of the number of distinct offsets and delays among which noise could find a match.
    double log_search_size() const { return d_log_search_size; }

private:
    bool study_head(int least_length);
    delay_window default_window(const std::vector<int>& indices);
    offset_range search_range(const frame_view& view) const;
    void start_at(const frame_view& view,
                  double coarse,
                  offset_range range,
                  interference& trust,
                  float* response);
    double sharpest_offset(const std::vector<double>& offsets);
    double sharpness(double offset);
    void measure_response(float* response);
    void interpolate_response(float* response);

    const cell_map& d_map;
    spectra& d_frame;
    delay_transform& d_transform;
    const options& d_options;
    offset_search d_search;

    // These depend on the known cells alone.
    std::uint64_t d_version = 0;
    std::vector<int> d_symbols, d_indices, d_gap_counts;
    int d_fullest = 0;
    bool d_interpolates = false, d_has_aliases = false;
    double d_time_variance = 0;
    delay_window d_window, d_fullest_window;

    double d_coarse = 0;
    bool d_coarse_is_sharp = false;
    offset_range d_fine_range;
    phase_track::origin d_origin;
    //! A hint covers every carrier, so the spacing of the pilots does not bound the delays.
    bool d_is_hinted = false;
    bool d_is_ambiguous = false;
    double d_log_search_size = 0;
    kernels::rows d_rows, d_periodogram;
    std::vector<float> d_energies;
};

} // namespace gr::sparsechan::ofdm

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/search_math.h"
#include "ofdm/cell_map.h"
#include "ofdm/spectra.h"

#include <array>

namespace gr::sparsechan::ofdm {

//! In carrier spacings.
struct offset_range {
    double lowest = 0;
    double highest = 0;
};

/*!
 * \brief Finds the offset to about a tenth of a carrier, with no knowledge of the channel.
 *
 * Two known cells a given step apart in time and frequency differ by a turn that is about the same
 * all over the frame. So the products of such pairs add up, but only at the right shift.
 */
class offset_search
{
public:
    struct result {
        //! The likeliest first. There are more when the first is not certain.
        std::vector<double> offsets;
        //! Two offsets fit well, and equally well.
        bool is_ambiguous = false;
    };

    //! \p symbols lists the symbols with known cells that it may use.
    const result&
    find(const cell_map& map, const std::vector<int>& symbols, spectra& frame, offset_range range);
    //! Call when the symbols or their known cells have changed.
    void forget_plans() { d_plans[0].width = d_plans[1].width = 0; }

private:
    struct plan {
        std::vector<int> symbols;
        //! Pairs of one step stand together; each run ends at one of `step_ends`.
        std::vector<kernels::cell_pair> pairs;
        std::vector<int> step_ends;
        int width = 0;
    };

    void make_plan(const cell_map& map, const std::vector<int>& symbols, int budget, plan& made);
    void score(const plan& pairs, spectra& frame, const band& carriers);
    //! Candidates go up in half carriers, from the first whole shift.
    float score_of(int candidate) const { return d_scores[candidate & 1][candidate >> 1]; }
    int best_candidate(int away_from) const;
    void rank_candidates(const cell_map& map);
    float power_in_band(const cell_map& map, int candidate) const;
    double interpolate(int candidate) const;

    result d_result;
    std::vector<std::pair<float, int>> d_ranking;
    std::array<plan, 2> d_plans;
    int d_first_shift = 0, d_n_shifts = 0, d_width = 0;
    int d_first_candidate = 0, d_last_candidate = 0;
    kernels::rows d_bins, d_limited, d_power, d_scores;
    std::vector<std::pair<std::int64_t, kernels::cell_pair>> d_keyed_pairs;
    std::vector<int> d_last_seen;
};

} // namespace gr::sparsechan::ofdm

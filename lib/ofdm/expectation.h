// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/interference.h"
#include "ofdm/path_motion.h"
#include "ofdm/spectra.h"

namespace gr::sparsechan::ofdm {

//! The E-step: one pass over the cells, which reduces them to a few sums.
class expectation
{
public:
    struct plan {
        int n_symbols;
        //! Whether data cells with a constellation count, or known cells alone.
        bool uses_points;
        bool is_causal;
        kernels::symbol_detail detail = kernels::symbol_detail::all;
        //! In how many of the first symbols to measure the leakage between carriers.
        int n_leakage_symbols;
        double noise_var;
        //! The response: one complex row for the whole frame, or else `motion`.
        const float* response;
        path_motion* motion;
    };

    expectation(const cell_map& map, spectra& frame, phase_track& track, const interference& trust)
        : d_map(map), d_frame(frame), d_track(track), d_trust(trust)
    {
    }

    void run(const plan& given);

    //! Rows, in which symbols are weighted by their trust but carriers are not yet.
    kernels::carrier_sums per_carrier() { return sums(totals); }
    //! Each symbol's error, less the part that its turn explains.
    const std::vector<error_sum>& per_symbol() const { return d_errors; }
    struct known_fit {
        double error;     //!< Mean square.
        double amplitude; //!< By what share the cells are larger than the response makes them.
        double energy;    //!< Of what the response makes them.
    };
    //! Of all known cells, or of those in symbols that also hold data.
    known_fit known_cells(bool among_data) const;
    //! The offset left in the tuned symbols. Its weight is times the noise variance.
    measurement leakage() const { return d_leakage; }
    //! How much segments of the frame disagree on the response.
    error_sum disagreement() const;
    //! The share of the information that doubt about the data has cost.
    double missing_share() const { return d_missing_share; }

private:
    enum group { totals, segment, discarded, n_groups };

    kernels::carrier_sums sums(group which);
    kernels::carrier_sums discarded_sums();
    void add_symbol(const plan& given, int symbol, kernels::carrier_state& carriers);
    void end_segment(const plan& given, int index);
    void add_disagreement(const kernels::carrier_sums& given, float factor);

    const cell_map& d_map;
    spectra& d_frame;
    phase_track& d_track;
    const interference& d_trust;

    kernels::rows d_sums, d_rows, d_disagreement;
    const alphabet* d_prepared = nullptr;
    std::vector<error_sum> d_errors;
    std::vector<kernels::symbol_sums> d_symbol_sums;
    measurement d_leakage;
    double d_possible_weight = 0, d_missing_share = 0;
};

} // namespace gr::sparsechan::ofdm

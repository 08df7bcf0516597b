// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/clock_search.h"
#include "sync/continuous/flywheel.h"
#include "sync/continuous/guard_fold.h"

namespace gr::sparsechan {

/*!
 * \brief Finds a pattern's first frame in a stream, with its carrier offset and its time scale.
 *
 * The guards give the symbols' timing, and prefixes the offset's fraction of a carrier. That is
 * cheap, and noise gets no further. Then the known cells are tried at each symbol, each whole
 * offset that they or the band's edges suggest, and whatever the guards have left open.
 */
class pattern_search
{
public:
    //! The pattern outlives the search.
    pattern_search(const frame_pattern& pattern, const clock_limits& limits);

    //! How many samples a search needs, and how many of them it covers.
    std::int64_t span() const;
    std::int64_t step() const;

    //! The first guards in \p stream, if noise would not give them.
    std::optional<guard_match> find_guards(const stream_span& stream) const;
    //! \p max_cfo is in carriers; unset, it is all that the guard band allows.
    std::optional<signal_place> find_frame(const stream_span& stream,
                                           guard_match guards,
                                           std::optional<double> max_cfo,
                                           symbol_cutter& cutter) const;
    //! For a frame that find_frame() gave.
    flywheel::settings flywheel_settings() const;

private:
    std::optional<guard_match>
    guards_in(const stream_span& stream, std::int64_t begin, int n_symbols) const;
    //! Those of the first run of symbols that has any, from the symbol \p first of the search on.
    std::optional<guard_match> guards_from(const stream_span& stream, int first) const;
    //! The best start among so many symbols, at all clocks that the guards have not \p told.
    clock_search::candidate
    best_start(const clock_search& search, const signal_place& told, int n_symbols) const;

    const frame_pattern& d_pattern;
    clock_limits d_limits;
};

//! Spaces out the searches that get past the guards and find nothing, as on another standard.
class search_backoff
{
public:
    void note(bool was_in_vain)
    {
        d_n_in_vain = was_in_vain ? std::min(d_n_in_vain + 1, most_counted) : 0;
    }
    //! A signal that has only just begun gets a second search at once.
    std::int64_t step(std::int64_t usual) const
    {
        return usual << std::max(0, 2 * (d_n_in_vain - 1));
    }

private:
    static constexpr int most_counted = 3;
    int d_n_in_vain = 0;
};

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/chirp_resolver.h"
#include "sync/dc_tracker.h"
#include "sync/preamble_fit.h"
#include "sync/preamble_gate.h"
#include "sync/preamble_search.h"
#include "sync/rivalry.h"
#include "sync/sample_buffer.h"

#include <gnuradio/sparsechan/waveform.h>

#include <optional>

namespace gr::sparsechan {

/*!
 * \brief Finds a format's sync words in a stream, at any level, with no threshold to tune.
 *
 * It steps through the stream in overlapping blocks at fixed positions, so the result does not
 * depend on how the samples arrive. Each block passes the gate, the search and the fit; what
 * overlaps then competes.
 */
class detector
{
public:
    //! Throws std::invalid_argument when the format's sync words cannot be told from noise.
    //! Without \p max_cfo it looks as far as the guard band allows.
    //! The waveform outlives it.
    detector(const waveform& kind, std::optional<double> max_cfo);

    double max_cfo() const { return d_max_cfo; }

    //! The stream begins at \p position.
    void restart(std::int64_t position);
    //! Goes on from where \p other, a detector of the same format, has got to.
    void resume(const detector& other) { d_state = other.d_state; }

    //! The next block is from position() up to block_end().
    std::int64_t position() const { return d_state.position; }
    std::int64_t block_end() const { return position() + d_search.block_len(); }
    //! Neither scan() nor any detection to come goes back before this.
    std::int64_t oldest_needed() const;

    //! Looks at the next block. Returns a detection once no better one can overlap it.
    std::optional<detection> scan(const sample_buffer& stream);
    //! The stream has ended: returns the detection that scan() still holds.
    std::optional<detection> flush();
    bool holds_detection() const { return d_state.best.has_value(); }
    //! A frame is taken to be on the air until \p end: what it explains is no longer detected.
    void accept(const detection& frame, std::int64_t end) { d_state.on_air = { frame, end }; }

    //! For a detection that is in doubt: the samples from which and up to which resolve() reads.
    std::int64_t doubt_begin(const detection& found) const
    {
        return std::min(found.start, found.arrival) - d_look_back;
    }
    std::int64_t doubt_end(const detection& found) const;
    //! Past the end of \p stream it reads zeros.
    void resolve(detection& found, const sample_buffer& stream, frame_estimator& estimator);

private:
    struct claim {
        detection frame;
        std::int64_t end;
    };
    struct state {
        std::int64_t position = 0;
        dc_tracker dc;
        //! The best of some rivals, which a later block may still beat.
        std::optional<detection> best;
        std::optional<claim> on_air;
    };

    detector(const waveform& kind, const preamble& sync, std::optional<double> max_cfo);
    std::optional<detection> examine_block(const sample_buffer& stream);
    //! The share below which nothing in this block, of this \p variance, could win.
    float least_share(double variance) const;
    //! Returns the former best if both it and \p found are frames.
    std::optional<detection> compete(const detection& found);
    bool is_part_of_frame_on_air(const detection& found) const;

    double d_max_cfo;
    leveller d_leveller;
    preamble_search d_search;
    preamble_gate d_gate;
    preamble_fit d_fit;
    rivalry d_rivalry;
    float d_threshold;
    int d_cp_len;
    int d_fft_len;
    //! After which most of the preamble repeats, or zero.
    int d_period;
    //! Of the shortest frame.
    std::int64_t d_min_length;
    //! Only for sync words that need it.
    std::optional<chirp_resolver> d_resolver;
    //! How far a detection's start may yet move back.
    int d_look_back;
    std::vector<gr_complex> d_doubtful_samples;

    state d_state;
};

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/chirp_resolver.h"
#include "sync/dc_tracker.h"
#include "sync/delay_profile.h"
#include "sync/preamble_search.h"
#include "sync/repetition_gate.h"
#include "sync/sample_buffer.h"

#include <optional>

namespace gr::sparsechan {

struct detection {
    //! Where to take the frame's first prefix to start, so that its paths fall within the prefix.
    std::int64_t start;
    //! Where the strongest path's first prefix starts.
    std::int64_t arrival;
    double cfo;
    //! The receiver's DC offset, to be taken out of the frame.
    gr_complex dc;
    //! As a multiple of the least that counts as a frame.
    float evidence;
    //! A tone drowns the frame, and is to be taken out of it too.
    bool has_tone;
    //! The sync words leave `start` and `cfo` in doubt, until detector::resolve().
    bool is_in_doubt;
};

/*!
 * \brief Finds a format's sync words in a stream, at any level, with no threshold to tune.
 *
 * It steps through the stream in overlapping blocks at fixed positions, so the result does not
 * depend on how the samples arrive. Each block passes the gate, the search and the delay profile.
 */
class detector
{
public:
    //! How far a detection's `cfo` can be from the truth, in carrier spacings.
    static constexpr double cfo_reach = 0.24;

    //! Throws std::invalid_argument when the format's sync words cannot be told from noise.
    //! Without \p max_cfo it looks as far as the guard band allows.
    //! Every frame has at least \p min_symbols, sync words included.
    detector(const frame_format& format, int min_symbols, std::optional<double> max_cfo);

    //! The stream begins at \p position.
    void restart(std::int64_t position);
    //! Goes on from where \p other, a detector of the same format, has got to.
    void resume(const detector& other);

    //! The next block is from position() up to block_end().
    std::int64_t position() const { return d_position; }
    std::int64_t block_end() const { return d_position + d_search.block_len(); }
    //! Neither scan() nor any detection to come goes back before this.
    std::int64_t oldest_needed() const;

    //! Looks at the next block. Returns a detection once no better one can overlap it.
    std::optional<detection> scan(const sample_buffer& stream);

    //! For a detection that is in doubt: the samples from which and up to which resolve() reads.
    std::int64_t doubt_begin(const detection& found) const { return found.start - d_look_back; }
    std::int64_t doubt_end(const detection& found) const;
    //! Past the end of \p stream it reads zeros.
    void resolve(detection& found, const sample_buffer& stream);

private:
    detector(const frame_format& format,
             const preamble& sync,
             int min_symbols,
             std::optional<double> max_cfo);
    std::optional<detection> examine_block(const sample_buffer& stream);

    preamble_search d_search;
    repetition_gate d_gate;
    delay_profile d_profile;
    float d_threshold;
    int d_cp_len;
    int d_fft_len;
    //! Arrivals closer than this are one preamble, or parts of it that look alike.
    int d_rival_reach;
    //! Only for sync words that need it.
    std::optional<chirp_resolver> d_resolver;
    int d_look_back = 0;
    std::vector<gr_complex> d_doubtful_samples;

    std::int64_t d_position = 0;
    dc_tracker d_dc;
    std::optional<detection> d_best;
};

} // namespace gr::sparsechan

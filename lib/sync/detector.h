// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/block_screen.h"
#include "sync/chirp_resolver.h"
#include "sync/dc_tracker.h"
#include "sync/preamble_search.h"
#include "sync/rivalry.h"
#include "sync/sync_word_reader.h"

#include <gnuradio/sparsechan/limits.h>
#include <gnuradio/sparsechan/waveform.h>

#include <array>
#include <optional>

namespace gr::sparsechan {

/*!
 * \brief Finds a format's sync words in a stream, at any level, with no threshold to tune.
 *
 * It steps through the stream in overlapping blocks at fixed positions, so the result does not
 * depend on how the samples arrive. Each block passes the gate, the search and the fit; what
 * overlaps then competes. Blocks that only lead up to a preamble are postponed, and are never
 * searched if it then proves clear.
 *
 * Several antennas are searched as one beam, and then each alone, so that a faulty one hides
 * nothing. They all have a say in where the frame starts.
 */
class detector
{
public:
    //! Throws std::invalid_argument when the format's sync words cannot be told from noise.
    //! Without \p max_cfo it looks as far as the guard band allows.
    //! The waveform outlives it.
    detector(const waveform& kind, std::optional<double> max_cfo, int n_antennas);
    detector(const detector&) = delete;

    double max_cfo() const { return d_max_cfo; }

    //! The stream begins at \p position.
    void restart(std::int64_t position);
    //! Goes on from where \p other, a detector of the same format, has got to.
    void resume(const detector& other) { d_state = other.d_state; }

    //! All starts before this have been searched.
    std::int64_t position() const { return d_state.position; }
    //! Of the samples that scan() reads next.
    std::int64_t block_end() const { return d_state.block + d_search.block_len(); }
    //! So many zeros after a stream let position() reach its end.
    int padding() const { return d_search.block_len() + d_search.n_starts(); }
    //! Neither scan() nor any detection to come goes back before this.
    std::int64_t oldest_needed() const;

    //! Looks at the next block. Returns a detection once no better one can overlap it.
    std::optional<detection> scan(const antenna_streams& streams);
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
    //! Past the end of the \p streams it reads zeros.
    void resolve(detection& found, const antenna_streams& streams, frame_estimator& estimator);

private:
    struct claim {
        detection frame;
        std::int64_t end;
    };
    struct state {
        std::int64_t position = 0;
        //! Where the next block begins. Those from `position` up to it have been postponed.
        std::int64_t block = 0;
        //! No block from here on has been seen yet.
        std::int64_t unseen = 0;
        std::array<dc_tracker, limits::max_antennas> dc;
        //! The best of some rivals, which a later block may still beat.
        std::optional<detection> best;
        std::optional<claim> on_air;
    };

    detector(const waveform& kind,
             const std::vector<preamble>& ports,
             std::optional<double> max_cfo,
             int n_antennas);
    int n_antennas() const { return d_n_antennas; }
    void screen(const antenna_streams& streams, std::int64_t block);
    bool may_postpone() const;
    //! The one that was screened last.
    std::optional<detection> search_block(const antenna_streams& streams);
    //! Replaces \p best by anything better that this antenna, or the beam, shows.
    void search(const antenna_streams& streams, int antenna, std::optional<detection>& best);
    sync_word_reader::score
    measure(const antenna_streams& streams, int antenna, std::int64_t arrival, double cfo);
    //! Reads at all antennas what has just been measured at one, or in the beam, with this score.
    detection describe(const antenna_streams& streams,
                       int measured,
                       std::int64_t arrival,
                       double cfo,
                       sync_word_reader::score score);
    //! The share below which nothing in this block could win.
    float least_share(int antenna) const;
    //! Whether all that could start in this block would lose to the best so far.
    bool is_settled() const;
    //! Whether \p found, in the block after those that were postponed, leaves no frame to them.
    bool settles_postponed(const antenna_streams& streams, const detection& found);
    //! Whether no reading of the same samples, at least \p distance away, can beat \p found.
    bool is_unrivalled(const detection& found, std::int64_t distance) const;
    //! Returns the former best if both it and \p found are frames.
    std::optional<detection> compete(const detection& found);
    bool is_part_of_frame_on_air(const detection& found) const;

    int d_n_antennas;
    double d_max_cfo;
    leveller d_leveller;
    //! One for each distinct port. They have one size of block.
    std::deque<preamble_search> d_searches;
    preamble_search& d_search;
    block_screen d_screen;
    sync_word_reader d_reader;
    rivalry d_rivalry;
    float d_threshold;
    bool d_has_ports;
    int d_cp_len;
    int d_fft_len;
    //! After which most of the preamble repeats, or zero.
    int d_period;
    //! Words that explain more than this share are not being read some symbols off their place.
    float d_aligned_share;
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

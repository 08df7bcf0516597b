// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/sounding.h"
#include "sync/tuner.h"

#include <gnuradio/sparsechan/frame_format.h>

#include <map>

namespace gr::sparsechan {

//! Soundings, and the range of delays that they tell apart.
struct sounding_set {
    std::vector<sounding> soundings;
    double delay_span = 0;
};

//! The known cells of a format whose frames follow each other, sorted for finding and following it.
class frame_pattern
{
public:
    struct settings {
        //! In symbols, sync words included.
        int frame_len = 0;
        //! Samples of the format between one frame's end and the next one's start.
        int pause = 0;
        bool zero_padded = false;
        //! The stream's samples for each of the format's. An FFT and a guard stay whole.
        double oversampling = 1;
        //! The time scale may change within a frame, so `segments` are wanted; and there may be
        //! clicks.
        bool is_sound = false;
    };

    //! Of several ports, the first serves. Throws std::invalid_argument if nothing can be found by.
    frame_pattern(const frame_format& format, const settings& given);
    frame_pattern(const frame_pattern&) = delete;

    //! In cycles for each sample of the stream.
    occupied_band band() const
    {
        return { (lowest_carrier - 0.5) / shape.fft_len, (highest_carrier + 0.5) / shape.fft_len };
    }
    //! The range of delays that the soundings which follow the signal tell apart.
    double followed_span() const
    {
        return (segments.empty() ? tracked : segments.front()).delay_span;
    }
    //! That of a boosted pilot, which any offset may bring there.
    double share_at_dc() const { return 2.0 / (highest_carrier - lowest_carrier + 1); }

    symbol_shape shape;
    int lowest_carrier, highest_carrier;
    //! In samples of the stream: each symbol's FFT window, the frame's length, the time to the next
    //! frame, and the mean time to the next symbol.
    std::vector<double> windows;
    double length, period, symbol_len;
    //! The known cells repeat after so many symbols, so a frame may be taken to start there.
    int repeat_len;
    bool has_sync_words;

    //! What a search looks at: a frame's first symbols. Its clocks are rough, so the first set
    //! joins as few symbols as it can; the second joins many, which tells their order; the third
    //! resolves as many delays as it can.
    int head_len = 0;
    sounding_set head_apart, head_joined, head_resolved;
    //! Spread over the frame, for the flywheel. With too few, the next frame's first is among them.
    sounding_set tracked;
    //! A frame in equal parts, of which each resolves the guard, if it has several. Each set holds
    //! a part and the next, with times from the part's own start.
    std::vector<sounding_set> segments;

private:
    //! Symbols that are counted on from one frame into the next.
    using symbol_group = std::vector<int>;

    std::vector<int> known_carriers(const frame_format& format, int symbol) const;
    std::vector<symbol_group> resolving_groups(const frame_format& format, int n_symbols) const;
    double delay_span_of(const frame_format& format, const symbol_group& group) const;
    std::vector<symbol_group> finest(const frame_format& format,
                                     std::vector<symbol_group> groups) const;
    sounding_set make_set(const frame_format& format, const std::vector<symbol_group>& groups);
    void choose_head(const frame_format& format);
    void choose_tracked(const frame_format& format);
    void choose_segments(const frame_format& format);
    bool has_peaks(const frame_format& format) const;

    int d_frame_len;
    //! The known cells of those symbols of a frame that are in use.
    std::map<int, std::vector<gr_complex>> d_rows;
};

} // namespace gr::sparsechan

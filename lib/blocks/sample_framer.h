// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/tuned_input.h"
#include "sync/channel_finder.h"

namespace gr::sparsechan {

//! A found frame in the terms of the block's input, where its `frame.offset` counts too.
struct tagged_frame : found_frame, frame_origin {
};

//! Cuts a tagged stream of samples into the frames that their sync words mark.
class sample_framer : public tuned_input
{
public:
    //! \p samp_rate is 0 to follow `rx_rate` tags. Throws std::invalid_argument when it is given
    //! and cannot hold the signal.
    sample_framer(const waveform::sptr& kind,
                  const options& opt,
                  double samp_rate,
                  const tuning& wanted,
                  std::optional<bonded_channel> bonding,
                  gr::logger_ptr logger)
        // A tag on a frame's first sample comes early if the channel delays the frame.
        : tuned_input(bonding.value_or(bonded_channel{}).band(kind->format()),
                      bonding.value_or(bonded_channel{}).n_subchannels * kind->format().fft_len() /
                          2,
                      opt.antennas.size(),
                      samp_rate,
                      wanted,
                      std::move(logger)),
          d_finder(kind, opt, bonding)
    {
    }

    channel_finder& finder() { return d_finder; }
    const channel_finder& finder() const { return d_finder; }

    //! Takes from \p window until a frame is complete, and says whether there was one.
    bool next(input_window& window, tagged_frame& found)
    {
        while (!d_finder.next(found))
            if (!feed(window))
                return false;
        found.frame.offset =
            locate(static_cast<std::int64_t>(found.frame.offset), found.start, found.end, found);
        return true;
    }

private:
    void restart_finder(double, std::optional<double>) override { d_finder.restart(); }
    void append(tuner::samples tuned, int antenna) override
    {
        d_finder.append(tuned.first, tuned.count, antenna);
    }
    void finish_finder() override { d_finder.finish(); }
    std::int64_t oldest_needed() const override { return d_finder.oldest_needed(); }

    channel_finder d_finder;
};

} // namespace gr::sparsechan

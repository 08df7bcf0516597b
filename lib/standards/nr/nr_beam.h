// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/nr/nr_identity.h"
#include "sync/continuous/flywheel.h"

namespace gr::sparsechan::nr {

//! One beam of a cell. Its period is not in the MIB, so every half frame is looked at.
class followed_beam final : public followed_signal
{
public:
    //! \p worst_offset_hz is how far from its nominal frequency the radio may show it.
    followed_beam(const found_block& first,
                  const cellular::stream_tuning& tuned,
                  double worst_offset_hz);

    std::string name() const override;
    int most_missed() const override;
    sample_range next_frame() const override;
    std::optional<frame_task> take_frame(const stream_span& stream, frame_tools& tools) override;

    //! In the stream.
    double frequency_hz() const;
    bool has_sent(const found_block& block) const;
    //! Whether the block is this beam's, and where it should be.
    bool expects(const found_block& block) const;
    //! A block of the frame's second half shows how the cell numbers its DM-RS there.
    void learn_from(const found_block& block);

private:
    //! Where the beam should be, and how well its offset from there is known.
    struct channel {
        block_format format;
        signal_place first;
        //! In the stream, and in the receiver's input.
        double nominal_hz = 0, nominal_in_input_hz = 0;
        std::optional<double> radio_freq = std::nullopt;
        //! What the turns between symbols, which the flywheel follows, cannot tell.
        double cfo_std_hz = 0;

        void describe(const master_information& mib, bool crc_ok, frame_reading& reading) const;
    };
    static channel
    locate(const found_block& block, const cellular::stream_tuning& tuned, double worst_offset_hz);

    channel d_channel;
    flywheel d_wheel;
    master_information d_due;
    //! For each half of a frame.
    std::array<int, 2> d_dmrs_index;
    bool d_is_first = true;
};

} // namespace gr::sparsechan::nr

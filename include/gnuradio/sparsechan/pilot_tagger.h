// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sync_block.h>

namespace gr::sparsechan {

/*!
 * \brief Tags a stream of symbols as frames of one length, and with their pilots.
 *
 * The first frame starts at the first symbol, and a new one at each `rx_time` tag. Of several
 * antennas, only the first one's stream needs the tags.
 */
class SPARSECHAN_API pilot_tagger : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<pilot_tagger>;

    /*!
     * \param pilots Rows of fft_len cells, DC in the middle, that cycle from each frame's first
     *        symbol. A non-zero cell is known. A row that is empty or all zeros gives no tag.
     * \param ports With several, a row has fft_len cells for one port after the other.
     */
    static sptr make(int fft_len,
                     int frame_len,
                     const symbol_sets& pilots = {},
                     const std::string& length_tag_key = "frame_len",
                     const std::string& pilot_tag_key = "pilots",
                     int ports = 1);

    virtual int ports() const = 0;

    //! Any thread may call these. They apply from the next frame.
    virtual void set_frame_len(int frame_len) = 0;
    virtual void set_pilots(const symbol_sets& pilots) = 0;
};

} // namespace gr::sparsechan

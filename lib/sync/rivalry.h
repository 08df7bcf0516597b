// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/detection.h"
#include "sync/preamble.h"

namespace gr::sparsechan {

/*!
 * \brief Decides between detections that overlap.
 *
 * A frame holds much that looks a little like its sync words: their own prefix, one word for
 * another, pilots. With many cells even a slight likeness is far beyond chance, so a detection that
 * overlaps a frame must also be more than that frame could have caused.
 */
class rivalry
{
public:
    rivalry(const frame_format& format, const preamble& sync);

    //! Sync words that arrive closer together than this are the same ones.
    int least_spacing() const { return d_length - d_cp_len / 2; }
    //! Sync words that arrive this far apart do not touch.
    int reach() const { return d_length + d_cp_len; }

    //! Whether \p found is only a part of \p frame, which arrives later, or else ends at \p end.
    bool is_part_of(const detection& found, const detection& frame, std::int64_t end) const;

private:
    //! Whether, from \p begin to \p end samples into a frame, it may send the very sync words.
    bool may_repeat_words(std::int64_t begin, std::int64_t end) const;

    const frame_format& d_format;
    symbol_sets d_words;
    int d_port;
    int d_length;
    int d_cp_len;
    int d_n_cells;
};

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>

namespace gr::sparsechan {

/*!
 * \brief Keeps a block's output buffers at their size when its flowgraph starts again.
 *
 * GNU Radio 3.10.5 records a buffer's size as the port's maximum, and with a maximum it ignores the
 * minimum. Call restore() from check_topology(), which comes before each allocation.
 */
class buffer_limits
{
public:
    void restore(gr::block& owner, int n_outputs)
    {
        const block_detail_sptr last_run = owner.detail();
        d_asked.resize(std::max<std::size_t>(d_asked.size(), n_outputs), no_limit);
        for (int port = 0; port < static_cast<int>(d_asked.size()); ++port) {
            owner.expand_minmax_buffer(port);
            const long limit = owner.max_output_buffer(port);
            if (last_run && port < last_run->noutputs() &&
                limit == static_cast<long>(last_run->output(port)->bufsize()))
                owner.set_max_output_buffer(port, d_asked[port]);
            else
                d_asked[port] = limit;
        }
    }

private:
    static constexpr long no_limit = -1;

    //! The maximum that the user gave each port.
    std::vector<long> d_asked;
};

} // namespace gr::sparsechan

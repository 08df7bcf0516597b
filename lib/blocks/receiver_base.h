// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/burst_block.h"
#include "blocks/estimate_pdu.h"

namespace gr::sparsechan {

/*!
 * \brief Samples in, decoded frames out, with the ports `estimate`, `symbols` and `bytes`.
 *
 * A block derives from this and from its public class, constructs gr::block with a complex input
 * for each antenna, and says in write() or publish() what else it makes of a frame.
 */
class receiver_base : public burst_block
{
public:
    std::uint64_t bad_crcs() const override { return d_bad_crcs; }

protected:
    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    receiver_base(const waveform::sptr& kind,
                  const options& opt,
                  std::optional<double> samp_rate,
                  const tuning& wanted,
                  std::optional<bonded_channel> bonding = {});

    void publish(burst_job& job) override;
    //! On any thread, as process() is.
    virtual void read_payload(burst_job& job, int worker);
    //! For the port `symbols`.
    virtual std::vector<gr_complex> payload_cells(const burst_job& job) const;
    //! Gives \p port the payload with its estimate's dictionary, for a job that has its `pdu`.
    virtual void send_bytes(const burst_job& job, message_port& port) const;
    static constexpr std::size_t typical_bytes_pdu = estimate_pdu_bytes(0) + 4096;

private:
    void process(burst_job& job, int worker) final;

    const int d_header_symbols;
    message_port& d_estimate_port;
    message_port& d_symbols_port;
    message_port& d_bytes_port;
    std::atomic<std::uint64_t> d_bad_crcs = 0;
};

} // namespace gr::sparsechan

// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/receiver_base.h"
#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"
#include "em/require.h"
#include "standards/packet/packet_decoder.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/ofdm_rx.h>

#include <cmath>

namespace gr::sparsechan {
namespace {

class ofdm_rx_impl : public ofdm_rx, public receiver_base
{
public:
    ofdm_rx_impl(const packet_settings& settings,
                 const options& opt,
                 std::optional<double> samp_rate,
                 const std::string& length_key,
                 const std::string& number_key,
                 bool debug_log,
                 const tuning& wanted)
        : gr::block("ofdm_rx",
                    inputs_for(opt.antennas.size(), sizeof(gr_complex)),
                    io_signature::make(0, 1, 1)),
          receiver_base(packet_waveform(settings), opt, samp_rate, wanted),
          d_length_key(pmt::intern(length_key)), d_number_key(tag_values::key(number_key)),
          d_debug_log(debug_log)
    {
        require(!length_key.empty(), "packet_length_tag_key", "must not be empty");
    }

    void set_samp_rate(std::optional<double> samp_rate) override { change_rate(samp_rate); }
    void set_bandwidth(std::optional<double> bandwidth) override { change_bandwidth(bandwidth); }

private:
    static int packet_number(const burst_job& job)
    {
        return static_cast<const packet_decoder&>(*job.decoder).packet_number();
    }

    void publish(burst_job& job) override
    {
        const received_frame& frame = job.frame;
        if (d_debug_log)
            d_logger->info(
                "packet {} at sample {}: CRC {}, estimate {}, SNR {:.1f} dB, offset {:.3f}",
                packet_number(job), frame.offset, frame.crc_ok ? "right" : "wrong",
                to_string(frame.estimate.status), frame.estimate.snr_db, frame.estimate.cfo);
        receiver_base::publish(job);
    }

    void write(burst_job& job) override
    {
        const received_frame& frame = job.frame;
        if (!frame.crc_ok)
            return;
        outputs().front().write(frame.bytes.data(), frame.bytes.size());
        write_tag(0, d_length_key, pmt::from_long(static_cast<long>(frame.bytes.size())));
        if (d_number_key)
            write_tag(0, d_number_key, pmt::from_long(packet_number(job)));
        // The stock receiver reports the even part of the offset.
        write_tag(0, tag_keys().stock_shift,
                  pmt::from_long(2 * std::lround(frame.estimate.cfo / 2)));
        for (const tag_t& tag : job.tags)
            if (tag.key != d_length_key && tag.key != d_number_key &&
                tag.key != tag_keys().stock_shift)
                write_tag(0, tag.key, tag.value);
    }

    const pmt::pmt_t d_length_key;
    const pmt::pmt_t d_number_key;
    const bool d_debug_log;
};

} // namespace

ofdm_rx::sptr ofdm_rx::make(const packet_settings& settings,
                            const options& opt,
                            std::optional<double> samp_rate,
                            const std::string& packet_length_tag_key,
                            const std::string& packet_num_tag_key,
                            bool debug_log,
                            const tuning& wanted)
{
    return gnuradio::make_block_sptr<ofdm_rx_impl>(settings, opt, samp_rate, packet_length_tag_key,
                                                   packet_num_tag_key, debug_log, wanted);
}

} // namespace gr::sparsechan

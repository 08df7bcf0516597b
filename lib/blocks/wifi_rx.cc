// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/estimate_pdu.h"
#include "blocks/receiver_base.h"
#include "standards/wifi/wifi_format.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/wifi_rx.h>
#include <gnuradio/sparsechan/wifi_waveform.h>

namespace gr::sparsechan {
namespace {

class wifi_rx_impl : public wifi_rx, public receiver_base
{
public:
    wifi_rx_impl(double samp_rate, const options& opt)
        : gr::block(
              "wifi_rx", io_signature::make(1, 1, sizeof(gr_complex)), io_signature::make(0, 0, 0)),
          receiver_base(wifi_waveform(samp_rate), opt, samp_rate),
          d_frames_port(*this, "frames", estimate_pdu_bytes(0) + wifi::max_length)
    {
    }

private:
    void deliver(const received_frame& frame, const frame_decoder&) override
    {
        if (frame.crc_ok && d_frames_port.connected())
            d_frames_port.defer(
                pmt::cons(estimate_dict(), pmt::init_u8vector(frame.bytes.size(), frame.bytes)));
    }

    void flush_messages() override
    {
        d_frames_port.flush();
        receiver_base::flush_messages();
    }

    message_port d_frames_port;
};

} // namespace

wifi_rx::sptr wifi_rx::make(double samp_rate, const options& opt)
{
    return gnuradio::make_block_sptr<wifi_rx_impl>(samp_rate, opt);
}

} // namespace gr::sparsechan

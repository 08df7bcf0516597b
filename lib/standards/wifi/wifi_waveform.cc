// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"
#include "standards/wifi/wifi_decoder.h"

#include <gnuradio/sparsechan/wifi_waveform.h>

#include <cmath>

namespace gr::sparsechan {
namespace wifi {
namespace {

class legacy_waveform : public waveform
{
public:
    explicit legacy_waveform(double samp_rate) : d_samp_rate(samp_rate) {}

    const frame_format& format() const override { return wifi::format(); }
    int header_symbols() const override { return 1; }
    int min_payload_symbols() const override { return 1; }
    std::unique_ptr<frame_decoder> make_decoder() const override
    {
        return std::make_unique<decoder>(d_samp_rate);
    }

private:
    double d_samp_rate;
};

} // namespace
} // namespace wifi

waveform::sptr wifi_waveform(double samp_rate)
{
    require(std::isfinite(samp_rate) && samp_rate > 0, "samp_rate",
            "must be the channel's width in Hz, such as 20e6, not ", samp_rate);
    return std::make_shared<wifi::legacy_waveform>(samp_rate);
}

} // namespace gr::sparsechan

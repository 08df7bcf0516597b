// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/dab/dab_standard.h"

#include "standards/dab/dab_format.h"
#include "standards/dab/dab_information.h"
#include "sync/continuous/pattern_standard.h"

namespace gr::sparsechan::dab {
namespace {

class standard : public pattern_standard
{
public:
    standard() : pattern_standard(format(), { frame_len, null_len }, clock_limits::of_radios()) {}

private:
    void prepare(std::vector<gr_complex>& cells, frame_reading& reading) const override
    {
        const std::size_t n_symbols = cells.size() / fft_len;
        const information found =
            read_information(cells.data(), static_cast<int>(n_symbols / frame_len));
        reading.fields.emplace_back("crc_ok", found.crc_ok);
        if (found.ensemble_id && found.cif_count)
            reading.fields.insert(reading.fields.end(),
                                  { { "ensemble_id", long{ *found.ensemble_id } },
                                    { "cif_count", long{ *found.cif_count } } });

        // Each symbol is an odd number of eighths of a turn from the one before.
        const gr_complex eighth = std::polar(1.0f, static_cast<float>(M_PI_4));
        for (std::size_t symbol = 0; symbol < n_symbols; symbol += 2)
            for (std::size_t bin = 0; symbol % frame_len != 0 && bin < fft_len; ++bin)
                cells[symbol * fft_len + bin] *= eighth;
    }
};

} // namespace

std::unique_ptr<continuous_standard> make_standard() { return std::make_unique<standard>(); }

} // namespace gr::sparsechan::dab

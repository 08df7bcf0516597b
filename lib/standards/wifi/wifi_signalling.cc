// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_signalling.h"

#include <gnuradio/sparsechan/limits.h>

#include <algorithm>

namespace gr::sparsechan::wifi {
namespace {

struct modulation {
    int bits_per_cell;
    code_rate rate;
};

//! By the first three bits of RATE, the first lowest: 48, 24, 12 and 6 Mb/s; 54, 36, 18 and 9.
constexpr modulation legacy_rates[] = { { 6, { 2 } }, { 4, { 1 } }, { 2, { 1 } }, { 1, { 1 } },
                                        { 6, { 3 } }, { 4, { 3 } }, { 2, { 3 } }, { 1, { 3 } } };
//! By MCS. 802.11n has the first eight, for each number of streams in turn.
constexpr modulation schemes[] = { { 1, { 1 } }, { 2, { 1 } }, { 2, { 3 } }, { 4, { 1 } },
                                   { 4, { 3 } }, { 6, { 2 } }, { 6, { 3 } }, { 6, { 5 } },
                                   { 8, { 3 } }, { 8, { 5 } } };
constexpr int n_ht_schemes = 8;
//! The CRC follows so many bits of an announcement.
constexpr int checked_bits = 34;

//! Takes a field's parts off its front.
class bit_reader
{
public:
    explicit bit_reader(std::uint64_t bits) : d_bits(bits) {}

    int take(int count)
    {
        const auto value = static_cast<int>(d_bits & ((1u << count) - 1));
        d_bits >>= count;
        return value;
    }

private:
    std::uint64_t d_bits;
};

void set_modulation(mode& own, modulation given)
{
    own.bits_per_cell = given.bits_per_cell;
    own.rate = given.rate;
}

int n_tail_bits(const mode& own) { return own.is_ldpc ? 0 : tail_bits * own.n_encoders(); }

//! The fewest symbols that hold \p length bytes. They come in groups of \p step.
data_field field_of_length(const mode& own, int length, int step)
{
    data_field made{ own, length, 0, service_bits + 8 * length };
    made.n_symbols = step * ((made.n_bits + n_tail_bits(own) - 1) / (step * own.data_bits()) + 1);
    if (own.is_ldpc) {
        made.words.emplace(made.n_bits, made.n_symbols * own.coded_bits(), own.rate);
        made.n_symbols += made.words->needs_more_symbols ? step : 0;
    }
    return made;
}

//! How many data symbols fit into the time that SIGNAL claims; negative if the training does not.
int room_for_data(const body_shape& shape, const data_field& signal)
{
    const int left = first_data_symbol + signal.n_symbols - first_body_symbol - shape.n_words();
    return left < 0 ? left : left * symbol_len / shape.data_symbol_len();
}

std::optional<announcement> parse_ht(bit_reader bits, const data_field& signal)
{
    announcement made;
    mode own{ standard::ht };
    made.mcs = bits.take(7);
    own.width = 1 + bits.take(1);
    const int length = bits.take(16);
    made.is_beamformed = !bits.take(1);
    bits.take(2); // Sounding, and a reserved bit.
    made.is_aggregate = bits.take(1);
    own.n_streams = 1 + made.mcs / n_ht_schemes;
    const int n_coded_streams = bits.take(2);
    own.is_ldpc = bits.take(1);
    const bool has_short_guard = bits.take(1);
    const int n_extension_streams = bits.take(2);
    made.shape = { own.kind, own.width, own.n_streams + n_coded_streams,
                   n_extension_streams == 3 ? 4 : n_extension_streams, has_short_guard };
    if (n_coded_streams > own.n_streams ||
        made.shape.n_ports + n_extension_streams > limits::max_ports)
        return std::nullopt;

    set_modulation(own, schemes[made.mcs % n_ht_schemes]);
    made.data =
        length == 0 ? data_field{ own } : field_of_length(own, length, n_coded_streams > 0 ? 2 : 1);
    if (made.data.n_symbols > room_for_data(made.shape, signal))
        return std::nullopt;
    return made;
}

std::optional<announcement> parse_vht(bit_reader bits, const data_field& signal)
{
    constexpr int to_access_point = 0, from_access_point = 63;
    announcement made;
    mode& own = made.data.mode;
    own.kind = standard::vht;
    own.width = 1 << bits.take(2);
    bits.take(1);
    const int step = 1 + bits.take(1); // STBC pairs both the ports and the symbols.
    const int group = bits.take(6), n_ports = 1 + bits.take(3);
    bits.take(11); // The partial AID, power saving, and a reserved bit.
    const bool has_short_guard = bits.take(1), leaves_a_symbol = bits.take(1);
    own.is_ldpc = bits.take(1);
    const int n_extra = bits.take(1) && own.is_ldpc ? step : 0;
    made.mcs = bits.take(4);
    made.is_beamformed = bits.take(1);
    made.shape = { own.kind, own.width, n_ports, 1, has_short_guard };
    made.is_aggregate = true;
    own.n_streams = n_ports / step;
    if ((group != to_access_point && group != from_access_point) || own.width > max_width ||
        n_ports > limits::max_ports || n_ports % step != 0 || made.mcs >= int{ std::size(schemes) })
        return std::nullopt;

    set_modulation(own, schemes[made.mcs]);
    const int room = room_for_data(made.shape, signal);
    if (room == 0)
        return made;
    // The frame has no length of its own: it fills the time that SIGNAL claims.
    data_field& data = made.data;
    data.n_symbols = (room - (has_short_guard && leaves_a_symbol)) / step * step;
    data.n_bits = (data.n_symbols - n_extra) * own.data_bits() - n_tail_bits(own);
    data.length = (data.n_bits - service_bits) / 8;
    if (data.length <= 0 || own.coded_bits() % ((own.rate.data_bits + 1) * own.n_encoders()) != 0)
        return std::nullopt;
    if (own.is_ldpc)
        data.words.emplace(data.n_bits, (data.n_symbols - n_extra) * own.coded_bits(), own.rate);
    return made;
}

} // namespace

int mode::n_encoders() const
{
    // 300 and 600 Mb/s with the short guard.
    const int most_bits = kind == standard::vht ? 2160 : 1080;
    return is_ldpc ? 1 : (data_bits() - 1) / most_bits + 1;
}

unsigned crc8(std::uint64_t bits, int n_bits)
{
    constexpr unsigned reflected_polynomial = 0xe0;
    unsigned state = 0xff;
    for (int at = 0; at < n_bits; ++at)
        state = state >> 1 ^ ((state ^ bits >> at) & 1 ? reflected_polynomial : 0);
    return state ^ 0xff;
}

std::optional<data_field> parse_signal(std::uint64_t bits)
{
    bit_reader field(bits);
    mode own;
    set_modulation(own, legacy_rates[field.take(3)]);
    const bool rate_exists = field.take(1);
    field.take(1); // Receivers must ignore the reserved bit.
    const int length = field.take(12);
    if (__builtin_parityll(bits) || !rate_exists || length == 0)
        return std::nullopt;
    return field_of_length(own, length, 1);
}

bool has_right_crc(std::uint64_t announcement)
{
    return crc8(announcement, checked_bits) == announcement >> checked_bits;
}

std::optional<announcement>
parse_announcement(standard kind, std::uint64_t bits, const data_field& signal)
{
    if (!has_right_crc(bits))
        return std::nullopt;
    return (kind == standard::ht ? parse_ht : parse_vht)(bit_reader(bits), signal);
}

} // namespace gr::sparsechan::wifi

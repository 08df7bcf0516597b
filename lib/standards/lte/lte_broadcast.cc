// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_broadcast.h"

#include "em/significance.h"
#include "kernels/pool.h"
#include "standards/cellular/numerology.h"
#include "standards/cellular/sequences.h"
#include "standards/cellular/short_code.h"

#include <boost/crc.hpp>

#include <set>

namespace gr::sparsechan::lte {
namespace {

using cellular::soft_word;

constexpr int mib_bits = 24, crc_bits = 16, block_bits = mib_bits + crc_bits;
constexpr int n_quarters = 4, n_frame_numbers = 1024;
//! Where the MIB's fields end, counted from its last bit.
constexpr int bandwidth_field = 21, phich_duration_field = 20, phich_resource_field = 18,
              counter_field = 10;
constexpr std::uint32_t counter_mask = 0xff << counter_field;
//! The mask on the CRC tells the ports. Its two parts are decoded as two more bits of the message.
constexpr std::uint32_t two_ports_flag = 1 << mib_bits, four_ports_flag = 2 << mib_bits;
constexpr int decoding_order = 3;

std::uint64_t with_crc(std::uint32_t message)
{
    const std::uint32_t mib = message % (1 << mib_bits);
    boost::crc_basic<crc_bits> crc(0x1021);
    for (int bit = mib_bits - 1; bit >= 0; --bit)
        crc.process_bit(mib >> bit & 1);
    const unsigned mask =
        (message & two_ports_flag ? 0xffff : 0) ^ (message & four_ports_flag ? 0x5555 : 0);
    return std::uint64_t{ mib } << crc_bits | (crc.checksum() ^ mask);
}

//! One turn of the circular buffer: the tail-biting code's three streams, each interleaved.
std::vector<std::uint8_t> encode(std::uint32_t message)
{
    constexpr int n_columns = 32, n_dummies = 2 * n_columns - block_bits;
    constexpr std::array<int, n_columns> columns = { 1,  17, 9,  25, 5,  21, 13, 29, 3,  19, 11,
                                                     27, 7,  23, 15, 31, 0,  16, 8,  24, 4,  20,
                                                     12, 28, 2,  18, 10, 26, 6,  22, 14, 30 };
    const std::uint64_t block = with_crc(message);
    const auto output = [&](unsigned generator, int at) {
        std::uint8_t sum = 0;
        for (int age = 0; age < 7; ++age)
            sum ^= generator >> (6 - age) & block >> (block_bits - 1 - at + age) % block_bits & 1;
        return sum;
    };
    std::vector<std::uint8_t> bits;
    for (const unsigned generator : { 0133, 0171, 0165 })
        for (const int column : columns)
            for (const int at : { column - n_dummies, column + n_columns - n_dummies })
                if (at >= 0)
                    bits.push_back(output(generator, at));
    return bits;
}

const cellular::short_code& code()
{
    static const cellular::short_code made(mib_bits + 2, encode, decoding_order);
    return made;
}

std::uint32_t message_of(const master_information& mib)
{
    return mib.bits | (mib.n_ports == 2 ? two_ports_flag : mib.n_ports == 4 ? four_ports_flag : 0);
}

std::optional<master_information> parse(std::uint32_t message, int quarter)
{
    const master_information mib{ message % (1 << mib_bits), quarter, 1 << (message >> mib_bits) };
    if (mib.n_ports > 4 || mib.bits >> bandwidth_field >= channel_widths.size())
        return std::nullopt;
    return mib;
}

struct cell_place {
    int symbol, carrier;
};

//! The channel leaves room for the reference signals of four ports, however many the cell has.
std::vector<cell_place> broadcast_cells(const cell_identity& cell)
{
    constexpr int n_carriers = least_blocks * carriers_per_block;
    std::vector<cell_place> places;
    for (int symbol = 0; symbol < n_broadcast_symbols; ++symbol) {
        const bool has_pilots = symbol < 2 || symbol == cell.structure.symbols_per_slot() - 3;
        for (int index = 0; index < n_carriers; ++index)
            if (!has_pilots || index % 3 != cell.id % 3)
                places.push_back({ symbol, carrier_of(index - n_carriers / 2) });
    }
    return places;
}

soft_word descrambled(const std::vector<float>& frame, const std::vector<float>& signs, int quarter)
{
    soft_word word(code().size());
    const int first = quarter * size_of(signs) / n_quarters;
    for (int at = 0; at < size_of(frame); ++at)
        word.add((first + at) % code().size(), frame[at] * signs[first + at]);
    return word;
}

//! How the bits of each of a run of frames differ from those of the first.
std::vector<std::uint32_t> counter_changes(const master_information& first, int n_frames)
{
    std::vector<std::uint32_t> changes(n_frames);
    for (int frame = 0; frame < n_frames; ++frame)
        changes[frame] = first.later(frame).bits ^ first.bits;
    return changes;
}

} // namespace

int master_information::n_blocks() const
{
    return channel_widths[bits >> bandwidth_field].n_blocks;
}

int master_information::frame_number() const
{
    return static_cast<int>((bits & counter_mask) >> counter_field) * n_quarters + quarter;
}

bool master_information::has_extended_phich() const { return bits >> phich_duration_field & 1; }

const char* master_information::phich_resource() const
{
    return std::array{ "1/6", "1/2", "1", "2" }[bits >> phich_resource_field & 3];
}

master_information master_information::later(int n_frames) const
{
    const int number = (frame_number() + n_frames) % n_frame_numbers;
    return { (bits & ~counter_mask) | number / n_quarters << counter_field, number % n_quarters,
             n_ports };
}

std::vector<float> broadcast_soft_bits(const cell_identity& cell,
                                       const frame_view& symbols,
                                       const channel_estimate& estimate)
{
    const int n_ports = estimate.n_ports;
    const int n_bins = size_of(estimate.response) / (estimate.n_antennas * n_ports);
    const std::vector<cell_place> places = broadcast_cells(cell);
    std::vector<gr_complex> points(places.size()), received(places.size());
    std::array<gr_complex, n_broadcast_symbols> turns;
    for (int symbol = 0; symbol < n_broadcast_symbols; ++symbol)
        turns[symbol] = cellular::turn_at(
            estimate, cell.structure.window(broadcast_symbol(cell.structure) + symbol) -
                          cell.structure.window(0));

    for (int antenna = 0; antenna < estimate.n_antennas; ++antenna) {
        if (!(estimate.antenna_noise_var[antenna] > 0))
            continue;
        const auto scale = static_cast<float>(1 / std::sqrt(estimate.antenna_noise_var[antenna]));
        const auto response = [&](int port, std::size_t at) {
            return estimate.response[(antenna * n_ports + port) * n_bins + n_bins / 2 +
                                     places[at].carrier] *
                   scale;
        };
        for (std::size_t at = 0; at < places.size(); ++at) {
            const auto [symbol, carrier] = places[at];
            received[at] = symbols.symbol_at(antenna, symbol, n_bins)[n_bins / 2 + carrier] *
                           scale * std::conj(turns[symbol]);
        }
        cellular::limit_outliers(received);
        // Alamouti's code on pairs of cells. Of four ports, 0 and 2 take turns with 1 and 3.
        for (std::size_t at = 0; at < places.size(); at += 2) {
            const int port = n_ports == 4 ? static_cast<int>(at / 2 % 2) : 0;
            points[at] += std::conj(response(port, at)) * received[at];
            points[at + 1] += std::conj(response(port, at + 1)) * received[at + 1];
            if (const int partner = port + n_ports / 2; partner != port) {
                points[at] += response(partner, at + 1) * std::conj(received[at + 1]);
                points[at + 1] -= response(partner, at) * std::conj(received[at]);
            }
        }
    }
    const auto* parts = reinterpret_cast<const float*>(points.data());
    return { parts, parts + 2 * points.size() };
}

broadcast_decoder::broadcast_decoder(const cell_identity& cell)
    : d_scrambling(cellular::gold_signs(cell.id, n_quarters * 2 * size_of(broadcast_cells(cell))))
{
}

std::optional<master_information>
broadcast_decoder::decode(const std::vector<std::vector<float>>& frames) const
{
    // The code is linear, so frames with other counts add up once the count's carries are guessed.
    const int n_frames = size_of(frames);
    std::set<std::pair<int, std::vector<std::uint32_t>>> guesses;
    for (int number = 0; number < n_frame_numbers; ++number)
        guesses.emplace(number % n_quarters,
                        counter_changes(master_information().later(number), n_frames));

    std::optional<master_information> best;
    double most_evidence = code().least_evidence(static_cast<int>(guesses.size()));
    for (const auto& [quarter, changes] : guesses) {
        soft_word sum(code().size());
        for (int frame = 0; frame < n_frames; ++frame)
            sum.add(descrambled(frames[frame], d_scrambling, (quarter + frame) % n_quarters),
                    code().signs(changes[frame]));
        const auto [message, evidence] = code().decode(sum);
        const auto mib = parse(message, quarter);
        if (evidence > most_evidence && mib && counter_changes(*mib, n_frames) == changes) {
            most_evidence = evidence;
            best = mib;
        }
    }
    return best;
}

std::optional<master_information> broadcast_decoder::read(const std::vector<float>& frame,
                                                          const master_information& due) const
{
    for (int ahead = 0; ahead < n_quarters; ++ahead) {
        const int quarter = (due.quarter + ahead) % n_quarters;
        const soft_word heard = descrambled(frame, d_scrambling, quarter);
        if (const auto [message, evidence] = code().decode(heard);
            evidence > code().least_evidence(n_quarters))
            return parse(message, quarter);
        if (ahead == 0 &&
            heard.evidence_for(code().signs(message_of(due))) > em::one_in::ten_thousand)
            return due;
    }
    return std::nullopt;
}

} // namespace gr::sparsechan::lte

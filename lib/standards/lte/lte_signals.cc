// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_signals.h"

#include "standards/cellular/numerology.h"

#include <cmath>

namespace gr::sparsechan::lte {
namespace {

constexpr int pilot_spacing = 6;
//! Every cell's reference signals are the middle of those of a cell this wide.
constexpr int most_blocks = 110;

//! Whether the port has reference signals in this symbol of a slot.
bool sends_pilots(const frame_structure& structure, int port, int in_slot)
{
    return port < 2 ? in_slot == 0 || in_slot == structure.symbols_per_slot() - 3 : in_slot == 1;
}

} // namespace

double frame_structure::prefix() const
{
    return has_extended_prefix ? 0.25 : cellular::normal_prefix;
}

double frame_structure::window(int symbol) const
{
    const int slot = symbol / symbols_per_slot(),
              n_after = symbols_per_slot() - 1 - symbol % symbols_per_slot();
    return (slot + 1) * frame_time / slots_per_frame - 1 - n_after * (1 + prefix());
}

std::vector<int> frame_structure::reference_symbols(int n_ports) const
{
    std::vector<int> symbols;
    for (int symbol = 0; symbol < slots_per_frame * symbols_per_slot(); ++symbol) {
        const int in_slot = symbol % symbols_per_slot();
        if (sends_pilots(*this, 0, in_slot) || sends_pilots(*this, n_ports - 1, in_slot))
            symbols.push_back(symbol);
    }
    return symbols;
}

std::array<gr_complex, n_sync_carriers> primary_sync(int sector)
{
    constexpr std::array<int, n_sectors> roots = { 25, 29, 34 };
    constexpr int length = n_sync_carriers + 1;
    std::array<gr_complex, n_sync_carriers> cells;
    for (int at = 0; at < n_sync_carriers; ++at) {
        const int n = at < n_sync_carriers / 2 ? at : at + 1;
        cells[at] = gr_complex(std::polar(1.0, -M_PI * roots[sector] * n * (n + 1) / length));
    }
    return cells;
}

sync_signs secondary_sync(int cell_id, bool is_second_half)
{
    constexpr int length = n_sync_carriers / 2;
    static const auto s = cellular::m_sequence(5, 0b00101, 0b10000),
                      c = cellular::m_sequence(5, 0b01001, 0b10000),
                      z = cellular::m_sequence(5, 0b10111, 0b10000);
    const int group = cell_id / n_sectors, sector = cell_id % n_sectors;
    const int rough = group / 30, row = (group + rough * (rough + 1) / 2) / 30;
    const int pair = group + row * (row + 1) / 2;
    int even_shift = pair % length, odd_shift = (even_shift + pair / length + 1) % length;
    if (is_second_half)
        std::swap(even_shift, odd_shift);

    sync_signs cells;
    for (int n = 0; n < length; ++n) {
        cells[2 * n] = s[(n + even_shift) % length] * c[(n + sector) % length];
        cells[2 * n + 1] = s[(n + odd_shift) % length] * c[(n + sector + 3) % length] *
                           z[(n + even_shift % 8) % length];
    }
    return cells;
}

std::vector<pilot>
reference_signals(const cell_identity& cell, int port, int symbol, carrier_range carriers)
{
    const frame_structure& structure = cell.structure;
    const int slot = symbol / structure.symbols_per_slot();
    const int in_slot = symbol % structure.symbols_per_slot();
    if (!sends_pilots(structure, port, in_slot))
        return {};
    const int stagger = port + (port < 2 ? in_slot != 0 : slot);
    const int shift = (cell.id + stagger * pilot_spacing / 2) % pilot_spacing;
    const int seed = ((7 * (slot + 1) + in_slot + 1) * (2 * cell.id + 1) << 10) + 2 * cell.id +
                     !structure.has_extended_prefix;
    const auto values = cellular::qpsk_points(cellular::gold_signs(seed, 4 * most_blocks));

    std::vector<pilot> pilots;
    for (int at = 0; at < 2 * most_blocks; ++at) {
        const int carrier = carrier_of((at - most_blocks) * pilot_spacing + shift);
        if (carrier >= carriers.lowest && carrier <= carriers.highest)
            pilots.push_back({ carrier, values[at] });
    }
    return pilots;
}

} // namespace gr::sparsechan::lte

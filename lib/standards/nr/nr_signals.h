// SPDX-License-Identifier: GPL-3.0-or-later
// The synchronisation block of 5G NR: TS 38.211 clauses 7.4.1.4 to 7.4.3, and its raster.
#pragma once

#include "standards/cellular/numerology.h"
#include "standards/cellular/sequences.h"

namespace gr::sparsechan::nr {

constexpr std::array<double, 2> carrier_spacings = { 15e3, 30e3 };
//! In seconds. A beam sends its block once in this, or in up to 32 times as long.
constexpr double half_frame_time = 5e-3;
//! A cell's identity is n_sectors * group + sector.
constexpr int n_sectors = 3, n_groups = 336;
constexpr int block_carriers = 240, n_sync_carriers = 127, n_dmrs_sequences = 8;
//! Carriers count from the block's middle, which is the frequency that the raster names.
constexpr int first_sync_carrier = -64;
//! Of a block's cells, with DC in the middle.
constexpr int n_bins = 256, first_sync_bin = n_bins / 2 + first_sync_carrier;
//! The block's first symbol is the primary signal. The rest is its body.
constexpr int block_symbols = 4, body_symbols = 3;
//! In FFT lengths. No block has a symbol with the longer prefix.
constexpr double symbol_time = 1 + cellular::normal_prefix;

using sync_signs = cellular::aligned_signs<n_sync_carriers>;
const sync_signs& primary_sync(int sector);
sync_signs secondary_sync(int cell_id);

//! A body's cells: a row of `n_bins` for each symbol.
using body_cells = std::vector<gr_complex>;
//! The row of the secondary signal.
constexpr int sync_row = 1;

//! The secondary signal and, if its number is given, the DM-RS. The other cells are zero.
body_cells known_cells(int cell_id, std::optional<int> dmrs_index);
//! Where in a body the broadcast channel's points lie, in their order.
std::vector<int> broadcast_places(int cell_id);

//! The raster's frequencies within \p reach of \p frequency, the nearest first. All are in Hz.
std::vector<double> raster_near(double frequency, double reach);

} // namespace gr::sparsechan::nr

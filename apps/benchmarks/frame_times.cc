// SPDX-License-Identifier: GPL-3.0-or-later
// Prints the seconds that each frame takes in frame_estimator. workloads.py runs it, and writes to
// its input, as complex floats: the constellation, the known cells of a frame's first three
// symbols, a row that is 1 on the data carriers, and the frames.
#include "kernels/dispatch.h"

#include <gnuradio/sparsechan/frame_estimator.h>

#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>

using namespace gr::sparsechan;

namespace {

constexpr int n_passes = 5;

std::vector<gr_complex> read_cells(std::size_t count)
{
    std::vector<gr_complex> cells(count);
    std::cin.read(reinterpret_cast<char*>(cells.data()),
                  static_cast<std::streamsize>(count * sizeof(gr_complex)));
    return cells;
}

frame_format read_format(int fft_len, int n_points, int n_sync_words)
{
    const auto points = read_cells(n_points);
    symbol_sets known{ read_cells(fft_len), read_cells(fft_len), read_cells(fft_len) };
    const auto is_data = read_cells(fft_len);
    carrier_sets occupied(1), pilots(1);
    symbol_sets pilot_symbols(1);
    for (int bin = 0; bin < fft_len; ++bin) {
        if (is_data[bin] != 0.0f) {
            occupied[0].push_back(bin - fft_len / 2);
        } else if (known.back()[bin] != 0.0f) {
            pilots[0].push_back(bin - fft_len / 2);
            pilot_symbols[0].push_back(known.back()[bin]);
        }
    }
    known.resize(n_sync_words);
    return frame_format(
        { fft_len, { fft_len / 4 }, occupied, pilots, pilot_symbols, known, points });
}

} // namespace

int main(int argc, char** argv)
{
    if (argc != 6) {
        std::cerr << "usage: frame_times FFT_LEN N_SYMBOLS N_POINTS N_SYNC_WORDS best|avx2\n";
        return 2;
    }
    const int fft_len = std::stoi(argv[1]), n_symbols = std::stoi(argv[2]);
    if (argv[5] == std::string("avx2"))
        hwy::DisableTargets(HWY_AVX2 - 1); // The better targets have the lower bits.
    kernels::chosen_table::choose_all_again();
    frame_estimator estimator(read_format(fft_len, std::stoi(argv[3]), std::stoi(argv[4])));

    const std::size_t n_cells = static_cast<std::size_t>(n_symbols) * fft_len;
    symbol_sets frames;
    while (std::cin.peek() != EOF)
        frames.push_back(read_cells(n_cells));

    std::vector<gr_complex> equalized(n_cells);
    channel_estimate estimate;
    frame_view view;
    view.n_symbols = n_symbols;
    std::vector<std::chrono::duration<double>> least(frames.size(), std::chrono::hours(1));
    for (int pass = 0; pass < n_passes; ++pass) {
        for (std::size_t index = 0; index < frames.size(); ++index) {
            view.symbols = frames[index].data();
            const auto start = std::chrono::steady_clock::now();
            estimator.compute(view, estimate, { equalized.data() });
            const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
            least[index] = std::min(least[index], spent);
        }
    }
    for (const auto& spent : least)
        std::cout << spent.count() << '\n';
}

// SPDX-License-Identifier: GPL-3.0-or-later
// One explanation of a frame: a model, and the values of its parameters.
#pragma once

#include "channel/channel_fit.h"
#include "channel/motion.h"
#include "em/loop.h"
#include "estimator/clocks.h"
#include "estimator/frame.h"
#include "estimator/noise_weights.h"

namespace gr::sparsechan {

//! What the data cells are taken to hold.
enum class data_model { ignored, gaussian, stated_points, recognised_points };

struct frame_model {
    //! The frame's first so many symbols count.
    int n_symbols = 0;
    data_model data = data_model::ignored;
    const alphabet* recognised = nullptr;
    //! Phase and gain are expected to change from symbol to symbol.
    bool is_agile = false;

    bool decides() const
    {
        return data == data_model::stated_points || data == data_model::recognised_points;
    }
    //! Null where data are not decided on.
    const alphabet* points_at(const cell_map& cells, int symbol) const
    {
        if (!decides() || cells[symbol].n_data == 0)
            return nullptr;
        return recognised != nullptr ? recognised : cells.alphabet_at(symbol);
    }
};

//! What an E-step leaves of the cells.
struct frame_sums {
    //! Symbols count by their noise weights in these, but carriers do not yet.
    kernels::carrier_sums carriers;
    list<kernels::symbol_sums> symbols;
    list<turn_error> turns;
    //! Those of each port, where there are several and their channel is still.
    list<list<turn_error>> port_turns;
    //! Each symbol's error, less the part that its turn explains.
    list<error_sum> errors;
    //! What stands in for the errors of data that are too doubtful to tell the noise.
    error_sum assumed_errors;
    //! What a response for each segment of the frame would explain beyond one for all.
    error_sum disagreement;
    //! What a phase and a slope for each symbol would.
    error_sum of_turns;
    //! The share of the information that doubt about the data has cost, and that which data give.
    double missing_share = 0, data_share = 0;
};

//! The shortest head that held a signal, within which the channel has moved least.
struct first_head {
    int n_symbols = 0;
    error_sum noise;
    double snr = 0;
};

struct frame_fit {
    frame_model model;
    tuning tuned;
    //! Of all ports; or of the first, if the others have their own.
    clock_fit clocks;
    list<clock_fit> other_clocks;
    noise_weights weights;
    //! It lacks the radios' response, and the turn that the clocks have at time zero. With motion,
    //! it is the response then.
    channel_fit channel;
    //! What the channel was fitted to, and where.
    carrier_statistics seen;
    const delay_search* search = nullptr;
    std::optional<motion_fit> motion;
    //! Of a cell whose weights are 1, and how many cells have measured it.
    double noise_var = 0, noise_count = 0;
    //! The share of an error of the offset that the delays take up, as they do for a chirp.
    double delay_coupling = 0;
    frame_sums sums;
    em::summary run;
    first_head first;

    error_sum noise() const { return { noise_var * noise_count, noise_count }; }
    const clock_fit& clocks_of(int port) const
    {
        return port == 0 || other_clocks.empty() ? clocks : other_clocks[port - 1];
    }
    symbol_turn turn_at(const cell_map& cells, int symbol, int port = 0) const
    {
        return clocks_of(port).at(symbol, cells.time(symbol));
    }
    //! Of the ports: the offset that leaves the least leakage.
    double mean_cfo() const
    {
        double total = clocks.cfo;
        for (const clock_fit& own : other_clocks)
            total += own.cfo;
        return total / (1 + size_of(other_clocks));
    }
};

} // namespace gr::sparsechan

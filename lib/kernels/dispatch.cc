// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/dispatch.h"

#include <utility>

namespace gr::sparsechan::kernels {
namespace {

chosen_table* latest = nullptr;

} // namespace

chosen_table::chosen_table(const void* (*choose)())
    : d_choose(choose), d_table(choose()), d_earlier(std::exchange(latest, this))
{
}

void chosen_table::choose_all_again()
{
    for (chosen_table* own = latest; own != nullptr; own = own->d_earlier)
        own->d_table = own->d_choose();
}

} // namespace gr::sparsechan::kernels

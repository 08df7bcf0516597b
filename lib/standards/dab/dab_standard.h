// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"

namespace gr::sparsechan::dab {

std::unique_ptr<continuous_standard> make_standard();

} // namespace gr::sparsechan::dab

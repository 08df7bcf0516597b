// SPDX-License-Identifier: GPL-3.0-or-later
// Sparse pilots show a late path as an early one. Only the data can tell which it is.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! The head with some paths at later aliases within the prefix, if the first data clearly say so.
std::optional<frame_fit> at_later_aliases(const frame& given, const frame_fit& head);

/*!
 * A path that turns from symbol to symbol also shows where one symbol's pilots cannot tell it from
 * itself. Unless sure data have ruled that out, a weaker path just there is taken for its alias.
 */
list<path> without_aliases(const frame& given, const frame_fit& fit, const list<path>& paths);

} // namespace gr::sparsechan

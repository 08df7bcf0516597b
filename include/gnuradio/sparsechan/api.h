// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/attributes.h>

#ifdef gnuradio_sparsechan_EXPORTS
#define SPARSECHAN_API __GR_ATTR_EXPORT
#else
#define SPARSECHAN_API __GR_ATTR_IMPORT
#endif

# SPDX-License-Identifier: GPL-3.0-or-later
"""Files of results, and the block that writes them."""

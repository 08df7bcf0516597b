// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

namespace gr::sparsechan::kernels {

/*!
 * \brief A table of kernels, in the version for the best instruction set that this CPU has.
 *
 * It is chosen when the library loads: asking Highway at each call takes as long as a short row.
 */
class chosen_table
{
public:
    explicit chosen_table(const void* (*choose)());
    chosen_table(const chosen_table&) = delete;

    template <class Table>
    const Table& as() const
    {
        return *static_cast<const Table*>(d_table);
    }

    //! For tests and benchmarks that have told Highway to leave instruction sets out.
    static void choose_all_again();

private:
    const void* (*d_choose)();
    const void* d_table;
    chosen_table* d_earlier;
};

} // namespace gr::sparsechan::kernels

// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"

#include <type_traits>

/*
 * A stack is a row that holds several parts of one width: one for each antenna, each port, or each
 * link between the two. Sums and steps that go value by value take it as they take any row. A row
 * is a stack of one part, and is not copied for that.
 */
namespace gr::sparsechan {

//! Links are numbered antenna * ports + port.
struct link_shape {
    int antennas = 1, ports = 1;

    int links() const { return antennas * ports; }
};

template <class Row>
void copy_part(const Row& from, int from_index, Row& to, int to_index, int width)
{
    constexpr int n_planes = std::is_same_v<Row, complex_row> ? 2 : 1;
    for (std::ptrdiff_t plane = 0; plane < n_planes; ++plane)
        std::copy_n(from.data() + plane * from.width() + std::ptrdiff_t{ from_index } * width,
                    width, to.data() + plane * to.width() + std::ptrdiff_t{ to_index } * width);
}

//! One part of a stack, which must outlive it.
template <class Row>
class part
{
public:
    part(const Row& stack, int index, int width) : d_stack(stack)
    {
        if (stack.width() == width)
            return;
        d_copy = Row(width);
        copy_part(stack, index, d_copy, 0, width);
    }

    const Row& operator*() const { return d_copy.empty() ? d_stack : d_copy; }

private:
    const Row& d_stack;
    Row d_copy;
};

//! The stack of make(0), make(1) and so on.
template <class Make>
auto stacked(int n_parts, const Make& make)
{
    auto made = make(0);
    if (n_parts > 1) {
        const int width = made.width();
        const auto first = std::exchange(made, decltype(made)(n_parts * width));
        copy_part(first, 0, made, 0, width);
        for (int index = 1; index < n_parts; ++index)
            copy_part(make(index), 0, made, index, width);
    }
    return made;
}

//! The stack of what \p change makes of each part.
template <class Row, class Change>
auto each_part(const Row& stack, int width, const Change& change)
{
    return stacked(stack.width() / width,
                   [&](int index) { return change(*part(stack, index, width)); });
}

//! Each part so many times over: from antennas to links, or from one row to a stack.
template <class Row>
Row repeated(Row stack, int width, int times)
{
    if (times == 1)
        return stack;
    Row made(stack.width() * times);
    for (int index = 0; index < made.width() / width; ++index)
        copy_part(stack, index / times, made, index, width);
    return made;
}

//! The sums of runs of so many parts: from links to antennas, or from a stack to one row.
inline real_row summed(real_row stack, int width, int run)
{
    if (run == 1)
        return stack;
    return stacked(stack.width() / (width * run), [&](int index) {
        real_row total(width, 0);
        for (int own = index * run; own < (index + 1) * run; ++own)
            kernels::row_math().add(*part(stack, own, width), total);
        return total;
    });
}

inline real_row product(real_row row, const real_row& other)
{
    for (int index = 0; index < row.width(); ++index)
        row[index] *= other[index];
    return row;
}

//! Each part times \p gain and \p phase.
inline complex_row turned(const complex_row& stack, int width, double gain, phase_ramp phase)
{
    return each_part(stack, width, [&](const complex_row& own) {
        return kernels::row_math().turned(own, static_cast<float>(gain), phase);
    });
}

//! What each antenna hears through the links' \p response of what the ports have \p sent.
inline complex_row heard(const complex_row& response, const complex_row& sent, int width)
{
    const int n_ports = sent.width() / width;
    return stacked(response.width() / sent.width(), [&](int antenna) {
        const auto from = [&](int port) {
            return kernels::row_math().times(*part(response, antenna * n_ports + port, width),
                                             *part(sent, port, width));
        };
        complex_row total = from(0);
        for (int port = 1; port < n_ports; ++port)
            total = kernels::row_math().plus(total, from(port), 1);
        return total;
    });
}

//! For each link, conj(what its port has \p sent) times its antenna's \p cells.
inline complex_row matched(const complex_row& sent, const complex_row& cells, int width)
{
    const int n_ports = sent.width() / width;
    return stacked(n_ports * (cells.width() / width), [&](int link) {
        return kernels::row_math().conj_times(*part(sent, link % n_ports, width),
                                              *part(cells, link / n_ports, width));
    });
}

} // namespace gr::sparsechan

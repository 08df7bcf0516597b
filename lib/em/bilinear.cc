// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/bilinear.h"

#include "em/require.h"

#include <algorithm>

namespace gr::sparsechan::em {
namespace {

constexpr const char* not_finite = "holds a NaN or an infinity";

//! The same values in the same order, as a matrix of \p rows rows.
template <class T>
Eigen::Map<const matrix<T>> with_rows(const T* values, Index count, Index rows)
{
    return { values, rows, count / rows };
}

template <class T>
void check(const bilinear_model<T>& model, Index rows, Index taps)
{
    require(rows > 0 && taps > 0, "a1", "give a1 or a2, with at least one row and one column");
    for (const matrix<T>& part : model.a1) {
        require(part.rows() == rows && part.cols() == taps, "a1", "its shape is ", part.rows(),
                " x ", part.cols(), ", where ", rows, " x ", taps, " is needed");
        require(part.allFinite(), "a1", not_finite);
    }
    require(model.a2.allFinite(), "a2", not_finite);
    require(model.c.size() == 0 || model.c.size() == rows, "c", "has ", model.c.size(),
            " values, but A has ", rows, " rows");
    require(model.c.allFinite(), "c", not_finite);
    require(model.x.empty() || model.x.size() == model.a1.size(), "x", "has ", model.x.size(),
            " samples, but a1 takes ", model.a1.size());
    for (const std::optional<T>& sample : model.x)
        require(std::isfinite(std::norm(sample.value_or(0))), "x", not_finite);
    require(!model.beta || (std::isfinite(*model.beta) && *model.beta > 0), "beta",
            "must be above 0, not ", model.beta.value_or(0));
    require(model.f || model.epsilon.empty(), "epsilon", "there is no f for it");
    require(!model.f || !model.epsilon.empty(), "epsilon", "f needs at least one guess");
    for (const Eigen::VectorXd& guess : model.epsilon) {
        require(guess.size() == model.epsilon[0].size(), "epsilon", "its guesses differ in length");
        require(guess.allFinite(), "epsilon", not_finite);
    }
}

} // namespace

template <class T>
bilinear_system<T>::completion::completion(matrix<T> tall, const vector<T>& y)
    : stack(std::move(tall)), target([&] {
          vector<T> left = -stack.col(stack.cols() - 1);
          left.head(y.size()) += y;
          return left;
      }()),
      problem(
          { { stack.data(), stack.rows(), stack.cols() - 1, Eigen::OuterStride<>(stack.rows()) },
            false },
          target,
          y.size())
{
}

template <class T>
bilinear_system<T>::bilinear_system(const bilinear_model<T>& model,
                                    const vector<T>& y,
                                    const vector<T>& mean)
    : d_model(model), d_y(y)
{
    const matrix<T>& shape = model.a2.size() > 0 || model.a1.empty() ? model.a2 : model.a1[0];
    const Index taps = shape.cols();
    d_inner = shape.rows();
    check(model, d_inner, taps);
    require(model.f || d_inner == y.size(), "y", "has ", y.size(), " values, but A has ", d_inner,
            " rows");

    d_n_known = model.x.size() - std::count(model.x.begin(), model.x.end(), std::nullopt);
    d_parts.setZero(d_inner * (1 + model.a1.size() - d_n_known), taps + 1);
    if (model.a2.size() > 0)
        d_parts.topLeftCorner(d_inner, taps) = model.a2;
    Index row = 0;
    for (std::size_t i = 0; i < model.a1.size(); ++i) {
        if (!model.x.empty() && model.x[i]) {
            d_parts.topLeftCorner(d_inner, taps) += *model.x[i] * model.a1[i];
            d_known_energy += std::norm(*model.x[i]);
        } else {
            d_parts.block(row += d_inner, 0, d_inner, taps) = model.a1[i];
        }
    }
    d_parts.col(taps).head(model.c.size()) = model.c;
    d_mean = prior_mean(mean, taps);
    d_parts.col(taps) = output(d_parts, d_mean);
}

template <class T>
double bilinear_system<T>::input_power(const hidden_posterior<T>& hidden) const
{
    return (d_known_energy + hidden.mean.squaredNorm() + hidden.spread.squaredNorm()) /
           d_model.a1.size();
}

template <class T>
double bilinear_system<T>::known_power() const
{
    return d_known_energy > 0 ? d_known_energy / d_n_known : 1;
}

template <class T>
vector<T> bilinear_system<T>::input(const hidden_posterior<T>& hidden) const
{
    vector<T> x(d_model.a1.size());
    for (Index i = 0, next = 0; i < x.size(); ++i)
        x[i] = !d_model.x.empty() && d_model.x[i] ? *d_model.x[i] : hidden.mean[next++];
    return x;
}

template <class T>
matrix<T> bilinear_system<T>::f(const Eigen::VectorXd& epsilon) const
{
    if (!d_model.f)
        return matrix<T>::Ones(d_inner, 1);
    matrix<T> value = d_model.f(epsilon);
    const bool diagonal = value.cols() == 1 && d_inner == d_y.size();
    require(value.rows() == d_y.size() && (diagonal || value.cols() == d_inner), "f",
            "its shape is ", value.rows(), " x ", value.cols(), ", but y has ", d_y.size(),
            " values and A has ", d_inner, " rows");
    require(value.allFinite(), "f", not_finite);
    return value;
}

//! f times each block of d_inner rows.
template <class T>
matrix<T> bilinear_system<T>::apply(const matrix<T>& f, const matrix<T>& stacked) const
{
    const auto blocks = with_rows(stacked.data(), stacked.size(), d_inner);
    matrix<T> result(f.rows(), blocks.cols());
    if (f.cols() == d_inner)
        result = product<T>(f, blocks);
    else
        for (Index j = 0; j < blocks.cols(); ++j)
            result.col(j) = f.col(0).cwiseProduct(blocks.col(j));
    // Eigen keeps the values when their number stays the same.
    result.resize(result.size() / stacked.cols(), stacked.cols());
    return result;
}

template <class T>
matrix<T> bilinear_system<T>::output(const matrix<T>& stacked, const vector<T>& h)
{
    matrix<T> sum = stacked.col(stacked.cols() - 1);
    for (const Index j : support(h))
        sum.col(0) += h[j] * stacked.col(j);
    return sum;
}

template <class T>
hidden_posterior<T> bilinear_system<T>::expect(const tap_estimate<T>& at,
                                               const Eigen::VectorXd& epsilon,
                                               double beta) const
{
    // y = known + B x + noise: the Kalman filter's update, in one step.
    matrix<T> seen = apply(f(epsilon), output(d_parts, at.h));
    seen.resize(d_y.size(), 1 + n_hidden());
    const view<T> b = seen.rightCols(n_hidden());
    const vector<T> innovation = d_y - seen.col(0);
    matrix<T> precision = gram_of<T>(b);
    // Without a floor, rounding could leave it indefinite when y is free of noise.
    constexpr double rounding = 1e-15;
    const double ratio = std::max(at.noise_var / beta, rounding * b.squaredNorm());
    precision.diagonal().array() += ratio;
    const cholesky<T> factor(std::move(precision));

    hidden_posterior<T> hidden;
    hidden.mean = factor.solve(adjoint_product<T>(b, innovation));
    hidden.spread = std::sqrt(at.noise_var) * factor.whitener().adjoint();
    const double misfit =
        (innovation - product<T>(b, hidden.mean)).squaredNorm() + ratio * hidden.mean.squaredNorm();
    hidden.log_likelihood =
        log_density<T>(misfit, d_y.size(), at.noise_var) +
        log_density<T>(d_known_energy, d_n_known, beta) -
        dimensions<T> * (factor.log_determinant() - n_hidden() * std::log(ratio)) / 2;
    return hidden;
}

template <class T>
matrix<T> bilinear_system<T>::moments(const hidden_posterior<T>& hidden) const
{
    matrix<T> mix = matrix<T>::Identity(1 + n_hidden(), 1 + n_hidden());
    mix.col(0).tail(n_hidden()) = hidden.mean;
    mix.bottomRightCorner(n_hidden(), n_hidden()) = hidden.spread;
    matrix<T> mixed(d_parts.rows(), d_parts.cols());
    for (Index j = 0; j < mixed.cols(); ++j) {
        const matrix<T> blocks = product<T>(with_rows(&d_parts(0, j), mixed.rows(), d_inner), mix);
        std::copy_n(blocks.data(), blocks.size(), &mixed(0, j));
    }
    return mixed;
}

template <class T>
typename bilinear_system<T>::completion
bilinear_system<T>::complete(const matrix<T>& moments, const Eigen::VectorXd& epsilon) const
{
    return { apply(f(epsilon), moments), d_y };
}

template <class T>
regression<T> bilinear_system<T>::observed(completion& data,
                                           const tap_estimate<T>& at,
                                           double beta,
                                           const hidden_posterior<T>& hidden) const
{
    // The columns of `mimicked` span what a change of x can do to y, so y cannot blame it on h.
    const matrix<T> signal = output(data.stack, at.h);
    const auto mimicked =
        with_rows(signal.data() + d_y.size(), signal.size() - d_y.size(), d_y.size());
    const matrix<T> lost =
        adjoint_product<T>(mimicked, data.stack.topLeftCorner(d_y.size(), taps()));
    matrix<T> gram = data.problem.whole_gram() - gram_of<T>(lost) * (1 / at.noise_var);

    const vector<T> gradient = data.problem.correlation(at.h);
    vector<T> match = gradient + product<T>(gram, at.h);
    const double misfit =
        data.problem.misfit(at.h) + at.noise_var / beta * hidden.mean.squaredNorm();
    const double energy = misfit + std::real(at.h.dot(gradient + match));
    return { std::move(gram), std::move(match), energy,
             d_y.size() + std::lround(mimicked.squaredNorm() / at.noise_var) };
}

template <class T>
matrix<T> bilinear_system<T>::jacobian(const matrix<T>& moments,
                                       const vector<T>& h,
                                       const Eigen::VectorXd& epsilon) const
{
    // A central difference, made narrower while it moves the output by more than a small share.
    constexpr double first_width = 1e-6, small_share = 1e-3;
    constexpr int most_attempts = 4;
    const matrix<T> signal = output(moments, h);
    matrix<T> columns(d_y.size() * (1 + n_hidden()), epsilon.size());
    for (Index i = 0; i < epsilon.size(); ++i) {
        double width = first_width * std::max(1.0, std::abs(epsilon[i]));
        for (int attempt = 0; attempt < most_attempts; ++attempt, width *= small_share) {
            const Eigen::VectorXd nudge = width * Eigen::VectorXd::Unit(epsilon.size(), i);
            const matrix<T> above = apply(f(epsilon + nudge), signal);
            columns.col(i) = above - apply(f(epsilon - nudge), signal);
            const bool narrow = columns.col(i).norm() <= small_share * above.norm();
            columns.col(i) *= 1 / (2 * width);
            if (narrow)
                break;
        }
    }
    return columns;
}

template <class T>
double
bilinear_system<T>::rough_fit(const Eigen::VectorXd& epsilon, double beta, vector<T>& h) const
{
    const Index n = d_y.size();
    const matrix<T> seen = apply(f(epsilon), d_parts);
    matrix<T> known = seen.topRows(n);
    known.col(taps()) = d_y - known.col(taps());
    matrix<T> hidden = seen.bottomLeftCorner(n * n_hidden(), taps());
    hidden.resize(n, n_hidden() * taps());

    // Taps of equal power, at a usual SNR, give y the covariance I + hidden hidden^H.
    constexpr double usual_snr = 100;
    const double gain = known.leftCols(taps()).squaredNorm() + beta * hidden.squaredNorm();
    hidden *= gain > 0 ? std::sqrt(usual_snr * n * beta / gain) : 0;
    const bool low_rank = hidden.cols() < n;
    matrix<T> covariance = gram_of<T>(low_rank ? hidden : matrix<T>(hidden.adjoint()));
    covariance.diagonal().array() += 1;
    const cholesky<T> factor(std::move(covariance));
    const matrix<T> white =
        gram_of<T>(factor.whiten(low_rank ? adjoint_product<T>(hidden, known) : known));
    const matrix<T> gram = low_rank ? matrix<T>(gram_of<T>(known) - white) : white;

    regression<T> problem(gram.topLeftCorner(taps(), taps()), gram.col(taps()).head(taps()),
                          std::real(gram(taps(), taps())), n);
    relevant_taps prior;
    const double evidence = learn_relevance(problem, std::nullopt, prior);
    h = posterior_mean(problem, prior);
    return evidence - dimensions<T> * factor.log_determinant() / 2;
}

template <class T>
vector<T> bilinear_system<T>::blind_start(const Eigen::VectorXd& epsilon, double beta) const
{
    const matrix<T> seen = apply(f(epsilon), d_parts);
    vector<T> h = vector<T>::Zero(taps());
    for (Index j = 0; j < taps(); ++j) {
        const double gain = beta * seen.col(j).tail(d_y.size() * n_hidden()).squaredNorm();
        if (gain > 0) {
            h[j] = d_y.norm() / std::sqrt(gain);
            break;
        }
    }
    return h;
}

template class bilinear_system<double>;
template class bilinear_system<complex>;

} // namespace gr::sparsechan::em

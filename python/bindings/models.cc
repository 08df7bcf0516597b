// SPDX-License-Identifier: GPL-3.0-or-later
#include "arguments.h"
#include "bindings.h"

#include "../../lib/em/require.h"

#include <gnuradio/sparsechan/sparse_model.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace gr::sparsechan::python {
namespace {

namespace py = pybind11;
using complex = std::complex<double>;

template <class T>
using packed = py::array_t<T, py::array::f_style | py::array::forcecast>;

//! Both stand for either type of scalar, which the arrays of a call decide.
struct any_mixture {
    py::function slope;
    py::object mean;
    std::optional<double> tau;
};

struct any_fit {
    py::array h;
    double noise_var;
    std::optional<double> tau;
    py::array epsilon;
    py::array x;
    std::optional<double> beta;
    double log_likelihood;
    int iterations;
    bool converged;
};

auto fields(any_fit& fit)
{
    auto& [h, noise_var, tau, epsilon, x, beta, log_likelihood, iterations, converged] = fit;
    return std::tie(h, noise_var, tau, epsilon, x, beta, log_likelihood, iterations, converged);
}

py::tuple to_state(any_fit fit) { return py::cast(fields(fit)); }

any_fit from_state(const py::tuple& state)
{
    any_fit fit{};
    std::size_t next = 0;
    std::apply(
        [&](auto&... field) {
            ((field = state[next++].cast<std::decay_t<decltype(field)>>()), ...);
        },
        fields(fit));
    return fit;
}

py::object numpy(const char* name) { return py::module_::import("numpy").attr(name); }

//! None stays None.
py::object as_numbers(const py::object& values, const char* name)
{
    if (values.is_none())
        return values;
    const py::array array = numpy("asarray")(values);
    require(std::string_view("biufc").find(array.dtype().kind()) != std::string_view::npos, name,
            "must be an array of numbers");
    return array;
}

bool any_complex(std::initializer_list<py::object> arrays)
{
    return std::any_of(arrays.begin(), arrays.end(), [](const py::object& array) {
        return !array.is_none() && py::array(array).dtype().kind() == 'c';
    });
}

void require_axes(const py::array& array, const char* name, int least, int most)
{
    require(array.ndim() >= least && array.ndim() <= most, name, "must have ", most,
            most == 1 ? " axis" : " axes", ", but its shape is ",
            std::string(py::str(array.attr("shape"))));
}

//! An array of fewer than two axes becomes a column, and None an empty matrix.
template <class T>
Eigen::MatrixX<T> to_matrix(const py::object& values, const char* name, int least, int most)
{
    if (values.is_none())
        return Eigen::MatrixX<T>(0, 1);
    const py::object numbers = as_numbers(values, name);
    require(Eigen::NumTraits<T>::IsComplex || !any_complex({ numbers }), name, "must be real");
    const packed<T> array(numbers);
    require_axes(array, name, least, most);
    return Eigen::Map<const Eigen::MatrixX<T>>(array.data(), array.ndim() > 0 ? array.shape(0) : 1,
                                               array.ndim() > 1 ? array.shape(1) : 1);
}

template <class T>
py::array to_array(const T* values, Eigen::Index count)
{
    return py::array_t<T>(count, values);
}

//! The callbacks hold handles, which can be copied while the GIL is released.
template <class T>
mixture_prior<T> to_mixture(const any_mixture* user)
{
    if (!user)
        return {};
    const auto slope = [call = py::handle(user->slope)](const Eigen::ArrayXd& t) {
        const py::gil_scoped_acquire held;
        const Eigen::ArrayXd values =
            to_matrix<double>(call(to_array(t.data(), t.size())), "slope", 0, 1);
        return values.size() == 1 ? Eigen::ArrayXd::Constant(t.size(), values[0]) : values;
    };
    return { slope, to_matrix<T>(user->mean, "mean", 0, 1), user->tau };
}

template <class Fit>
any_fit without_gil(const Fit& run)
{
    const auto fit = [&] {
        const py::gil_scoped_release released;
        return run();
    }();
    return { to_array(fit.h.data(), fit.h.size()),
             fit.noise_var,
             fit.tau,
             to_array(fit.epsilon.data(), fit.epsilon.size()),
             to_array(fit.x.data(), fit.x.size()),
             fit.beta,
             fit.log_likelihood,
             fit.iterations,
             fit.converged };
}

template <class T>
any_fit linear(const py::object& values,
               const py::object& y,
               const options& opt,
               const any_mixture* mixture)
{
    py::array_t<T, py::array::forcecast> array(values);
    require_axes(array, "matrix", 2, 2);
    if (!(array.flags() & (py::array::c_style | py::array::f_style)))
        array = packed<T>(array);
    const Eigen::Index rows = array.shape(0), columns = array.shape(1);
    const bool by_columns = array.flags() & py::array::f_style;
    const Eigen::Map<const Eigen::MatrixX<T>, 0, Eigen::Stride<-1, -1>> matrix(
        array.data(), rows, columns, { by_columns ? rows : 1, by_columns ? 1 : columns });
    const Eigen::VectorX<T> observed = to_matrix<T>(y, "y", 1, 1);
    const mixture_prior<T> prior = to_mixture<T>(mixture);
    return without_gil([&] { return fit_linear<T>(matrix, observed, opt, prior); });
}

struct any_model {
    py::object a1, x, known, a2, c, f;
    std::vector<Eigen::VectorXd> epsilon;
    std::optional<double> beta;
};

//! Only the samples marked as known are read, so the others may be NaN.
template <class T>
std::vector<std::optional<T>> known_samples(const py::object& values, const py::object& known)
{
    const Eigen::VectorX<T> x = to_matrix<T>(values, "x", 1, 1);
    std::vector<std::optional<T>> samples(x.data(), x.data() + x.size());
    require(values.is_none() == known.is_none(), "known", "give both x and known, or neither");
    if (known.is_none())
        return samples;
    require(py::array(known).dtype().kind() == 'b', "known", "must be an array of booleans");
    const Eigen::VectorXd mask = to_matrix<double>(known, "known", 1, 1);
    require(mask.size() == x.size(), "known", "has ", mask.size(), " values, but x has ", x.size());
    for (Eigen::Index i = 0; i < x.size(); ++i)
        if (mask[i] == 0)
            samples[i].reset();
    return samples;
}

template <class T>
any_fit
general(const any_model& user, const py::object& y, const options& opt, const any_mixture* mixture)
{
    bilinear_model<T> model;
    if (!user.a1.is_none()) {
        require_axes(user.a1, "a1", 3, 3);
        for (const py::handle part : user.a1)
            model.a1.push_back(to_matrix<T>(py::reinterpret_borrow<py::object>(part), "a1", 2, 2));
    }
    model.a2 = to_matrix<T>(user.a2, "a2", 2, 2);
    model.c = to_matrix<T>(user.c, "c", 1, 1);
    model.x = known_samples<T>(user.x, user.known);
    model.beta = user.beta;
    model.epsilon = user.epsilon;
    if (!user.f.is_none())
        model.f = [call = py::handle(user.f)](const Eigen::VectorXd& epsilon) {
            const py::gil_scoped_acquire held;
            return to_matrix<T>(call(to_array(epsilon.data(), epsilon.size())), "f", 1, 2);
        };
    const Eigen::VectorX<T> observed = to_matrix<T>(y, "y", 1, 1);
    const mixture_prior<T> prior = to_mixture<T>(mixture);
    return without_gil([&] { return fit_model<T>(model, observed, opt, prior); });
}

//! A linear function of x is known by its values at the unit vectors.
py::object tabulated(const py::object& a1, const py::object& x)
{
    if (!PyCallable_Check(a1.ptr()))
        return as_numbers(a1, "a1");
    require(!x.is_none(), "x", "is needed for its length when a1 is a function");
    py::list parts;
    for (const py::handle unit : numpy("eye")(py::len(x)))
        parts.append(a1(unit));
    return as_numbers(parts, "a1");
}

std::vector<Eigen::VectorXd> guesses(const py::object& epsilon)
{
    std::vector<Eigen::VectorXd> rows;
    if (!epsilon.is_none())
        for (const py::handle row : numpy("atleast_2d")(epsilon))
            rows.emplace_back(
                to_matrix<double>(py::reinterpret_borrow<py::object>(row), "epsilon", 1, 1));
    return rows;
}

py::object mean_of(const any_mixture* mixture) { return mixture ? mixture->mean : py::none(); }

any_fit fit_any_linear(const py::object& given_matrix,
                       const py::object& given_y,
                       const py::object& opt,
                       const any_mixture* mixture)
{
    const py::object matrix = as_numbers(numpy("asarray")(given_matrix), "matrix"),
                     y = as_numbers(given_y, "y");
    const auto fit =
        any_complex({ matrix, y, mean_of(mixture) }) ? linear<complex> : linear<double>;
    return fit(matrix, y, to_options(opt), mixture);
}

any_fit fit_any_model(const py::object& given_y,
                      const py::object& a1,
                      const py::object& x,
                      const py::object& known,
                      const py::object& a2,
                      const py::object& c,
                      const py::object& f,
                      const py::object& epsilon,
                      const std::optional<double>& beta,
                      const py::object& opt,
                      const any_mixture* mixture)
{
    const any_model model{ tabulated(a1, x),           as_numbers(x, "x"),
                           as_numbers(known, "known"), as_numbers(a2, "a2"),
                           as_numbers(c, "c"),         f,
                           guesses(epsilon),           beta };
    py::object first_f = py::none();
    if (!f.is_none() && !model.epsilon.empty())
        first_f = as_numbers(f(to_array(model.epsilon[0].data(), model.epsilon[0].size())), "f");
    const py::object y = as_numbers(given_y, "y");
    const auto fit =
        any_complex({ y, model.a1, model.x, model.a2, model.c, first_f, mean_of(mixture) })
            ? general<complex>
            : general<double>;
    return fit(model, y, to_options(opt), mixture);
}

constexpr const char* mixture_doc =
    R"(A prior of your own: -log p(h) = sum of g(|h - mean| / (tau sigma)).

slope: g', from an array of t > 0 to an array or a number. g'(t) / t must never rise, as for
    every Gaussian mixture. Laplace is `lambda t: 1`.
mean: one value for each tap, or one for all.
tau: the scale. None: that of the options, or else found by their tau_rule.)";

constexpr const char* linear_doc =
    R"(Fits y = matrix @ h + noise, real or complex, and returns a model_fit.

opt: its prior, tau, tau_rule, noise_var, max_iterations and tolerance are used. With the laplace
    prior and a known noise, h is the Lasso's with alpha = sigma / (tau * len(y)).
mixture: a mixture_prior, in place of the options' prior.)";

constexpr const char* model_doc =
    R"(Fits y = f(epsilon) @ ((a1(x) + a2) @ h + c) + noise, and returns a model_fit.

a1: a linear function from x to a matrix, or the array of its values at the unit vectors.
x, known: the input, and booleans that mark its known samples. The others are hidden and Gaussian.
a2: the matrix A2(u) of the known input u.
c: a known vector.
f: a function from the vector epsilon to a matrix, or to the diagonal of one.
epsilon: a guess, or a matrix with one guess in each row; EM starts from the best.
beta: the variance of x. None: estimated.
opt, mixture: as for fit_linear.)";

} // namespace

void bind_models(py::module_& module)
{
    const auto unset = [](const char* name) { return py::arg(name) = py::none(); };

    py::class_<any_mixture>(module, "mixture_prior", mixture_doc)
        .def(py::init([](py::function slope, const py::object& mean, std::optional<double> tau) {
                 require(!tau || (std::isfinite(*tau) && *tau > 0), "tau", "must be above 0, not ",
                         tau.value_or(0));
                 return any_mixture{ std::move(slope), as_numbers(mean, "mean"), tau };
             }),
             py::arg("slope"), unset("mean"), unset("tau"))
        .def_readonly("slope", &any_mixture::slope)
        .def_readonly("mean", &any_mixture::mean)
        .def_readonly("tau", &any_mixture::tau);

    py::class_<any_fit>(module, "model_fit", "What fit_linear or fit_model found.")
        .def_readonly("h", &any_fit::h, "The taps.")
        .def_readonly("noise_var", &any_fit::noise_var, "The noise variance of each value of y.")
        .def_readonly("tau", &any_fit::tau, "The prior's scale, if it has one.")
        .def_readonly("epsilon", &any_fit::epsilon, "The parameters of f.")
        .def_readonly("x", &any_fit::x, "The input, with hidden samples at their posterior mean.")
        .def_readonly("beta", &any_fit::beta, "The variance of x, if there is an x.")
        .def_readonly("log_likelihood", &any_fit::log_likelihood, "Of y and the known part of x.")
        .def_readonly("iterations", &any_fit::iterations, "How many EM took.")
        .def_readonly("converged", &any_fit::converged, "False if EM ran out of iterations.")
        .def(py::pickle(&to_state, &from_state))
        .def("__repr__", [](const any_fit& fit) {
            return py::str("<model_fit: {} of {} taps in use, noise_var={:.3g}, converged={}>")
                .format(numpy("count_nonzero")(fit.h), fit.h.size(), fit.noise_var, fit.converged);
        });

    module.def("fit_linear", fit_any_linear, py::arg("matrix"), py::arg("y"), unset("opt"),
               unset("mixture"), linear_doc);
    module.def("fit_model", fit_any_model, py::arg("y"), py::kw_only(), unset("a1"), unset("x"),
               unset("known"), unset("a2"), unset("c"), unset("f"), unset("epsilon"), unset("beta"),
               unset("opt"), unset("mixture"), model_doc);
}

} // namespace gr::sparsechan::python
